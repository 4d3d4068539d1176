"""sql/examples, and the commands that show what leaves report, as hubsync_reader on a running fleet."""

import json
from pathlib import Path

from tests.support import binding, eventually, obj, policy, rule
from tests.support.builders import APPS
from tests.support.fleet import sql

EXAMPLES = {
    file.stem: file.read_text() for file in (Path(__file__).parents[2] / "sql/examples").glob("*.sql")
}


def test_each_example_answers_its_question(fleet, hubsync, reader):
    ns, leaf = fleet.namespace, fleet.leaves["a"]
    fleet.start_hub({"profiles": ["ocm", "clusterlink"]})
    service = fleet.start_leaf("a")
    fleet.add_leaf("new", {})
    nowhere = {"hub-of-hubs.open-cluster-management.io/local-resource": ""}
    spec = {"channel": "charts/stable", "placement": {"placementRef": {"name": "web"}}}
    audit = fleet.hub.apply(policy("audit", ns, remediationAction="enforce"))
    fleet.hub.apply(rule("web", ns, annotations=nowhere))
    fleet.hub.apply(binding("bound", ns, rule="web", policies=["audit", "lost"]))
    fleet.hub.apply(obj(f"{APPS}/v1", "Subscription", "app", ns, spec=spec))
    eventually(lambda: leaf.get(audit))
    leaf.create(rule("taken", ns))
    fleet.hub.apply(rule("taken", ns))
    violation = {
        "clustername": "local-cluster",
        "clusternamespace": "local-cluster",
        "compliant": "NonCompliant",
    }
    leaf.patch_status(audit, {"status": [violation]})
    api = "cluster.open-cluster-management.io/v1"
    cluster = leaf.apply(obj(api, "ManagedCluster", "local-cluster", spec={"hubAcceptsClient": True}))
    leaf.patch_status(cluster, {"version": {"kubernetes": "v1.30.1"}})
    leaf.apply(
        obj("clusterlink.net/v1alpha1", "Import", "db", ns, spec={"port": 80, "sources": [{"peer": "x"}]})
    )
    asked = set()

    def answers(example, expected, part=slice(None)):
        asked.add(example)
        eventually(lambda: [row[part] for row in sql(reader, EXAMPLES[example])], expected)

    both = ["a", "new"]
    answers(
        "bindings_with_missing_targets",
        [("PlacementRule", "web", False, both), ("Policy", "lost", True, both)],
        slice(2, None),
    )
    answers(
        "subscriptions_with_missing_targets",
        [("Channel", "charts", "stable", True, both), ("PlacementRule", ns, "web", False, both)],
        slice(2, None),
    )
    answers("commonest_failures", [("PlacementRule",)], slice(1))
    answers("leaves_needing_attention", [("a", "connected"), ("new", "never_seen")], slice(2))
    answers("placed_nowhere", [("PlacementRule", ns, "web")])
    answers("policies_newly_enforced", [(ns, "audit", None)], slice(3))
    answers("least_compliant_policies", [(ns, "audit", 1, 0, 1)])
    answers("violations_of_a_cluster", [("a", ns, "audit")])
    answers("compliance_on_a_day", [("a", "non_compliant")], slice(2))
    answers("kubernetes_versions", [("v1.30.1", 1, 1)])
    answers("rules_selecting_nothing", [("taken",), ("web",)], slice(2, None))
    answers("broken_service_imports", [("db", "x", "peer")], slice(2, 5))

    found = hubsync("get", "mcl", "--field-selector", "status.version.kubernetes=v1.30.1", "-ojson").out
    assert [item["metadata"]["annotations"]["hubsync.io/leaf"] for item in json.loads(found)["items"]] == [
        "a"
    ]
    assert "local-cluster" in hubsync("get", "managedclusters", "--leaf", "a").out
    assert "1 non compliant" in hubsync("status").out

    service.stop()
    fleet.hub.delete(audit)
    fleet.sql("UPDATE hubsync.settings SET disconnected_after = '0'")
    answers("deletes_still_owed", [("a", "Policy", ns, "audit")], slice(4))
    assert sql(reader, EXAMPLES["changed_today"])[0][1:4] == ("Policy", ns, "audit")
    assert EXAMPLES.keys() - asked == {"changed_today"}
