"""Views and commands on 100 million statuses (1,000 leaves, 1,000 clusters each, 100 policies), and on a tiny fleet."""

import sys
import time
from statistics import median

from benchmarks import compliance, crowd, meters, store
from benchmarks.results import Bench, check
from hubsync.sandbox import Postgres
from hubsync.sandbox.service import environment
from hubsync.store import fleet
from hubsync.store.connection import Database, connect

LEAF, [CLUSTER] = crowd.leaf_name(1), compliance.cluster_names(1, 1)
SUBJECT = fleet.Subject("Policy", "team-0", "object-000000")
OBJECT = f"{SUBJECT.kind}/{SUBJECT.name} -n {SUBJECT.namespace}"
SMALL = "2 leaves"
# Views with a row for each pair of two large things are timed as they are used. Any other is read whole.
FILTERS = {
    "deliveries": ("one leaf", f"leaf = '{LEAF}'"),
    "selections": ("one leaf", f"leaf = '{LEAF}'"),
    "reported": ("one leaf", f"leaf = '{LEAF}'"),
    "clusters": ("one leaf", f"leaf = '{LEAF}'"),
    "policy_leaves": ("one policy", f"name = '{SUBJECT.name}'"),
    "compliance_history": ("one cluster", f"cluster = '{CLUSTER}'"),
}
COMMANDS = (
    "status",
    "get placementrules -A",
    f"get managedclusters --leaf {LEAF}",
    f"why {OBJECT}",
    f"history {OBJECT}",
    "leaf list",
    f"leaf label {LEAF} timed=yes --yes",
    "leaf add spare",
    "leaf rotate spare",
    "leaf remove spare",
    "pause",
    "resume",
    "holds list",
    "rollout status",
    "db status",
    "db migrate",
    "crds",
)


async def run(bench: Bench) -> None:
    # The million clusters fit in memory, as they would on a server that was sized for them.
    postgres = Postgres(bench.box, settings={"shared_buffers": "1GB", "max_wal_size": "4GB"})
    leaves, clusters, policies = bench.scaled(1000, 3), 1000, 100
    large, small = store.migrated(bench.box, postgres), store.migrated(bench.box, postgres)
    await compliance.fill(large, leaves, clusters, policies, bench.scaled(10_000))
    await compliance.fill(small, 2, 10, 5, 100)
    async with connect(large) as db, connect(small) as tiny:
        for each in (db, tiny):
            await each.execute("vacuum analyze", timeout=meters.PATIENCE)
        await _targets(bench, db, leaves, clusters, policies)
        views = await db.fetchval(
            "select array(select viewname::text from pg_views where schemaname = 'fleet' order by 1)"
        )
        for _ in range(bench.runs):
            for view in (*views, "as_of(now())"):
                what, condition = FILTERS.get(view, ("whole", "true"))
                sql = f"select sum(pg_column_size(v)) from fleet.{view} v where {condition}"
                times = [await meters.milliseconds(each.fetch(sql, timeout=60)) for each in (db, tiny)]
                bench.add(f"`fleet.{view}`, {what}", "ms", *times, SMALL)
    _commands(bench, large, small)


async def _targets(bench: Bench, db: Database, leaves: int, clusters: int, policies: int) -> None:
    count = "select count(*) from hubsync.reported where kind = 'ManagedCluster'"
    one = f"select * from status.compliance where cluster_name = '{CLUSTER}'"
    check(await db.fetchval(count) == leaves * clusters, "every cluster is stored")
    known = await db.fetchval("select sum(compliant + non_compliant)::bigint from fleet.policies")
    check(known == leaves * clusters * policies, "every status is counted")
    check(
        [row["compliance"] for row in await db.fetch(one)] == ["compliant"] * policies, "the cluster complies"
    )
    check(
        [row["state"] for row in await fleet.why(SUBJECT).fetch(db)] == ["applied"] * leaves,
        "all leaves have it",
    )

    async def typical(query) -> float:
        return median([await meters.milliseconds(query()) for _ in range(3)])

    for _ in range(bench.runs):
        floor = await typical(lambda: db.fetch(count))
        for title, query, bound in (
            ("`fleet.leaves`", lambda: db.fetch("select * from fleet.leaves"), 2),
            ("`fleet.policies`", lambda: db.fetch("select * from fleet.policies"), 2),
            ("One cluster in `status.compliance`", lambda: db.fetch(one), 0.2),
            ("The query behind `why`", lambda: fleet.why(SUBJECT).fetch(db), 0.2),
        ):
            title += f", at {known:,} statuses"
            bench.add(title, "ms", await typical(query), floor, "counting the clusters", within=bound)


def _commands(bench: Bench, *urls: str) -> None:
    envs = [environment(url, bench.box.directory / "no-cluster") for url in urls]
    for _ in range(bench.runs):
        started = time.perf_counter()
        bench.box.run([sys.executable, "-c", ""])
        python = 1000 * (time.perf_counter() - started)
        bench.add(
            "`hubsync --help`",
            "ms",
            meters.command_milliseconds(bench.box, envs[0], "--help"),
            python,
            "Python",
        )
        for command in COMMANDS:
            times = [meters.command_milliseconds(bench.box, env, command) for env in envs]
            bench.add(f"`hubsync {command}`", "ms", *times, SMALL)
        for env in envs:
            meters.command_milliseconds(bench.box, env, f"leaf label {LEAF} timed- --yes")
