"""The timed paths. hubsync, its peer and its floors are all timed, and checked, by the same code."""

import time
from statistics import median
from typing import NamedTuple

import orjson

from benchmarks import meters
from benchmarks.bare import METADATA_LIST, each
from benchmarks.results import check
from benchmarks.rig import Rig
from hubsync.model.json import Json
from hubsync.sandbox import Cluster, Process

OURS, PEERS = "spec.objects", "mirror"
# A restart is so short that one garbage collection in the API server doubles it, so each run takes several.
RESTARTS = 3


class Mirrored(NamedTuple):
    rows: float
    finalizers: float
    cpu: float
    megabytes: float


async def listed(rig: Rig, cluster: Cluster, **accept: str) -> list[Json]:
    api = rig.api[cluster]
    return [obj for collection in rig.workload.collections for obj in await api.list(collection, **accept)]


def _specs(objects: list[Json]) -> dict[tuple[str, str], Json]:
    return {(obj["metadata"]["namespace"], obj["metadata"]["name"]): obj["spec"] for obj in objects}


async def check_rows(rig: Rig, table: str) -> None:
    rows = await rig.db.fetch(f"select id::text, payload -> 'spec' from {table} where not deleted")
    on_hub = {obj["metadata"]["uid"]: obj["spec"] for obj in await listed(rig, rig.hub)}
    check({uid: orjson.loads(spec) for uid, spec in rows} == on_hub, f"{table} equals the hub")


async def check_copies(rig: Rig) -> None:
    check(
        _specs(await listed(rig, rig.leaf)) == _specs(await listed(rig, rig.hub)), "the leaf equals the hub"
    )


async def committed(rig: Rig, worker: Process, count: int, rows: str, *args: object) -> float:
    """When the last of `count` rows was committed, by Postgres's own record."""
    probe = f"select count(*) >= {count} from {rows}"
    await meters.until(lambda: rig.db.fetchval(probe, *args), f"{count} rows", 0.25 + count / 1e5, worker)
    return (
        await rig.db.fetchval(f"select max(pg_xact_commit_timestamp(xmin)) from {rows}", *args)
    ).timestamp()


async def cold_rows(rig: Rig, worker: Process, table: str) -> float:
    started = time.time()
    worker.start()
    return await committed(rig, worker, len(rig.workload.objects), table) - started


async def cold_mirror(rig: Rig, worker: Process, table: str, writes_each: int = 1) -> Mirrored:
    async def guarded() -> bool:
        return all(
            "finalizers" in obj["metadata"] for obj in await listed(rig, rig.hub, accept=METADATA_LIST)
        )

    count = len(rig.workload.objects)
    goal = await rig.writes() + count * writes_each
    with rig.profiled("cold mirror", worker):
        started = time.time()
        worker.start()
        finalizers = await rig.last_write(goal, guarded, "all finalizers", worker) - started
    rows = await committed(rig, worker, count, table) - started
    cpu = meters.cpu_seconds(worker.pid)
    meters.alive(worker)
    await check_rows(rig, table)
    return Mirrored(rows, finalizers, cpu, meters.peak_megabytes(worker))


async def restart(rig: Rig, worker: Process, table: str, edits: int) -> float:
    return median([await _restart(rig, worker, table, edits, 2 + turn) for turn in range(RESTARTS)])


