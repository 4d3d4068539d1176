"""An object's versions, each with what it changed. This needs payloads, so it is not for hubsync_viewer."""

from hubsync.model.diffs import diff
from hubsync.store.connection import Database
from hubsync.store.fleet import Subject
from hubsync.store.reading import EVERYTHING, Found, Page, Query


async def readable(db: Database) -> bool:
    return bool(await db.fetchval("select has_column_privilege('fleet.changes', 'payload', 'select')"))


async def versions(db: Database, subject: Subject, page: Page = EVERYTHING) -> list[Found]:
    """Newest first. `change` is created, changed, deleted, or retained where what came before is pruned."""
    query = Query(
        """
        select c.revision, c.generation, c.id, c.valid_from, c.deleted, c.payload,
            c.valid_from = o.created_at as first
        from fleet.changes c join spec.objects o using (kind, namespace, name, id)
        """,
        order="revision desc, deleted",
    ).equal(**subject._asdict())
    # One more than is shown, for the oldest to be compared with.
    rows = await query.fetch(db, Page(page.limit and page.limit + 1, page.offset))
    return list(map(_described, rows, [*rows[1:], None]))[: page.limit]


def _described(row: Found, before: Found | None) -> Found:
    if row["deleted"]:
        change, lines = "deleted", []
    elif before and not before["deleted"] and before["id"] == row["id"]:
        change, lines = "changed", diff(before["payload"], row["payload"])
    else:
        change = "created" if row["first"] or before else "retained"
        lines = diff(None, row["payload"])
    return {
        "revision": row["revision"],
        "generation": row["generation"],
        "at": row["valid_from"],
        "change": change,
        "id": row["id"],
        "diff": lines,
        "object": None if row["deleted"] else row["payload"],
    }
