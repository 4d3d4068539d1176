"""The barest scripts that do the services' work: no watch, retry, lease, history or check.

Run as `python -m benchmarks.floors NAME`, with the job as JSON in FLOOR_JOB. Those that stand in for a service
stay up when they are done, so that they are watched and measured just as it is.
"""

import asyncio
import os
import sys
from hashlib import sha256
from typing import Any

import orjson
import uvloop

from benchmarks.bare import METADATA_LIST, Bare, each, path_in

FINALIZER = "bench.hubsync.io/cleanup"
TABLE = """
create table public.mirror (
    id uuid primary key, path text, payload jsonb, digest bytea, deleted boolean not null default false
)"""
UPSERT = """
insert into mirror (id, path, payload, digest) select * from unnest($1::uuid[], $2::text[], $3::jsonb[], $4::bytea[])
on conflict (id) do update set payload = excluded.payload, digest = excluded.digest"""


def payload_of(obj: Any) -> bytes:
    metadata = obj["metadata"]
    kept = {key: metadata[key] for key in ("name", "namespace", "labels", "annotations") if key in metadata}
    content = {key: value for key, value in obj.items() if key != "status"}
    return orjson.dumps(content | {"metadata": kept}, option=orjson.OPT_SORT_KEYS)


async def _connect() -> Any:
    import asyncpg  # The bare list does not pay for it.

    return await asyncpg.connect(os.environ["DATABASE_URL"])


async def mirror(api: Bare, job: Any) -> None:
    db = await _connect()
    known = dict(await db.fetch("select id::text, digest from mirror"))
    unguarded, rows = [], []
    writing = asyncio.Lock()

    async def commit() -> None:
        async with writing:
            batch, rows[:] = rows[:], []
            if batch:
                await db.execute(UPSERT, *zip(*batch, strict=True))

    async def read(collection: str) -> None:
        async for page in api.pages(collection):
            for obj in page:
                metadata, payload = obj["metadata"], payload_of(obj)
                path, digest = path_in(collection, metadata), sha256(payload).digest()
                if known.get(metadata["uid"]) != digest:
                    rows.append((metadata["uid"], path, payload.decode(), digest))
                if "finalizers" not in metadata:
                    unguarded.append(path)
            tasks.create_task(commit())

    async with asyncio.TaskGroup() as tasks:
        for collection in job["collections"]:
            tasks.create_task(read(collection))
    await each(unguarded, lambda path: api.set_finalizers(path, [FINALIZER]), job["width"])
    await asyncio.Event().wait()


async def leaf(api: Bare, job: Any) -> None:
    rows = await (await _connect()).fetch("select path, payload from mirror")

    async def namespace(name: str) -> None:
        await api.send("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    await each({path.split("/")[-3] for path, _ in rows}, namespace, job["width"])
    await each(rows, lambda row: api.apply(row[0], orjson.Fragment(row[1])), job["width"])
    await asyncio.Event().wait()


async def listing(api: Bare, job: Any) -> None:
    print(sum([len(await api.list(collection, METADATA_LIST)) for collection in job["collections"]]))


if __name__ == "__main__":
    given = orjson.loads(os.environ["FLOOR_JOB"])
    floor = {"mirror": mirror, "leaf": leaf, "listing": listing}[sys.argv[1]]
    uvloop.run(floor(Bare(*given["server"]), given))
