"""What the mirror has stored, in the form in which it is compared with the hub."""

from contextlib import aclosing
from typing import NamedTuple

from hubsync.model.digests import canonical, digest
from hubsync.model.kinds import Kind
from hubsync.store.connection import Database
from hubsync.store.fleet import Subject
from hubsync.store.reading import Query, fetch


class Stamp(NamedTuple):
    """Equal on both sides when the mirror is up to date."""

    uid: str
    # A payload's digest, or a NamespacePlacement's generation. None matches nothing.
    content: bytes | int | None


class Stored(NamedTuple):
    stamp: Stamp
    held: bool


async def definitions(db: Database) -> dict[str, Kind | None]:
    """By label. None for a kind that is no longer mirrored, and so should have no live rows."""
    rows = await fetch(db, "select kind, definition, retired from hubsync.kinds where definition is not null")
    return {row["kind"]: None if row["retired"] else Kind.from_json(row["definition"]) for row in rows}


async def objects(
    db: Database, kind: str, namespace: str | None, name: str | None, *, rehash: bool
) -> dict[Subject, Stored]:
    """With `rehash`, a row's digest counts only if its payload still has it."""
    columns = f"namespace, name, id::text, digest, hold{', payload' if rehash else ''}"
    query = Query(f"select {columns} from spec.objects", order="name, namespace").where("not deleted")
    found = {}
    async with aclosing(query.equal(kind=kind, namespace=namespace, name=name).stream(db)) as rows:
        async for row in rows:
            intact = not rehash or digest(canonical(row["payload"])) == row["digest"]
            stamp = Stamp(row["id"], row["digest"] if intact else None)
            found[Subject(kind, row["namespace"], row["name"])] = Stored(stamp, row["hold"] is not None)
    return found


async def directives(db: Database, kind: str, name: str | None) -> dict[Subject, Stored]:
    query = Query("select namespace, uid, generation, hold from hubsync.placements", order="namespace")
    return {
        Subject(kind, "", row["namespace"]): Stored(
            Stamp(row["uid"], row["generation"]), row["hold"] is not None
        )
        for row in await query.where("not deleted").equal(namespace=name).fetch(db)
    }
