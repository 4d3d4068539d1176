"""The commands that also read the hub, `wait`, `verify` and `diff`, on a large fleet and on a tiny one."""

import orjson

from benchmarks import crowd, meters, steps, workloads
from benchmarks.bare import each
from benchmarks.results import Bench
from benchmarks.rig import Rig
from hubsync.sandbox import Sandbox

# Each with the status that it must end with.
COMMANDS = {"wait PlacementRule/object-000000 -n team-0": 0, "wait": 0, "verify": 0, "diff -f edit.json": 1}


async def run(bench: Bench) -> None:
    leaves, objects = bench.scaled(1000, 3), bench.scaled(10_000, 20)
    small = await _times(bench, 2, 100)
    for (command, ours), (_, tiny) in zip(await _times(bench, leaves, objects), small, strict=True):
        bench.add(
            f"`hubsync {command}`, {leaves:,} leaves, {objects:,} objects", "ms", ours, tiny, "2 leaves"
        )


async def _times(bench: Bench, leaves: int, objects: int) -> list[tuple[str, float]]:
    workload = workloads.rules(objects)
    # The leaves acknowledge once and go, and must still count as connected.
    workload.config = {"finalizer": False, "disconnectedAfter": "1h"}
    with Sandbox() as box:
        rig = await Rig(box, workload, leaf=False).load()
        async with rig.fresh():
            urls = await crowd.register(rig.url, leaves)
            hub = rig.service("hub")
            await steps.cold_rows(rig, hub, steps.OURS)
            await steps.hub_synced(rig, hub)
            head = await crowd.head(rig.url)

            async def acknowledge(url: str) -> None:
                async with crowd.joined(url) as feed:
                    await feed.ack(head, complete=True)

            await each(urls, acknowledge, crowd.LOGINS)
            await rig.db.execute("vacuum analyze")
            (box.directory / "edit.json").write_bytes(orjson.dumps(workloads.rule(0, replicas=2)))
            return [
                (line, meters.command_milliseconds(box, hub.env, line, status))
                for line, status in [*COMMANDS.items()] * bench.runs
            ]
