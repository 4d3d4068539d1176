"""The fleet's answer about a hub object, in the shape that upstream's own controller would give it.

A kind's roll-up is data. Every status is sorted and bounded, so it is small and stable at any fleet size.
"""

from collections.abc import Callable
from dataclasses import dataclass

from hubsync.model.json import Json
from hubsync.model.markers import MANAGER

# Clusters in one status: some ten kilobytes. The whole answer is in SQL.
MOST_CLUSTERS = 100
# Upstream says "unknown" by leaving the key out.
_UPSTREAM = {"compliant": "Compliant", "non_compliant": "NonCompliant", "pending": "Pending"}


@dataclass(frozen=True)
class Rollup:
    group: str
    name: str
    # What the store is asked for: "compliance", "decisions" or "selected".
    question: str
    # The keys of the status that are ours.
    keys: tuple[str, ...]
    # From the store's answer to values for those keys, in order. An empty one is left out.
    shape: Callable[[Json], tuple[object, ...]]

    def status(self, answer: Json | None) -> Json:
        """A merge patch of the status. With no answer, it takes ours away."""
        if answer is None:
            return dict.fromkeys(self.keys)
        return {
            key: None if value == [] else value
            for key, value in zip(self.keys, self.shape(answer), strict=True)
        }


def _compliance(answer: Json) -> tuple[object, ...]:
    clusters = [
        {"clustername": cluster, "clusternamespace": leaf}
        | ({"compliant": _UPSTREAM[state]} if state in _UPSTREAM else {})
        for leaf, cluster, state in answer["clusters"]
    ]
    return _UPSTREAM.get(answer["compliance"]), clusters


def _decisions(answer: Json) -> tuple[object, ...]:
    return ([{"clusterName": cluster, "clusterNamespace": leaf} for leaf, cluster in answer["clusters"]],)


ROLLUPS = (
    Rollup("policy.open-cluster-management.io", "Policy", "compliance", ("compliant", "status"), _compliance),
    Rollup("apps.open-cluster-management.io", "PlacementRule", "decisions", ("decisions",), _decisions),
    Rollup(
        "cluster.open-cluster-management.io",
        "Placement",
        "selected",
        ("numberOfSelectedClusters",),
        lambda answer: (answer["selected"],),
    ),
)


def holds(obj: Json, status: Json) -> bool:
    return part(obj, status) == status


def part(obj: Json, status: Json) -> Json:
    """The object's values for the keys of `status`. Without a schema, its status may be anything."""
    present = obj.get("status")
    return {key: present.get(key) if isinstance(present, dict) else None for key in status}


def other_writer(obj: Json) -> str | None:
    """Who else has written the object's status. Controllers replace it whole, so any part of it counts."""
    for entry in obj["metadata"].get("managedFields") or ():
        owned = (entry.get("fieldsV1") or {}).get("f:status") or {}
        if entry.get("manager") != MANAGER and entry.get("subresource") == "status" and owned.keys() - {"."}:
            return str(entry.get("manager"))
    return None
