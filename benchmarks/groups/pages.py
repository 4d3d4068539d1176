"""Each page of `hubsync ui` at 1,000 leaves and 100,000 objects, against twice its own SQL plus an empty page."""

from statistics import median
from typing import Any
from urllib.parse import parse_qsl

import aiohttp

from benchmarks import compliance, crowd, meters, store, workloads
from benchmarks.results import Bench, check
from hubsync.model.directives import parse_directive
from hubsync.sandbox import Postgres, Process
from hubsync.sandbox.service import HUBSYNC, environment
from hubsync.store import reading
from hubsync.store.connection import Database, connect
from hubsync.ui.address import Address
from hubsync.ui.pages import PAGES

LEAF, NAMESPACE, NAME = crowd.leaf_name(1), "team-0", "object-000000"
# It lists nothing.
EMPTY = "/search"
# Title, route, query string, and something that the page must show.
SHOWN = (
    ("overview", "/", "", LEAF),
    ("problems", "/problems", "", "it says no"),
    ("leaves", "/leaves", "", LEAF),
    ("a leaf", "/leaves/{name}", "", compliance.cluster_names(1, 1)[0]),
    ("objects", "/objects", "", NAME),
    ("an object", "/object", f"kind=Policy&namespace={NAMESPACE}&name={NAME}", "enforce"),
    ("policies by leaves", "/policies", "", "non-compliant, 0 pending"),
    ("rollouts", "/rollouts", "", "canary"),
    ("a rollout", "/rollouts/{name}", "", "healthy"),
    ("changes", "/changes", "", NAME),
    ("search by name", "/search", "q=0001", LEAF),
    ("search by label", "/search", "selector=ring%3Dearly", LEAF),
)
# In each run, by turns.
TRIES = 5


class Recorder:
    """Stands for a database, and notes the queries that a page makes of it."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.queries: list[tuple[Any, ...]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._db, name)

    async def fetch(self, *query: Any, timeout: float | None = None) -> Any:
        self.queries.append(query)
        return await self._db.fetch(*query, timeout=timeout)

    async def replay(self) -> None:
        for query in self.queries:
            await self._db.fetch(*query, timeout=meters.PATIENCE)


async def _stir(url: str) -> None:
    """Give every page something to show: a diff, a rollout, and a failure on every tenth leaf."""
    stages = [{"name": ring, "leafSelector": {"matchLabels": {"ring": ring}}} for ring in ("canary", "early")]
    directive = parse_directive({"metadata": {"name": NAMESPACE}, "spec": {"rollout": {"stages": stages}}})
    policy = workloads.policy(0)
    policy["spec"]["remediationAction"] = "enforce"
    async with store.writing(url) as writer:
        await writer.put(policy)
        for statement, *args in (
            ("update hubsync.lease set synced_at = now(), expires_at = now() + '1 day'",),
            ("select hubsync.hub_placements_put($1, '{}', 'removed')", [directive.to_row()]),
            ("select hubsync.hub_rollouts_step($1, true)", NAMESPACE),
            (
                "update hubsync.leaf_states set (epoch, revision) = (select epoch, revision from hubsync.feed)",
            ),
            (
                "insert into hubsync.exceptions select name, 'Policy', $1, $2, null, 'failed', 'it says no' "
                "from hubsync.leaves where name like '%1'",
                NAMESPACE,
                NAME,
            ),
            ("vacuum analyze",),
        ):
            await writer.db.execute(statement, *args, timeout=meters.PATIENCE)


async def run(bench: Bench) -> None:
    url = store.migrated(bench.box, Postgres(bench.box, settings={"shared_buffers": "512MB"}))
    leaves, clusters, policies, rules = bench.scaled(1000, 3), 100, 100, bench.scaled(99_900)
    await compliance.fill(url, leaves, clusters, policies, rules)
    await _stir(url)
    bench.note(
        f"The pages show {leaves:,} leaves of {clusters} clusters each, and {policies + rules:,} objects."
    )
    env = environment(url, bench.box.directory / "no-cluster")
    server = Process(bench.box, "ui", [*HUBSYNC, "ui", "--port=0"], env=env).start()

    async def listening() -> bool:
        return "\n" in server.log

    await meters.until(listening, "the page's address", 0.05, server)
    async with connect(url) as db, aiohttp.ClientSession(server.log.splitlines()[0]) as client:

        async def load(link: str) -> str:
            async with client.get(link) as response:
                check(response.status == 200, f"{link} is served")
                return await response.text()

        # As a page has it for its transaction.
        await db.execute("set plan_cache_mode = force_custom_plan")
        for title, route, query, expected in SHOWN:
            name = LEAF if route.startswith("/leaves") else NAMESPACE
            address, recorder = Address(route.format(name=name), dict(parse_qsl(query)), name), Recorder(db)
            async with reading.snapshot(recorder):
                await PAGES[route](recorder, address)
            check(expected in await load(address.link()), f"{title} shows {expected}")
            for _ in range(bench.runs):
                turns = [
                    [
                        await meters.milliseconds(load(address.link())),
                        await meters.milliseconds(recorder.replay()),
                        await meters.milliseconds(load(EMPTY)),
                    ]
                    for _ in range(TRIES)
                ]
                ours, sql, empty = map(median, zip(*turns, strict=True))
                bench.add(
                    f"Page: {title}",
                    "ms",
                    ours,
                    2 * sql + empty,
                    "twice its SQL plus an empty page",
                    within=1,
                )
