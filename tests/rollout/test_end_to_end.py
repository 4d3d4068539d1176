"""Rollouts with the real services."""

import json

from tests.rollout.bench import stage
from tests.support import eventually, never, obj, policy, rule
from tests.support.states import settled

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
    assert "the change waits for stage prod" in fleet.cli("why", "placementrule/r", "-n", ns).stdout
    waited = fleet.cli("wait", "placementrule/r", "-n", ns, "--timeout", "0", check=False)
    assert waited.returncode == 1
    assert "waits for stage prod" in waited.stdout + waited.stderr

    fleet.hub.apply(rule("r", ns, clusterReplicas=2))
    extra = fleet.hub.apply(rule("extra", ns, clusterReplicas=7))
    eventually(lambda: phase(fleet), "awaiting_approval")
    assert (replicas(fleet, made), replicas(fleet, extra)) == ([2, 1], [7, None])
    hub.kill()
    fleet.cli("rollout", "approve", ns)
    hub.start()
    fleet.cli("rollout", "status", ns, "--watch")
    assert (replicas(fleet, made), replicas(fleet, extra)) == ([2, 2], [7, 7])
    fleet.cli("wait", "-n", ns)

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


def test_after_a_database_loss_leaves_keep_their_own_values_and_stay_frozen_until_approved(staged):
    fleet, ns = staged, staged.namespace
    labels = {"where": "${leaf.name}-${leaf.labels.ring}"}
    overrides = [
        {"target": {"kind": "PlacementRule"}, "patch": {"metadata": {"labels": labels}}},
        {
            "target": {"kind": "PlacementRule", "name": "r"},
            "leafSelector": {"matchLabels": {"ring": "prod"}},
            "patch": {"spec": {"schedulerName": "{{hub .x hub}}"}},
        },
    ]
    made = fleet.hub.apply(rule("r", ns, clusterReplicas=1))
    rollout = {"stages": [stage("canary"), stage("prod", approval=True)], "onFailure": "Rollback"}
    fleet.hub.apply(directive(ns, rollout=rollout, overrides=overrides))
    start(fleet, CONFIG)
    eventually(lambda: replicas(fleet, made), [1, 1])
    a, b = (fleet.leaves[leaf].get(made) for leaf in "ab")
    assert [copy["metadata"]["labels"]["where"] for copy in (a, b)] == ["a-canary", "b-prod"]
    assert [copy["spec"].get("schedulerName") for copy in (a, b)] == [None, "{{hub .x hub}}"]

    for service in fleet.services:
        service.kill()
    fleet.sql("DROP SCHEMA hubsync, spec, history, status, fleet CASCADE")
    fleet.cli("db", "migrate")
    fleet.leaf_urls.clear()
    fleet.hub.apply(rule("r", ns, clusterReplicas=2))
    start(fleet, CONFIG)
    eventually(lambda: fleet.sql("SELECT health FROM fleet.rollout_leaves"), [("frozen",)] * 2)
    settled(fleet, "a", "b")
    assert (phase(fleet), replicas(fleet, made)) == ("frozen", [1, 1])
    fleet.cli("rollout", "approve", ns)
    eventually(lambda: phase(fleet), "awaiting_approval")
    assert replicas(fleet, made) == [2, 1]
    fleet.cli("rollout", "approve", ns)
    eventually(lambda: phase(fleet), "complete")
    assert replicas(fleet, made) == [2, 2]
    assert fleet.leaves["b"].get(made)["metadata"]["uid"] == b["metadata"]["uid"]


def test_a_policy_passes_once_it_is_evaluated_and_fails_if_more_clusters_stop_complying(staged):
    fleet, ns = staged, staged.namespace
    kind = {"apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy"}
    made = fleet.hub.apply(policy("p", ns))
    rollout = {"stages": [stage("canary"), stage("prod", approval=True)], "policySettle": "1h"}
    fleet.hub.apply(directive(ns, rollout=rollout))
    fleet.start_hub({"profiles": [], "kinds": [kind], "report": [kind]})
    fleet.start_leaf("a", {"ring": "canary"})
    leaf = fleet.leaves["a"]

    def evaluate(*states):
        entries = [
            {"clustername": f"c{n}", "clusternamespace": f"c{n}", "compliant": state}
            for n, state in enumerate(states)
        ]
        leaf.patch_status(made, {"status": entries})
        eventually(
            lambda: fleet.value("SELECT non_compliant FROM fleet.policy_leaves"), states.count("NonCompliant")
        )

    def canary():
        return fleet.sql("SELECT state, stage_message FROM fleet.rollouts WHERE stage = 'canary'")[0]

    def an_hour_passes():
        # Postgres's clock cannot be moved, so the times that it is compared with are.
        fleet.sql("UPDATE hubsync.rollouts SET healthy_since = healthy_since - interval '1 hour'")
        fleet.sql("UPDATE hubsync.stages SET opened_at = opened_at - interval '1 hour'")

    eventually(canary, ("done", "a: Policy/p: it has not been evaluated yet"))
    evaluate("Compliant", "NonCompliant")
    fleet.hub.apply(policy("p", ns, remediationAction="enforce"))
    eventually(canary, ("soaking", "its policies' status may still be about the revision before"))
    evaluate("NonCompliant", "NonCompliant")
    eventually(canary, ("progressing", "a: Policy/p: 2 non-compliant cluster(s), up from 1"))
    an_hour_passes()
    eventually(lambda: phase(fleet), "halted")

    # The next revision is held to the count from before the bad one.
    fleet.hub.apply(policy("p", ns))
    eventually(canary, ("progressing", "a: Policy/p: 2 non-compliant cluster(s), up from 1"))
    evaluate("NonCompliant", "Compliant")
    eventually(canary, ("soaking", "its policies' status may still be about the revision before"))
    an_hour_passes()
    eventually(lambda: phase(fleet), "awaiting_approval")

    # An edit that changes no copy needs no new report.
    fleet.hub.apply(policy("p", ns, annotations={"hubsync.io/leaves": "a,b"}))
    eventually(lambda: fleet.value("SELECT hub_revision > target_revision FROM fleet.rollouts"))
    fleet.sql("SELECT hubsync.rollouts_restart(%s, 'ann')", ns)
    eventually(canary, ("soaking", "its policies' status may still be about the revision before"))

    def ready():
        return [(c["status"], c["reason"]) for c in fleet.hub.get(directive(ns))["status"]["conditions"]]

    fleet.hub.patch_status(directive(ns), {"conditions": ["Ready"]})
    eventually(ready, [("True", "Placed")])
    fleet.hub.apply(directive(ns, rollout=rollout | {"deadline": "99999d"}))
    eventually(ready, [("False", "Invalid")])
    fleet.hub.apply(directive(ns, rollout=rollout))
    eventually(ready, [("True", "Placed")])
