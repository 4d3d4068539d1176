"""What the fleet says about the hub's objects. Cheap marks tell which answers are worth asking for."""

from hubsync.model.json import Json
from hubsync.model.rollups import MOST_CLUSTERS, Rollup
from hubsync.store.connection import Database, Row


async def kind_marks(db: Database, kinds: list[str]) -> dict[str, str]:
    """For each kind that any leaf has objects of, a value that changes whenever `object_marks` may have."""
    rows = await db.fetch(
        """
        select kind, (select revision from hubsync.feed) || '/'
            || sum(hashtextextended(leaf, serial * 2 + (expires_at > now())::integer))
        from hubsync.report_trust where kind = any ($1) and objects > 0 group by kind
        """,
        kinds,
    )
    return {row[0]: row[1] for row in rows}


async def object_marks(db: Database, kind: str) -> list[Row]:
    """The live objects that leaves report on, and with a null mark those that only used to be."""
    return await db.fetch(
        """
        select o.id::text, o.namespace, o.name, o.generation || '/' || s.mark as mark, u.id is not null as noted
        from (
            select id, sum(mark) as mark from hubsync.rollup_sources where kind = $1 group by id
        ) s full join hubsync.rolled_up u using (id) join spec.objects o using (id)
        where o.kind = $1 and not o.deleted and o.hold is null
        """,
        kind,
    )


async def answer(db: Database, rollup: Rollup, uid: str) -> Json:
    found: Json = await db.fetchval(f"select hubsync.rollup_{rollup.question}($1, $2)", uid, MOST_CLUSTERS)
    return found


async def note(db: Database, *, added: list[str], removed: list[str]) -> None:
    """Which objects may carry a status of ours. It needs no fence: one too many costs only a read."""
    if added or removed:
        await db.execute("select hubsync.hub_rollups_note($1, $2)", added, removed)
