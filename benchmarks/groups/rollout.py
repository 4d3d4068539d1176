"""An edit rolled out by the real hub in three stages over 1,000 leaves, beside the same edit with no stages."""

import asyncio
import itertools

import yaml

from benchmarks import crowd, meters, steps, workloads
from benchmarks.results import Bench, check
from benchmarks.rig import Rig
from hubsync.model.crds import crds

STAGED, PLAIN = "staged", "plain"
RINGS = ("canary", "early", "main")
PLACEMENT = {
    "apiVersion": "hubsync.io/v1alpha1",
    "kind": "NamespacePlacement",
    "metadata": {"name": STAGED},
    "spec": {
        "rollout": {
            "stages": [{"name": ring, "leafSelector": {"matchLabels": {"ring": ring}}} for ring in RINGS]
        }
    },
}
# Time for the last stage to be seen as healthy, so that the next edit starts a rollout of its own.
SETTLE_SECONDS = 2


async def run(bench: Bench) -> None:
    count = bench.scaled(1000, 11)
    workload = workloads.Workload([workloads.rule(0, STAGED), workloads.rule(0, PLAIN)])
    workload.crds += yaml.safe_load_all(crds())
    rig = await Rig(bench.box, workload, leaf=False, connections=count + 20).load()
    values = itertools.count(2)
    async with rig.fresh():
        urls = await crowd.register(rig.url, count)
        hub = rig.service("hub")
        await steps.hub_synced(rig, hub.start())
        rig.hub.apply(PLACEMENT)
        await meters.until(
            lambda: rig.db.fetchval("select count(*) from hubsync.stages"), "the stages", 0.1, hub
        )
        async with crowd.following(urls) as countdown:

            async def edit(path: str) -> float:
                await asyncio.sleep(SETTLE_SECONDS)
                value = next(values)
                change = {"spec": {"clusterReplicas": value}}
                return await countdown.milliseconds(value, lambda: rig.api[rig.hub].merge(path, change))

            staged, plain = workload.paths
            # Left to autovacuum, the first statistics would void every backend's plans in the middle of a sample.
            await rig.db.execute("analyze")
            await edit(plain)
            first = await edit(staged) / 1000
            bench.note(f"the first staged edit, which each leaf's backend must plan, took {first:.1f} s.")
            for _ in range(bench.runs):
                ours = await edit(staged)
                rings = [RINGS.index(leaf.ring) for leaf in countdown.order]
                check(rings == sorted(rings), "each stage finished before the next began")
                bench.add(
                    f"An edit through three stages of {count:,} leaves",
                    "ms",
                    ours,
                    await edit(plain),
                    "no stages",
                )
