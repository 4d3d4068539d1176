"""What OCM's controllers would write on a leaf hub. None runs in the sandbox, so these are made up."""

from hubsync.model.json import Json
from hubsync.sandbox.client import Client

_CLUSTERS = {
    "canary": {"local-cluster": "dev", "staging-1": "staging", "prod-eu-1": "prod"},
    "main": {"local-cluster": "dev", "prod-us-1": "prod", "prod-us-2": "prod"},
}
_NON_COMPLIANT = {("restricted-pods", "prod-us-2")}
CLUSTER_COUNT = sum(map(len, _CLUSTERS.values()))


def simulate(leaf: str, cluster: Client) -> None:
    """Give the leaf managed clusters, and its rules and policies a status."""
    clusters = _CLUSTERS[leaf]
    for name, env in clusters.items():
        made = cluster.apply(
            {
                "apiVersion": "cluster.open-cluster-management.io/v1",
                "kind": "ManagedCluster",
                "metadata": {"name": name, "labels": {"name": name, "env": env}},
                "spec": {"hubAcceptsClient": True},
            }
        )
        available = {"type": "ManagedClusterConditionAvailable", "status": "True"}
        cluster.patch_status(made, {"conditions": [available], "version": {"kubernetes": "v1.34.3"}})
    for rule in cluster.list("PlacementRule"):
        only = rule["spec"].get("clusterSelector", {}).get("matchLabels", {}).get("env")
        chosen = [name for name, env in clusters.items() if only in (None, env)]
        cluster.patch_status(rule, {"decisions": [{"clusterName": n, "clusterNamespace": n} for n in chosen]})
    for policy in cluster.list("Policy"):
        cluster.patch_status(policy, _compliance(policy["metadata"]["name"], sorted(clusters)))


def _compliance(policy: str, clusters: list[str]) -> Json:
    states = {name: "NonCompliant" if (policy, name) in _NON_COMPLIANT else "Compliant" for name in clusters}
    return {
        "compliant": max(states.values()),
        "status": [
            {"clustername": name, "clusternamespace": name, "compliant": states[name]} for name in clusters
        ],
    }
