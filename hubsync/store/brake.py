"""The brake, for the fleet or one leaf. It takes no lock that the hub or a leaf could be holding."""

from typing import Any

from hubsync.store import actions
from hubsync.store.connection import Database

_FLEET = "fleet"


async def in_force(db: Database) -> dict[str | None, dict[str, Any]]:
    """By leaf, with None for the whole fleet."""
    rows = await db.fetch(
        "select leaf, paused_by, paused_at, reason from hubsync.pauses where resumed_at is null order by leaf"
    )
    return {row["leaf"]: dict(row) for row in rows}


async def pause(db: Database, leaf: str | None, reason: str) -> bool:
    """False if it was paused already, in which case the first record stands."""
    return await _set(
        db,
        "pause",
        "insert into hubsync.pauses (leaf, paused_by, reason) values ($1, $2, $3) "
        "on conflict do nothing returning true",
        leaf,
        reason,
    )


async def resume(db: Database, leaf: str | None, reason: str) -> bool:
    """False if it was not paused. The fleet's pause and a leaf's own are lifted separately."""
    return await _set(
        db,
        "resume",
        "update hubsync.pauses set resumed_at = now(), resumed_by = $2, resume_reason = $3 "
        "where leaf is not distinct from $1 and resumed_at is null returning true",
        leaf,
        reason,
    )


async def _set(db: Database, action: str, sql: str, leaf: str | None, reason: str) -> bool:
    async with db.transaction():
        changed = bool(await db.fetchval(sql, leaf, await actions.who(db), reason))
        if changed:
            await actions.record(db, action, f"leaf/{leaf}" if leaf else _FLEET, reason)
            await db.execute("notify hubsync")
    return changed
