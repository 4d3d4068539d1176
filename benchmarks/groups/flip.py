"""Storing a flip of 135,000 statuses, beside a batched upsert of one row for each."""

import asyncio
from contextlib import AsyncExitStack

from benchmarks import compliance, crowd, meters, store
from benchmarks.results import Bench, check
from hubsync.sandbox import Postgres
from hubsync.store.connection import connect

LEAVES, CLUSTERS, POLICIES = 10, 300, 45
TABLE = """
create table public.statuses (id uuid, cluster text, leaf text, compliance text, primary key (id, cluster, leaf));
grant all on statuses to public"""
UPSERT = """
insert into statuses select id, cluster, $1, compliance
from unnest($2::uuid[], $3::text[], $4::text[]) u (id, cluster, compliance)
on conflict (id, cluster, leaf) do update set compliance = excluded.compliance"""
DIFFERENCES = """
select count(*) from statuses s
full join status.compliance c
    on (c.id, c.cluster_name, c.leaf_hub_name, c.compliance) = (s.id, s.cluster, s.leaf, s.compliance)
where s.id is null or c.id is null"""


async def run(bench: Bench) -> None:
    url = store.migrated(bench.box, Postgres(bench.box))
    urls = await crowd.register(url, LEAVES)
    policies = await compliance.prepare(url, POLICIES)
    fleets = [compliance.cluster_names(leaf, bench.scaled(CLUSTERS, 2)) for leaf in range(LEAVES)]
    total = LEAVES * len(fleets[0]) * POLICIES

    def columns(clusters: list[str], turn: int) -> list[tuple[str, ...]]:
        words = {"Compliant": "compliant", "NonCompliant": "non_compliant"}
        listed = compliance.status(clusters, turn)["status"]
        rows = [
            (uid, s["clustername"], words[s["compliant"]])
            for uid in map(store.uid_of, policies)
            for s in listed
        ]
        return list(zip(*rows, strict=True))

    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(connect(url))
        await db.execute(TABLE)
        feeds = [await stack.enter_async_context(crowd.joined(each)) for each in urls]
        senders = [await compliance.first_report(feed, policies, fleets[n]) for n, feed in enumerate(feeds)]

        async def upsert(turn: int) -> float:
            batches = [(crowd.leaf_name(n), *columns(clusters, turn)) for n, clusters in enumerate(fleets)]
            writes = (
                feed.db.execute(UPSERT, *batches[n], timeout=meters.PATIENCE) for n, feed in enumerate(feeds)
            )
            return await meters.milliseconds(asyncio.gather(*writes))

        await upsert(0)
        for turn in range(1, bench.runs + 1):
            await db.execute("vacuum analyze", timeout=meters.PATIENCE)
            reports = [compliance.policy_reports(policies, clusters, turn) for clusters in fleets]
            sends = (sender.send("Policy", reports[n]) for n, sender in enumerate(senders))
            ours, peer = await meters.milliseconds(asyncio.gather(*sends)), await upsert(turn)
            check(await db.fetchval(DIFFERENCES, timeout=meters.PATIENCE) == 0, "both hold the same statuses")
            past = await db.fetchval("select count(*) from history.policy_states")
            check(past == turn * LEAVES * POLICIES, "each flip is in the history")
            title = f"Storing a flip of {total:,} statuses, with history"
            bench.add(title, "ms", ours, peer, "a row for each", faster=8)
