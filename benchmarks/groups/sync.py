"""One hub and one leaf with 10,000 rules, from a cold start to deleting them all, beside kopf and the floors."""

import asyncio
from statistics import median
from types import SimpleNamespace

from benchmarks import latency, meters, steps, workloads
from benchmarks.results import Bench
from benchmarks.rig import Rig

RATE = 200
# It spans a leaf's heartbeat and its poll.
IDLE_SECONDS = 10


async def run(bench: Bench) -> None:
    count = bench.scaled(10_000, 20)
    size = SimpleNamespace(
        edits=bench.scaled(100),
        lone=bench.scaled(200, 10),
        stream=bench.scaled(5 * RATE, 20),
        idle=bench.scaled(IDLE_SECONDS),
    )
    rig = await Rig(bench.box, workloads.rules(count)).load()
    bench.note(f"the floors ran {rig.width} requests at once.")
    for _ in range(bench.runs):
        ours, floor = await _ours(rig, size), await _floor(rig, size)
        cold, again = f"Cold mirror of {count:,} rules", f"Restart with {size.edits} edited meanwhile"
        if bench.kopf:
            kopf = await _kopf(rig, size)
            bench.add(f"{cold}, to all rows", "s", ours.cold.rows, kopf.cold.rows, "kopf", faster=30)
            bench.add(
                "The service's CPU, to all finalizers", "s", ours.cold.cpu, kopf.cold.cpu, "kopf", faster=10
            )
            bench.add(again, "s", ours.restart, kopf.restart, "kopf", faster=7)
        memory = kopf.cold.megabytes if bench.kopf else None
        bench.add(f"Hub memory at {count:,} objects", "MB", ours.hub_memory, memory, "kopf", most=120)
        bench.add(f"{cold}, to all rows, beside the floor", "s", ours.cold.rows, floor.cold.rows)
        bench.add(f"{cold}, to all finalizers", "s", ours.cold.finalizers, floor.cold.finalizers, within=1.15)
        bench.add("The service's CPU, beside the floor", "s", ours.cold.cpu, floor.cold.cpu)
        bench.add(f"{again}, beside the floor", "s", ours.restart, floor.restart)
        for title, figure, bound in (
            ("idle, median", median(ours.lone), 1.5),
            ("idle, p99", meters.p99(ours.lone), 6),
            (f"at {RATE} edits a second, p99", meters.p99(ours.stream), 25),
        ):
            bench.add(f"Edit to copy, {title}", "ms", figure, floor.edit, "floor's median", within=bound)
        title = f"Edit to copy, at {RATE} edits a second, p99, beside the floor at that rate"
        bench.add(title, "ms", meters.p99(ours.stream), meters.p99(floor.stream))
        bench.add(f"Cold leaf, {count:,} objects", "s", ours.leaf, floor.leaf, within=1.25)
        bench.add("Leaf memory", "MB", ours.leaf_memory, most=150)
        bench.add("Leaf restart, nothing changed", "s", ours.leaf_restart, floor.listing, within=2)
        bench.add("Leaf restart, writes to its cluster", "writes", ours.leaf_writes, most=0)
        bench.add(f"Deleting {count:,} on the hub", "s", ours.delete, floor.delete, within=1.25)
        bench.add("Idle hub service", "% of a core", ours.hub_idle, most=1)
        bench.add("Idle leaf service", "% of a core", ours.leaf_idle, most=1)
    bench.profile(f"{count:,} rules", rig.profiles)


async def _ours(rig: Rig, size: SimpleNamespace) -> SimpleNamespace:
    got = SimpleNamespace()
    async with rig.fresh():
        hub, leaf, paths = rig.service("hub"), rig.service("leaf"), rig.workload.paths
        got.cold = await steps.cold_mirror(rig, hub, steps.OURS)
        got.restart = await steps.restart(rig, hub, steps.OURS, size.edits)
        got.leaf = await steps.cold_leaf(rig, leaf)
        got.leaf_memory = meters.peak_megabytes(leaf)
        got.leaf_restart, got.leaf_writes = await steps.leaf_restart(rig, leaf)
        async with latency.stopwatch(rig) as watch:
            got.lone = await latency.one_by_one(watch.edit, paths[: size.lone])
            with rig.profiled(f"{size.stream:,} sustained edits", hub, leaf):
                got.stream = await latency.steadily(watch.edit, paths, RATE, size.stream)
        await steps.check_copies(rig)
        await rig.calm()
        got.hub_idle, got.leaf_idle = await asyncio.gather(
            *(meters.percent_of_a_core(service, size.idle) for service in (hub, leaf))
        )
        for service in (hub, leaf):
            meters.alive(service)
        got.leaf_memory = max(got.leaf_memory, meters.peak_megabytes(leaf))
        leaf.stop()
        got.delete = await steps.delete_all(rig, hub)
        got.hub_memory = max(got.cold.megabytes, meters.peak_megabytes(hub))
    return got


async def _floor(rig: Rig, size: SimpleNamespace) -> SimpleNamespace:
    got = SimpleNamespace()
    async with rig.fresh():
        mirror = rig.floor("mirror")
        got.cold = await steps.cold_mirror(rig, mirror, steps.PEERS)
        got.restart = await steps.restart(rig, mirror, steps.PEERS, size.edits)
        got.leaf = await steps.cold_leaf(rig, rig.floor("leaf"))
        got.listing = await steps.bare_list(rig)
        got.edit = median(await latency.floor(rig, size.lone // 2))
        with rig.profiled(f"{size.stream:,} sustained edits"):
            got.stream = await latency.floor_steadily(rig, RATE, size.stream)
        got.delete = await steps.delete_all(rig, None)
    return got


async def _kopf(rig: Rig, size: SimpleNamespace) -> SimpleNamespace:
    async with rig.fresh():
        kopf = rig.kopf()
        # It writes each object twice: the finalizer, then its note of what it has handled.
        cold = await steps.cold_mirror(rig, kopf, steps.PEERS, writes_each=2)
        return SimpleNamespace(cold=cold, restart=await steps.restart(rig, kopf, steps.PEERS, size.edits))
