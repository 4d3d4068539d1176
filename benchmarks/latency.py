"""Milliseconds from sending a write to the hub until a watch on the leaf shows it."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import orjson

from benchmarks import floors
from benchmarks.bare import path_in
from benchmarks.results import check
from benchmarks.rig import Rig
from benchmarks.workloads import RULES

# Between lone edits, so that each finds the last one's work over.
GAP = 0.02
# An edit that takes this long is lost.
LOST = 60.0
# Rising values, so that a later edit which overtakes an earlier one also counts as its arrival.
_values = itertools.count(10)


class Stopwatch:
    def __init__(self, rig: Rig) -> None:
        self._hub = rig.api[rig.hub]
        self._waiting: dict[str, list[tuple[float, asyncio.Future[float]]]] = defaultdict(list)

    async def follow(self, events: AsyncIterator[Any]) -> None:
        async for event in events:
            obj = event["object"]
            reached = float("inf") if event["type"] == "DELETED" else obj["spec"]["clusterReplicas"]
            for value, arrival in self._waiting[path_in(RULES, obj["metadata"])]:
                if value <= reached and not arrival.done():
                    arrival.set_result(time.perf_counter())

    async def edit(self, path: str) -> float:
        value = next(_values)
        return await self._time(path, value, self._hub.merge(path, {"spec": {"clusterReplicas": value}}))

    async def delete(self, path: str) -> float:
        return await self._time(path, float("inf"), self._hub.delete(path))

    async def _time(self, path: str, value: float, write: Awaitable[bytes]) -> float:
        arrival = asyncio.get_running_loop().create_future()
        self._waiting[path].append((value, arrival))
        async with asyncio.timeout(LOST):
            started = time.perf_counter()
            await write
            return 1000 * (await arrival - started)


@asynccontextmanager
async def stopwatch(rig: Rig) -> AsyncIterator[Stopwatch]:
    watch = Stopwatch(rig)
    following = asyncio.create_task(watch.follow(await rig.api[rig.leaf].watch(RULES)))
    try:
        yield watch
    finally:
        following.cancel()


async def one_by_one(timed: Callable[[Any], Awaitable[float]], items: list[Any]) -> list[float]:
    samples = []
    for item in items:
        await asyncio.sleep(GAP)
        samples.append(await timed(item))
    return samples


async def steadily(
    work: Callable[[Any], Awaitable[Any]], items: list[Any], rate: float, count: int
) -> list[Any]:
    """Each starts on time, however far behind the others are."""
    started = time.monotonic()
    running = []
    async with asyncio.TaskGroup() as tasks:
        for number in range(count):
            await asyncio.sleep(started + number / rate - time.monotonic())
            running.append(tasks.create_task(work(items[number % len(items)])))
    return [task.result() for task in running]


async def floor(rig: Rig, count: int) -> list[float]:
    """A hub write, a commit and a leaf apply, in a row from one client. The leaf must have the namespaces."""

    async def edit(number: int) -> float:
        milliseconds = await _BareEditor(rig).edit(number)
        await _check_arrived(rig, rig.workload.paths[number])
        return milliseconds

    await rig.calm()
    return await one_by_one(edit, list(range(count)))


async def floor_steadily(rig: Rig, rate: float, count: int) -> list[float]:
    numbers = list(range(len(rig.workload.paths)))
    samples = await steadily(_BareEditor(rig).edit, numbers, rate, count)
    await _check_arrived(rig, rig.workload.paths[(count - 1) % len(numbers)])
    return samples


class _BareEditor:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._committing = asyncio.Lock()
        # What gathers during one commit goes in the next.
        self._rows: dict[str, tuple[str, str, str, bytes]] = {}

    async def edit(self, number: int) -> float:
        rig = self._rig
        path, obj, value = rig.workload.paths[number], rig.workload.objects[number], next(_values)
        obj = obj | {"spec": obj["spec"] | {"clusterReplicas": value}}
        started = time.perf_counter()
        written = orjson.loads(await rig.api[rig.hub].merge(path, {"spec": {"clusterReplicas": value}}))
        self._rows[path] = (written["metadata"]["uid"], path, orjson.dumps(obj).decode(), b"")
        async with self._committing:
            if path in self._rows:
                rows, self._rows = self._rows.values(), {}
                await rig.db.execute(floors.UPSERT, *zip(*rows, strict=True))
        await rig.api[rig.leaf].apply(path, obj)
        return 1000 * (time.perf_counter() - started)


async def _check_arrived(rig: Rig, path: str) -> None:
    hub, leaf = [orjson.loads(await api.send("GET", path))["spec"] for api in rig.api.values()]
    check(leaf == hub, "the floor's edit reached the leaf")
