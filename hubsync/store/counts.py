"""What needs a person, counted. Each row of fleet.problems is in exactly one count."""

from hubsync.store.connection import Database


async def counts(db: Database) -> tuple[int, int, int]:
    """Other problems, holds, and disconnected leaves."""
    [(everything, holds, disconnected)] = await db.fetch(
        "select count(*), count(*) filter (where source = 'hold'), count(*) filter (where cause = 'disconnected') "
        "from fleet.problems"
    )
    return everything - holds - disconnected, holds, disconnected
