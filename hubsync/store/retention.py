"""Dropping what is past its retention. It needs no fence: any process would drop the same rows."""

from hubsync.store.connection import Database

# Rows in one transaction, few enough that it takes milliseconds.
_BATCH = 1000


async def prune(db: Database) -> bool:
    """One batch of each history. Returns whether there may be more."""
    specs = await db.fetchval("select hubsync.hub_prune($1)", _BATCH)
    compliance = await db.fetchval("select hubsync.hub_prune_compliance($1)", _BATCH)
    return bool(specs or compliance)
