"""Rollouts with the real services."""

import json

from tests.rollout.bench import stage
from tests.support import eventually, never, obj, rule

BROKEN = {"broken": [{"path": "/spec/clusterReplicas", "oneOf": [13], "message": "unlucky"}]}
CONFIG = {
    "profiles": [],
    "kinds": [
        {"apiVersion": "apps.open-cluster-management.io/v1", "kind": "PlacementRule", "health": BROKEN}
    ],
}


def directive(name, **spec):
    return obj("hubsync.io/v1alpha1", "NamespacePlacement", name, spec=spec)


def start(fleet, config=None):
    hub = fleet.start_hub(config)
    fleet.start_leaf("a", {"ring": "canary"})
    fleet.start_leaf("b", {"ring": "prod"})
    return hub


def replicas(fleet, made):
    return [(fleet.leaves[leaf].get(made) or {}).get("spec", {}).get("clusterReplicas") for leaf in "ab"]


def phase(fleet):
    return fleet.value("SELECT phase FROM fleet.rollouts")


def test_a_bad_edit_stops_at_the_canary_and_a_good_one_goes_on_once_approved(staged):
    fleet, ns = staged, staged.namespace
    made = fleet.hub.apply(rule("r", ns, clusterReplicas=1))
    placement = fleet.hub.apply(
        directive(ns, rollout={"stages": [stage("canary"), stage("prod", approval=True)]})
    )
    hub = start(fleet, CONFIG)
    eventually(lambda: replicas(fleet, made), [1, 1])
    eventually(lambda: phase(fleet), "complete")
    # The directive was stored before the rule, and yet there is no empty namespace to go back to.
    assert "no earlier revision" in fleet.cli("rollout", "undo", ns, check=False).stderr

    fleet.hub.apply(rule("r", ns, clusterReplicas=13))
    eventually(lambda: fleet.hub.get(placement)["status"]["rollout"]["phase"], "Halted")
    assert replicas(fleet, made) == [13, 1]
    watched = fleet.cli("rollout", "status", ns, "--watch", check=False)
    assert watched.returncode == 1
    assert "a: PlacementRule/r: unlucky" in watched.stdout
    assert fleet.sql("SELECT namespace FROM fleet.problems WHERE cause = 'halted'") == [(ns,)]
    deliveries = "SELECT leaf, state, healthy FROM fleet.deliveries WHERE name = 'r' ORDER BY leaf"
    assert fleet.sql(deliveries) == [("a", "applied", False), ("b", "pending", None)]

    fleet.hub.apply(rule("r", ns, clusterReplicas=2))
    extra = fleet.hub.apply(rule("extra", ns, clusterReplicas=7))
    eventually(lambda: phase(fleet), "awaiting_approval")
    assert (replicas(fleet, made), replicas(fleet, extra)) == ([2, 1], [7, None])
    hub.kill()
    fleet.cli("rollout", "approve", ns)
    hub.start()
    fleet.cli("rollout", "status", ns, "--watch")
    assert (replicas(fleet, made), replicas(fleet, extra)) == ([2, 2], [7, 7])

    refused = fleet.cli("rollout", "undo", ns, check=False)
    assert (refused.returncode, phase(fleet)) == (2, "complete")
    assert "PlacementRule/extra" in refused.stderr
    assert "hub still holds the newer spec" in fleet.cli("rollout", "undo", ns, "--yes").stderr
    eventually(lambda: (replicas(fleet, made), replicas(fleet, extra)), ([1, 1], [None, None]))
    fleet.leaves["b"].delete(made)
    eventually(lambda: replicas(fleet, made), [1, 1])

    fleet.cli("rollout", "promote", ns)
    eventually(lambda: (replicas(fleet, made), replicas(fleet, extra)), ([2, 2], [7, 7]))
    events = json.loads(fleet.cli("rollout", "history", ns, "-o", "json").stdout)
    assert [event["event"] for event in events if event["who"]] == ["approved", "undone", "promoted"]

    eventually(lambda: fleet.hub.get(placement)["status"]["rollout"]["phase"], "Complete")
    written = "SELECT r.xmin::text, f.revision FROM hubsync.rollouts r, hubsync.feed f"
    before = fleet.sql(written), fleet.hub.get(placement)
    never(lambda: (fleet.sql(written), fleet.hub.get(placement)) != before, seconds=1.5)
    fleet.hub.apply(directive(ns, leafSelector={}))
    eventually(lambda: "rollout" not in fleet.hub.get(placement)["status"])
