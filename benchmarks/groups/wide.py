"""The cold mirror and the cold leaf on real Policies, large objects, many kinds, status churn and slow links."""

import asyncio
import itertools
import os
import time
from pathlib import Path

from benchmarks import meters, steps, workloads
from benchmarks.bare import each
from benchmarks.results import Bench
from benchmarks.rig import Rig
from hubsync.sandbox import Process, Sandbox

# Status writes a second.
CHURN = 200
# Like a controller's workers. With no bound, a server that fell behind would be buried.
CHURNERS = 8
DELAY = 0.02


async def run(bench: Bench) -> None:
    count, few, kinds = bench.scaled(2000, 24), bench.scaled(96, 12), bench.scaled(50, 3)
    if corpus := os.environ.get("HUBSYNC_CORPUS"):
        await _case(bench, f"{count:,} real Policies", workloads.corpus_policies(count, Path(corpus)))
    else:
        bench.note("the rows on real Policies were skipped, since HUBSYNC_CORPUS was not set.")
    await _case(bench, f"{few} objects of 500 KB", workloads.large(few, 500_000))
    await _case(bench, f"{count:,} objects of {kinds} kinds", workloads.many_kinds(count, kinds))
    await _case(
        bench, f"{count:,} rules, up to {CHURN} status writes a second", workloads.rules(count), churn=True
    )
    await _case(
        bench, f"{count:,} rules, {DELAY * 1000:g} ms to each server", workloads.rules(count), delay=DELAY
    )


async def _case(
    bench: Bench, title: str, workload: workloads.Workload, *, churn: bool = False, delay: float = 0
) -> None:
    with Sandbox() as box:
        # Churn on the hub does not reach a leaf, so that case has none.
        rig = await Rig(box, workload, leaf=not churn, delay=delay).load()
        bench.note(f"on {title}, the floors ran {rig.width} requests at once.")
        for _ in range(bench.runs):
            async with rig.fresh():
                ours = await _mirror(rig, rig.service("hub"), steps.OURS, churn)
                if rig.leaf:
                    our_leaf = await steps.cold_leaf(rig, leaf := rig.service("leaf"))
                    leaf_memory = meters.peak_megabytes(leaf)
            async with rig.fresh():
                floor = await _mirror(rig, rig.floor("mirror"), steps.PEERS, churn)
                floor_leaf = rig.leaf and await steps.cold_leaf(rig, rig.floor("leaf"))
            bench.add(f"{title}: all rows", "s", ours.rows, floor.rows)
            bench.add(f"{title}: all finalizers", "s", ours.finalizers, floor.finalizers, within=1.15)
            bench.add(f"{title}: hub memory", "MB", ours.megabytes, floor.megabytes)
            if rig.leaf:
                bench.add(f"{title}: cold leaf", "s", our_leaf, floor_leaf, within=1.25)
                bench.add(f"{title}: leaf memory", "MB", leaf_memory)
        bench.profile(title, rig.profiles)


async def _mirror(rig: Rig, worker: Process, table: str, churn: bool) -> steps.Mirrored:
    if not churn:
        return await steps.cold_mirror(rig, worker, table)
    due = time.monotonic()

    async def write_status(serial: int) -> None:
        nonlocal due
        due = max(due + 1 / CHURN, time.monotonic())
        await asyncio.sleep(due - time.monotonic())
        path = rig.workload.paths[serial % len(rig.workload.paths)]
        decisions = [{"clusterName": f"cluster-{serial}", "clusterNamespace": "clusters"}]
        await rig.api[rig.hub].merge(f"{path}/status", {"status": {"decisions": decisions}})
        rig.own_writes += 1

    async with asyncio.TaskGroup() as tasks:
        churning = tasks.create_task(each(itertools.count(), write_status, CHURNERS))
        mirrored = await steps.cold_mirror(rig, worker, table)
        churning.cancel()
    return mirrored
