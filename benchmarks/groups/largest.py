"""100,000 rules all the way to a leaf. It runs once, as it takes minutes and has no target to decide."""

from benchmarks import meters, steps, workloads
from benchmarks.results import Bench
from benchmarks.rig import Rig


async def run(bench: Bench) -> None:
    count = bench.scaled(100_000, 20)
    rig = await Rig(bench.box, workloads.rules(count)).load()
    async with rig.fresh():
        hub, leaf = rig.service("hub"), rig.service("leaf")
        mirrored = await steps.cold_mirror(rig, hub, steps.OURS)
        bench.add(f"Cold mirror of {count:,} rules, to all finalizers", "s", mirrored.finalizers)
        bench.add(f"Cold leaf, {count:,} objects", "s", await steps.cold_leaf(rig, leaf))
        megabytes = meters.peak_megabytes(leaf)
        seconds, writes = await steps.leaf_restart(rig, leaf)
        bench.add(f"Leaf restart at {count:,} objects", "s", seconds)
        bench.add(f"Leaf restart at {count:,} objects, writes to its cluster", "writes", writes, most=0)
        bench.add(f"Leaf memory at {count:,} objects", "MB", max(megabytes, meters.peak_megabytes(leaf)))
