"""A leaf's credentials and the one cluster that they are for."""

from hubsync.sandbox import Service
from tests.support import eventually, rule
from tests.support.states import finalizers, names, settled


def test_a_second_cluster_and_the_top_hub_are_refused_until_a_rebind(fleet):
    fleet.start_hub()
    first = fleet.start_leaf("a")
    made = fleet.hub.apply(rule("r", fleet.namespace))
    eventually(lambda: fleet.leaves["a"].get(made))
    rebuilt = {"KUBECONFIG": str(fleet.leaves["b"].kubeconfig)}

    for name, env, cause in (
        ("a", rebuilt, "hubsync leaf rebind a"),
        ("b", {"KUBECONFIG": str(fleet.hub.kubeconfig)}, "top hub itself"),
        ("b", {"KUBECONFIG": str(fleet.leaves["a"].kubeconfig)}, "already runs as another leaf"),
    ):
        refused = fleet.start_leaf(name, env=env)
        assert refused.wait() == 1
        assert cause in refused.log
    assert names(fleet.leaves["b"]) == []

    first.stop()
    fleet.cli("leaf", "rebind", "a")
    fleet.start_leaf("a", env=rebuilt)
    eventually(lambda: names(fleet.leaves["b"]), ["r"])

    fleet.cli("leaf", "remove", "a")
    eventually(lambda: "authentication failed" in fleet.services[-1].log)
    assert names(fleet.leaves["b"]) == ["r"]


def test_a_leaf_can_be_the_top_hub_of_a_lower_tier(fleet):
    middle, bottom = fleet.leaves["a"], fleet.leaves["b"]
    lower = {"DATABASE_URL": fleet.postgres.create_database()}
    fleet.cli("db", "migrate", env=lower)
    url = fleet.cli("leaf", "add", "bottom", env=lower).stdout.strip()
    fleet.start_hub()
    fleet.start_leaf("a")
    fleet.services += [
        Service(fleet.box, "hub", lower["DATABASE_URL"], middle.kubeconfig, name="lower-hub").start(),
        Service(fleet.box, "leaf", url, bottom.kubeconfig, name="lower-leaf").start(),
    ]
    made = fleet.hub.apply(
        rule("r", fleet.namespace, annotations={"hubsync.io/leaves": "a"}, clusterReplicas=1)
    )
    eventually(lambda: bottom.get(made)["spec"], {"clusterReplicas": 1})
    eventually(
        lambda: middle.get(made)["metadata"]["finalizers"], eventually(lambda: finalizers(fleet, made))
    )
    fleet.hub.patch(made, {"spec": {"clusterReplicas": 2}})
    eventually(lambda: bottom.get(made)["spec"], {"clusterReplicas": 2})
    fleet.hub.delete(made)
    eventually(lambda: [cluster.get(made) for cluster in (fleet.hub, middle, bottom)], [None] * 3)
    settled(fleet, "a")
