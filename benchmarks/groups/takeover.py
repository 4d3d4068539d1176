"""How long an edit waits for the standby, when the leading hub process is killed or frozen."""

import asyncio
import time

from benchmarks import meters, steps, workloads
from benchmarks.results import Bench
from benchmarks.rig import Rig


async def run(bench: Bench) -> None:
    rig = await Rig(bench.box, workloads.rules(bench.scaled(100)), leaf=False).load()
    for _ in range(bench.runs):
        for fault, bound in (("kill", 2), ("freeze", 20)):
            async with rig.fresh():
                seconds = await _takeover(rig, fault)
            bench.add(f"From a {fault} of the leader until an edit is stored", "s", seconds, most=bound)


async def _takeover(rig: Rig, fault: str) -> float:
    leader, standby = rig.service("hub"), rig.service("hub")
    await steps.hub_synced(rig, leader.start())
    standby.start()
    await meters.until(lambda: asyncio.sleep(0, "standing by" in standby.log), "a standby", 0.1, standby)
    await rig.calm()
    started = time.time()
    getattr(leader, fault)()
    await rig.api[rig.hub].merge(rig.workload.paths[0], {"spec": {"clusterReplicas": 2}})
    edited = f"{steps.OURS} where payload #>> '{{spec,clusterReplicas}}' = '2'"
    seconds = await steps.committed(rig, standby, 1, edited) - started
    await steps.check_rows(rig, steps.OURS)
    return seconds
