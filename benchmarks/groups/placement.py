"""What a pull after one edit costs in a large placed fleet, beside a tiny one."""

import time
import uuid
from contextlib import AsyncExitStack
from statistics import median

from benchmarks import crowd, store, workloads
from benchmarks.results import Bench, check
from hubsync.model.directives import parse_directive
from hubsync.sandbox import Postgres


async def run(bench: Bench) -> None:
    postgres = Postgres(bench.box)
    leaves, objects = bench.scaled(1000, 3), bench.scaled(10_000, 200)
    async with AsyncExitStack() as stack:
        large = await _fleet(bench, stack, postgres, leaves, objects, 100)
        small = await _fleet(bench, stack, postgres, 2, 100, 1)
        for _ in range(bench.runs):
            pairs = [(await large(), await small()) for _ in range(bench.scaled(200, 10))]
            title = f"A pull after one edit: {leaves:,} leaves, {objects:,} objects, 100 placed namespaces"
            bench.add(title, "ms", *map(median, zip(*pairs, strict=True)), "2 leaves, 100 objects", within=2)


def _directive(number: int) -> dict:
    metadata = {"name": f"team-{number}", "uid": str(uuid.uuid4()), "generation": 1}
    spec = {"leafSelector": {"matchLabels": {"zone": f"z{number % 10}"}}}
    return parse_directive({"metadata": metadata, "spec": spec}).to_row()


async def _fleet(
    bench: Bench, stack: AsyncExitStack, postgres: Postgres, leaves: int, objects: int, spaces: int
):
    """A function that makes an edit, and gives the milliseconds of the first leaf's next pull."""
    url = store.migrated(bench.box, postgres)
    urls = await crowd.register(url, leaves)
    writer = await stack.enter_async_context(store.writing(url))
    await writer.term.put_directives([_directive(number) for number in range(spaces)], [], "removed")
    await writer.put(*(workloads.rule(number, f"team-{number % spaces}") for number in range(objects)))
    feed = await stack.enter_async_context(crowd.joined(urls[0]))
    pulled = await feed.pull(None, True, [])
    placed = sum(number % spaces % 10 == 0 for number in range(objects))
    check(len(pulled["changes"]) == placed, "the leaf is given its own namespaces alone")

    async def pull() -> float:
        nonlocal pulled
        edited = workloads.rule(0, "team-0", replicas=pulled["revision"])
        await writer.put(edited)
        started = time.perf_counter()
        pulled = await feed.pull((pulled["epoch"], pulled["revision"]), False, [])
        seconds = time.perf_counter() - started
        check([entry[7] for entry in pulled["changes"]] == [edited], "the pull brought the edit alone")
        return 1000 * seconds

    return pull
