"""That 100,000 rules get their finalizers and reach a leaf, and the leaf's memory. It is not timed, and runs once."""

from benchmarks import meters, steps, workloads
from benchmarks.results import Bench
from benchmarks.rig import Rig


async def run(bench: Bench) -> None:
    count = bench.scaled(100_000, 20)
    rig = await Rig(bench.box, workloads.rules(count)).load()
    async with rig.fresh():
        hub, leaf = rig.service("hub"), rig.service("leaf")
        await steps.cold_mirror(rig, hub, steps.OURS)
        await steps.cold_leaf(rig, leaf)
        megabytes = meters.peak_megabytes(leaf)
        _, writes = await steps.leaf_restart(rig, leaf)
        bench.add(f"Leaf restart at {count:,} objects, writes to its cluster", "writes", writes, most=0)
        bench.add(f"Leaf memory at {count:,} objects", "MB", max(megabytes, meters.peak_megabytes(leaf)))
