"""One edit pulled and acknowledged by 1,000 leaves, and what they cost Postgres when idle."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from statistics import median

import asyncpg
import orjson

from benchmarks import crowd, meters, store, workloads
from benchmarks.bare import each
from benchmarks.results import Bench, check
from hubsync.sandbox import Postgres

# Edits behind each run's median.
EDITS = 5
# Between edits: more than a leaf rests after an acknowledgement.
GAP = 0.1
FLOOR_TABLES = """
create table public.edits (revision int primary key, payload jsonb);
create table public.cursors (leaf int primary key, revision int, seen timestamptz) with (fillfactor = 50);
grant all on edits, cursors to public"""


async def run(bench: Bench) -> None:
    count = bench.scaled(1000, 3)
    postgres = Postgres(bench.box, max_connections=count + 20)
    url = store.migrated(bench.box, postgres)
    urls = await crowd.register(url, count)
    floors = await _floor(bench, postgres, url, urls)
    async with store.writing(url) as writer:
        await writer.put(*workloads.rules(100).objects)
        async with crowd.following(urls) as countdown:

            async def edit(value: int) -> float:
                took = await countdown.milliseconds(
                    value, lambda: writer.put(workloads.rule(0, replicas=value))
                )
                current = "select count(*) from hubsync.leaf_states join hubsync.feed using (epoch, revision)"
                check(await writer.db.fetchval(current) == count, "every leaf acknowledged the edit")
                return took

            for ours, floor in zip(await _medians(bench, postgres, "hubsync", edit), floors, strict=True):
                bench.add(
                    f"One edit pulled and acknowledged by {count:,} leaves", "ms", ours, floor, within=3
                )
            for _ in range(bench.runs):
                busy = await meters.percent_of_a_core(postgres, bench.scaled(10))
                bench.add(f"Postgres CPU under {count:,} idle leaves", "% of a core", busy)
                memory = await asyncio.to_thread(meters.shared_megabytes, postgres)
                bench.add(f"Postgres memory under {count:,} idle leaves", "MB", memory)


async def _medians(
    bench: Bench, postgres: Postgres, who: str, edit: Callable[[int], Awaitable[float]]
) -> list[float]:
    """The first edits prepare each connection's statements, and are not counted."""
    medians, profiles, values = [], [], itertools.count(2)
    for _ in range(bench.runs + 1):
        samples = []
        with meters.cpu_spent({"Itself": [], "Postgres": [postgres]}) as spent:
            for _ in range(EDITS):
                await asyncio.sleep(GAP)
                samples.append(await edit(next(values)))
        medians.append(median(samples))
        profiles.append((f"{EDITS} edits", who, spent))
    bench.profile("Fan-out", profiles[1:])
    return medians[1:]


async def _floor(bench: Bench, postgres: Postgres, url: str, urls: list[str]) -> list[float]:
    countdown = crowd.Countdown(len(urls))
    async with AsyncExitStack() as stack:

        async def connect(url: str, **settings: str) -> asyncpg.Connection:
            db = await asyncpg.connect(url, server_settings=settings)
            stack.callback(db.terminate)
            return db

        async def follow(number: int) -> None:
            # A leaf's acknowledgement of a bare cursor does not wait for the disk either.
            db = await connect(urls[number], synchronous_commit="off", enable_seqscan="off")
            seen = 0

            async def pull(*_: object) -> None:
                nonlocal seen
                [(seen, _)] = await db.fetch("select revision, payload from edits where revision > $1", seen)
                await db.execute(
                    "update cursors set revision = $2, seen = now() where leaf = $1", number, seen
                )
                countdown.tick(number, seen)

            await db.add_listener("edits", pull)

        async def edit(value: int) -> float:
            write = "with made as (insert into edits values ($1, $2)) select pg_notify('edits', '')"
            payload = orjson.dumps(workloads.rule(0, replicas=value)).decode()
            took = await countdown.milliseconds(value, lambda: owner.execute(write, value, payload))
            current = await owner.fetchval("select count(*) from cursors where revision = $1", value)
            check(current == len(urls), "every leaf of the floor acknowledged the edit")
            return took

        owner = await connect(url)
        await owner.execute(FLOOR_TABLES)
        await owner.execute("insert into cursors select generate_series(0, $1 - 1)", len(urls))
        await each(range(len(urls)), follow, crowd.LOGINS)
        return await _medians(bench, postgres, "floor", edit)
