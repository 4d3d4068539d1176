"""Clusters and their compliance, stored through the leaves' own report functions."""

import uuid

from benchmarks import crowd, store, workloads
from benchmarks.bare import each
from hubsync.model import markers
from hubsync.model.config import load_config
from hubsync.model.digests import canonical, digest
from hubsync.model.json import Json
from hubsync.model.reports import Name, Report, name_of, report
from hubsync.store.feed import Feed
from hubsync.store.reports import Reports, State

KINDS = {kind.label: kind for kind in load_config(None).reports}


def cluster_names(leaf: int, count: int) -> list[str]:
    return [f"cluster-{leaf:04}-{number:04}" for number in range(count)]


def status(clusters: list[str], turn: int) -> Json:
    """Every second cluster is non-compliant, and each turn flips them all."""
    words = ("Compliant", "NonCompliant")
    return {
        "compliant": "NonCompliant",
        "status": [
            {"clustername": name, "clusternamespace": name, "compliant": words[(number + turn) % 2]}
            for number, name in enumerate(clusters)
        ],
    }


def policy_reports(policies: list[Json], clusters: list[str], turn: int) -> dict[Name, Report]:
    """A leaf's policies all have the same statuses, which are encoded once: 100 million would take minutes."""
    stated = report(KINDS["Policy"], policies[0] | {"status": status(clusters, turn)})
    reports = {}
    for policy in policies:
        notes = {
            markers.COPY: markers.own_path(policy),
            markers.ORIGIN: store.uid_of(policy),
            markers.DIGEST: digest(canonical(policy)).hex(),
        }
        bare = report(KINDS["Policy"], policy | {"metadata": policy["metadata"] | {"annotations": notes}})
        reports[name_of(policy)] = bare._replace(
            states=stated.states, digest=digest(bare.digest + stated.digest)
        )
    return reports


def _cluster(name: str) -> Json:
    return {
        "apiVersion": "cluster.open-cluster-management.io/v1",
        "kind": "ManagedCluster",
        "metadata": {
            "name": name,
            "uid": str(uuid.uuid4()),
            "labels": {"env": "prod", "vendor": "OpenShift"},
        },
        "spec": {"hubAcceptsClient": True},
        "status": {
            "conditions": [{"type": "ManagedClusterConditionAvailable", "status": "True"}],
            "version": {"kubernetes": "v1.34.0"},
        },
    }


async def prepare(url: str, policies: int, rules: int = 0) -> list[Json]:
    """Store what a hub would, and return the policies. Leaves count as connected for a day."""
    objects = [workloads.policy(number) for number in range(policies)]
    settings = {
        **dict.fromkeys(("disconnected_after", "history_retention", "compliance_retention"), "1 day"),
        "delete_after": "0",
        "reports": [kind.to_json() for kind in KINDS.values()],
    }
    async with store.writing(url) as writer:
        await writer.term.configure(settings, tuple(writer.kinds.values()))
        await writer.put(*objects, *workloads.rules(rules).objects)
    return objects


async def first_report(feed: Feed, policies: list[Json], clusters: list[str]) -> Reports:
    reports = Reports(feed)
    await reports.begin()
    managed = {("", name): report(KINDS["ManagedCluster"], _cluster(name)) for name in clusters}
    await reports.send("ManagedCluster", managed)
    await reports.send("Policy", policy_reports(policies, clusters, 0))
    for label in KINDS:
        await reports.declare(label, State.CURRENT)
    return reports


async def fill(url: str, leaves: int, clusters: int, policies: int, rules: int) -> None:
    """A whole fleet at rest, with every delivery acknowledged."""
    urls = await crowd.register(url, leaves)
    objects = await prepare(url, policies, rules)
    head = await crowd.head(url)

    async def one(number: int) -> None:
        async with crowd.joined(urls[number]) as feed:
            await feed.db.execute("set synchronous_commit = off")
            await first_report(feed, objects, cluster_names(number, clusters))
            await feed.ack(head, complete=True)

    await each(range(leaves), one, crowd.LOGINS)