async def _restart(rig: Rig, worker: Process, table: str, edits: int, replicas: int) -> float:
    """The edits are spread over the list, and include its last object, so that all of it must be read."""
    await rig.calm()
    worker.stop()
    paths = sorted(rig.workload.paths, reverse=True)
    uids = []
    for path in paths[:: len(paths) // edits][:edits]:
        answer = await rig.api[rig.hub].merge(path, {"spec": {"clusterReplicas": replicas}})
        uids.append(orjson.loads(answer)["metadata"]["uid"])
    await rig.calm()
    started = time.time()
    worker.start()
    edited = f"{table} where id = any($1) and payload #>> '{{spec,clusterReplicas}}' = '{replicas}'"
    seconds = await committed(rig, worker, edits, edited, uids) - started
    await check_rows(rig, table)
    return seconds


async def cold_leaf(rig: Rig, worker: Process) -> float:
    count = len(rig.workload.objects)

    async def copied() -> bool:
        return len(await listed(rig, rig.leaf, accept=METADATA_LIST)) == count

    await rig.calm()
    goal = await rig.writes() + count
    with rig.profiled("cold leaf", worker):
        started = time.time()
        worker.start()
        seconds = await rig.last_write(goal, copied, "all copies", worker) - started
    await check_copies(rig)
    return seconds


async def leaf_caught_up(rig: Rig, leaf: Process) -> None:
    """Its session has acknowledged the head of the feed, with nothing left to do."""
    probe = """
        select s.holder is not null and s.complete and s.revision = f.revision
            and not exists (select from hubsync.exceptions)
        from hubsync.leaf_states s, hubsync.feed f"""
    await meters.until(lambda: rig.db.fetchval(probe), "the leaf to catch up", 0.02, leaf)


async def _refresh_cache(rig: Rig) -> None:
    """Makes the leaf's API server serve the next list from its cache, whoever asks.

    On etcd 3.4 it does so only if the last write was to that kind. Otherwise it decodes every object anew.
    """
    path, obj = rig.workload.paths[0], rig.workload.objects[0]
    spare = {**obj, "metadata": {"name": obj["metadata"]["name"] + "-spare"}}
    await rig.api[rig.leaf].apply(f"{path}-spare", spare)
    await rig.api[rig.leaf].delete(f"{path}-spare")


async def leaf_restart(rig: Rig, leaf: Process) -> tuple[float, int]:
    """Seconds until it has compared everything, and its writes to the cluster."""
    seconds, writes = zip(*[await _leaf_restart(rig, leaf) for _ in range(RESTARTS)], strict=True)
    return median(seconds), sum(writes)


async def _leaf_restart(rig: Rig, leaf: Process) -> tuple[float, int]:
    await leaf_caught_up(rig, leaf)
    leaf.stop()
    check(await rig.db.fetchval("select holder is null from hubsync.leaf_states"), "the leaf has signed off")
    await rig.calm()
    await _refresh_cache(rig)
    before = rig.leaf.writes().total()
    with rig.profiled("leaf restart", leaf):
        started = time.time()
        await leaf_caught_up(rig, leaf.start())
        seconds = time.time() - started
    await rig.calm()
    return seconds, rig.leaf.writes().total() - before


async def bare_list(rig: Rig) -> float:
    return median([await _bare_list(rig) for _ in range(RESTARTS)])


async def _bare_list(rig: Rig) -> float:
    await rig.calm()
    floor = rig.floor("listing")
    await _refresh_cache(rig)
    started = time.time()
    counted = rig.box.run(floor.command, **floor.options).stdout
    seconds = time.time() - started
    check(int(counted) == len(rig.workload.objects), "the floor listed every copy")
    return seconds


async def delete_all(rig: Rig, hub: Process | None) -> float:
    """With no hub service, the client takes each finalizer off by itself, which is the floor."""
    api = rig.api[rig.hub]

    async def delete(path: str) -> None:
        await api.delete(path)
        if hub is None:
            await api.set_finalizers(path, [])

    async def gone() -> bool:
        return not await listed(rig, rig.hub, accept=METADATA_LIST)

    await rig.calm()
    goal = await rig.writes() + 2 * len(rig.workload.paths)
    started = time.time()
    await each(rig.workload.paths, delete, rig.width)
    seconds = await rig.last_write(goal, gone, "all objects to go", hub) - started
    if hub:
        await check_rows(rig, OURS)
    return seconds


async def hub_synced(rig: Rig, hub: Process) -> None:
    await meters.until(
        lambda: rig.db.fetchval("select state = 'synced' from fleet.hub"), "the hub to sync", 0.2, hub
    )
