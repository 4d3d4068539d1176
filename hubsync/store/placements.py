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
            cardinality(unselected) as unselected_count, p.rollout is not null as staged
        from fleet.namespace_placements join (select namespace, rollout from hubsync.placements) p using (namespace)
        where not held
        """,
        most,
    )


async def rollout_marks(db: Database) -> dict[str, object]:
    """For each rollout, a value that changes with its progress. Counts of healthy leaves may lag by 5 s."""
    sql = """
        select namespace, concat_ws('/', changed_at, healthy_since, (select max(resynced_at) from hubsync.leaf_states),
            case when phase = 'progressing' then floor(extract(epoch from now()) / 5) end)
        from hubsync.rollouts
    """
    return {row[0]: row[1] for row in await db.fetch(sql)}


async def rollout_progress(db: Database, namespace: str) -> list[Row]:
    sql = """
        select stage, state, revision, leaves, healthy, phase, message, target_revision
        from fleet.rollouts where namespace = $1 order by position
    """
    return await db.fetch(sql, namespace)
