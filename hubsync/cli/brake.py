"""`hubsync pause` and `hubsync resume`. They work from any release that shares the database's tables."""

from typing import Annotated

import typer

from hubsync.cli import options
from hubsync.cli.database import on_database
from hubsync.cli.output import note, say
from hubsync.cli.subjects import Leaf
from hubsync.model.errors import RefusedError
from hubsync.store import brake, registry
from hubsync.store.connection import Database
from hubsync.store.schema import head, read_schema

Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why, for the record.")]


async def _subject(db: Database, leaf: str | None) -> str:
    # In an emergency, functions of another release are no reason to refuse.
    schema = await read_schema(db)
    if schema.revision != head():
        raise RefusedError(schema.advice)
    if leaf is None:
        return "the fleet"
    await registry.role_of(db, leaf)
    return f"leaf {leaf}"


def pause(leaf: Leaf = None, reason: Reason = "", database_url: options.DatabaseUrl = None) -> None:
    """Stop leaves from changing anything on their clusters. They go on reporting."""

    async def work(db: Database) -> None:
        subject = await _subject(db, leaf)
        if await brake.pause(db, leaf, reason):
            say(f"{subject} is paused")
        elif first := (await brake.in_force(db)).get(leaf):
            why = first["reason"] or "no reason given"
            say(f"{subject} was paused already, by {first['paused_by']}: {why}")

    on_database(database_url, work, checked=False)


def resume(leaf: Leaf = None, reason: Reason = "", database_url: options.DatabaseUrl = None) -> None:
    """Lift a pause. A leaf that was paused by name must be resumed by name."""

    async def work(db: Database) -> None:
        subject = await _subject(db, leaf)
        lifted = await brake.resume(db, leaf, reason)
        say(f"the pause of {subject} is lifted" if lifted else f"{subject} had no pause of its own")
        others = await brake.in_force(db)
        if leaf is None and others:
            note(f"still paused by name: {', '.join(map(str, others))}")
        elif None in others:
            note('the whole fleet is still paused: "hubsync resume" lifts that')

    on_database(database_url, work, checked=False)
