"""The cold mirror and the hub's memory at 100,000 rules, beside 10,000."""

import asyncio

from benchmarks import meters, steps, workloads
from benchmarks.results import Bench
from benchmarks.rig import Rig
from hubsync.sandbox import Sandbox

# The queue of finalizers is longest when the last row is in. It is watched this much longer, and not to its end.
DRAIN_SECONDS = 2


async def run(bench: Bench) -> None:
    small = bench.scaled(10_000, 20)
    large = 10 * small
    before = await _cold(bench, small)
    for (seconds, megabytes), (base, _) in zip(await _cold(bench, large), before, strict=True):
        bench.add(
            f"Cold mirror of {large:,} rules, to all rows", "s", seconds, base, f"{small:,} rules", within=12
        )
        bench.add(f"Hub memory at {large:,} objects", "MB", megabytes, most=200)


async def _cold(bench: Bench, count: int) -> list[tuple[float, float]]:
    samples = []
    with Sandbox() as box:
        rig = await Rig(box, workloads.rules(count), leaf=False).load()
        for _ in range(bench.runs):
            async with rig.fresh():
                hub = rig.service("hub")
                seconds = await steps.cold_rows(rig, hub, steps.OURS)
                await asyncio.sleep(DRAIN_SECONDS)
                samples.append((seconds, meters.peak_megabytes(hub)))
                hub.kill()
                await steps.check_rows(rig, steps.OURS)
    return samples
