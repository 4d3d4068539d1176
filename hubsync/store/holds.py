"""Holds. One is confirmed by its token, so never for more than the person was shown."""

from typing import Any

from hubsync.store import actions
from hubsync.store.connection import Database

# One hold may cover every object of a kind.
_DEADLINE = 120.0


async def current(db: Database) -> list[dict[str, Any]]:
    return [dict(row) for row in await db.fetch("select * from fleet.holds order by since, id")]


async def confirm(db: Database, hold: dict[str, Any], *, keep: bool) -> None:
    async with db.transaction():
        await db.execute(
            "select hubsync.holds_confirm($1, $2, $3, $4)",
            hold["id"],
            hold["token"],
            await actions.who(db),
            keep,
            timeout=_DEADLINE,
        )
