"""Deletes on their way to a leaf while 10,000 finalizers wait to be added."""

from statistics import median

from benchmarks import latency, meters, steps, workloads
from benchmarks.bare import each
from benchmarks.results import Bench, check
from benchmarks.rig import Rig

URGENT = "urgent"


async def run(bench: Bench) -> None:
    waiting = workloads.rules(bench.scaled(10_000, 2000)).objects
    for obj in waiting:
        # The leaf is not to be busy with them: the backlog under test is the hub's.
        obj["metadata"]["annotations"] = {"hubsync.io/leaves": "elsewhere"}
    count = bench.scaled(100, 5)
    urgent = [workloads.rule(number, URGENT) for number in range(count)]
    rig = await Rig(bench.box, workloads.Workload(urgent + waiting)).load()
    paths = rig.workload.paths[:count]
    for _ in range(bench.runs):
        async with rig.fresh():
            hub, leaf = rig.service("hub"), rig.service("leaf")
            hub.env["WATCH_NAMESPACE"] = URGENT
            await steps.committed(rig, hub.start(), count, steps.OURS)
            await steps.leaf_caught_up(rig, leaf.start())
            await rig.calm()
            hub.stop()
            del hub.env["WATCH_NAMESPACE"]
            drained = await rig.writes() + len(waiting)
            await steps.cold_rows(rig, hub, steps.OURS)
            await steps.leaf_caught_up(rig, leaf)
            samples = []
            async with latency.stopwatch(rig) as watch:
                for path in paths:
                    if await rig.writes() >= drained:
                        break
                    samples += await latency.one_by_one(watch.delete, [path])
            check(len(samples) >= count // 4, "the backlog outlasted a quarter of the deletes")
            hub.kill()
            leaf.kill()
            floor = await _floor(rig, count)
        title = f"Delete to the leaf, behind {len(waiting):,} finalizers, p99"
        bench.add(title, "ms", meters.p99(samples), floor, "floor's median", within=25)


async def _floor(rig: Rig, count: int) -> float:
    """That of a lone edit, on the same servers, once they are idle."""
    objects = list(zip(rig.workload.paths[:count], rig.workload.objects, strict=False))
    for api in rig.api.values():
        await each(objects, lambda pair, api=api: api.apply(*pair), rig.width)
    return median(await latency.floor(rig, count))
