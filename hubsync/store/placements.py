"""What each NamespacePlacement comes to, for its status on the hub."""

from hubsync.store.connection import Database, Row


async def placements_mark(db: Database) -> object:
    """A value that changes whenever `placements` may have. Each change to the registry opens an epoch."""
    return await db.fetchval("select epoch || '/' || placements_revision from hubsync.feed")


async def placements(db: Database, most: int) -> list[Row]:
    """Each directive that is on the hub, with counts, and at most `most` names in each list."""
    return await db.fetch(
        """
        select namespace, uid, generation, selected[:$1] as selected, unselected[:$1] as unselected,
            unknown_leaves[:$1] as unknown, cardinality(selected) as selected_count,
            cardinality(unselected) as unselected_count
        from fleet.namespace_placements where not held
        """,
        most,
    )
