"""Objects as a leaf's controllers would leave them, and leaves that report without a cluster."""

import uuid

from hubsync.model import markers
from hubsync.model.config import load_config
from hubsync.model.reports import name_of, report
from hubsync.store.feed import Feed
from hubsync.store.reports import Reports, State
from tests.support.builders import obj, policy

CLUSTERS = "cluster.open-cluster-management.io"
KINDS = {kind.label: kind for kind in load_config(None).reports}


def managed_cluster(name, **fields):
    return obj(f"{CLUSTERS}/v1", "ManagedCluster", name, **fields)


def condition(type, status="True", **more):
    return {"conditions": [{"type": type, "status": status, **more}]}


def compliance(**states):
    """A Policy's status, from cluster="Compliant" and the like. None is unknown."""
    return {
        "status": [
            {"clustername": name, "clusternamespace": name} | ({"compliant": state} if state else {})
            for name, state in states.items()
        ]
    }


def evaluated(name, origin=None, tag="", **states):
    """A Policy in the namespace "ns": the leaf's own, or a copy of the hub's `origin`."""
    notes = origin and {markers.COPY: f"Policy/ns/{name}", markers.ORIGIN: str(origin), markers.DIGEST: tag}
    return policy(name, "ns", annotations=notes) | {"status": compliance(**states)}


class Teller:
    """A leaf's report calls, on a connection of its own."""

    def __init__(self, db):
        self.db = db
        self.feed = Feed(db, uuid.uuid4())
        self.reports = Reports(self.feed)

    async def join(self, cluster_id):
        await self.feed.join(cluster_id)
        await self.reports.begin()
        return self

    async def tell(self, *objects):
        kind = KINDS[objects[0]["kind"]]
        await self.reports.send(kind.label, {name_of(each): report(kind, each) for each in objects})
        await self.reports.declare(kind.label, State.CURRENT)
