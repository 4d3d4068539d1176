"""A flip of 135,000 statuses, from the API servers of ten real leaves to the views."""

import asyncio
import time

from benchmarks import compliance, meters, workloads
from benchmarks.bare import Bare, each
from benchmarks.groups.flip import CLUSTERS, LEAVES, POLICIES
from benchmarks.results import Bench, check
from hubsync.sandbox import Fleet
from hubsync.store.connection import connect

# Requests at once to each leaf.
WIDTH = 2


async def run(bench: Bench) -> None:
    names = [f"leaf-{number}" for number in range(bench.scaled(LEAVES))]
    load = workloads.Workload([workloads.policy(number, "default") for number in range(POLICIES)])
    fleet = Fleet.start(
        bench.box, names, crds=[crd for crd in load.crds if crd["spec"]["names"]["kind"] == "Policy"]
    )
    for policy in load.objects:
        fleet.hub.apply(policy)
    services = [fleet.start_hub(), *map(fleet.start_leaf, names)]
    apis = [Bare(leaf.port, str(leaf.certificates.ca), leaf.token) for leaf in fleet.leaves.values()]
    total = len(names) * CLUSTERS * POLICIES

    async def write(api: Bare, status: dict) -> None:
        await each(load.paths, lambda path: api.merge(f"{path}/status", {"status": status}), WIDTH)

    async with connect(fleet.database_url) as db:
        applied = f"select count(*) = {len(names) * POLICIES} from fleet.deliveries where state = 'applied'"
        await meters.until(lambda: db.fetchval(applied), "the policies to be applied", 0.5, services[0])
        for turn in range(bench.runs + 1):
            word, column = (("Compliant", "compliant"), ("NonCompliant", "non_compliant"))[turn % 2]
            statuses = [
                compliance.status(compliance.cluster_names(n, CLUSTERS), 0) for n in range(len(names))
            ]
            for status in statuses:
                for entry in (status, *status["status"]):
                    entry["compliant"] = word
            await meters.calm(*services)
            started = time.perf_counter()
            await asyncio.gather(*map(write, apis, statuses))
            written = time.perf_counter()
            shown = f"select sum({column}) = {total} from fleet.policies"
            await meters.until(
                lambda shown=shown: db.fetchval(shown), "the views to show it", 0.05, services[0]
            )
            ended = time.perf_counter()
            stored = await db.fetchval("select count(*) from status.compliance where compliance = $1", column)
            check(stored == total, "every status has flipped")
            if turn:
                title = f"A flip of {total:,} statuses, from the leaves' API to the views"
                bench.add(title, "s", ended - started, written - started, "writing them to the API")
