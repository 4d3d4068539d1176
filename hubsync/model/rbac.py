"""The Kubernetes rights that each service needs, and no others. `doctor` and the Helm charts both go by this."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from hubsync.model.assembly import guessed_plural
from hubsync.model.directives import GROUP, PLURAL
from hubsync.model.kinds import Child, Kind
from hubsync.model.reports import ReportedKind
from hubsync.model.rollups import ROLLUPS


class Right(NamedTuple):
    """An empty namespace or name means all."""

    namespace: str
    group: str
    resource: str
    name: str
    verb: str


class Rule(NamedTuple):
    group: str
    resource: str
    verbs: tuple[str, ...]
    name: str = ""
    # "events": where the watched objects' Events go. "state": where a leaf keeps its record.
    where: Literal["cluster", "events", "state"] = "cluster"


_CRDS = ("apiextensions.k8s.io", "customresourcedefinitions")
_IDENTITY = Rule("", "namespaces", ("get",), "kube-system")

# What a service needs whatever its kinds.
FIXED = {
    "hub": (
        _IDENTITY,
        Rule(GROUP, PLURAL, ("list", "watch")),
        Rule(GROUP, f"{PLURAL}/status", ("patch",)),
        Rule(*_CRDS, ("get",), f"{PLURAL}.{GROUP}"),
        Rule("", "events", ("create",), where="events"),
    ),
    "leaf": (
        _IDENTITY,
        Rule("", "namespaces", ("create",)),
        # An apply that creates is checked by name, which a POST cannot be.
        Rule("", "configmaps", ("get", "create", "patch"), "hubsync-leaf", "state"),
    ),
}

VERBS = {
    # Patch stays under `finalizer: false`, to release what an earlier config or the original left.
    "mirrored": ("get", "list", "watch", "patch"),
    "rolledUp": ("patch",),
    "released": ("get", "list", "patch"),
    "copied": ("get", "list", "watch", "create", "patch", "delete"),
    "neverDeleted": ("get", "list", "watch", "create", "patch"),
    "reported": ("list", "watch"),
}

# The kinds whose status on the top hub shows the fleet's answer.
ROLLED_UP = frozenset(f"{rollup.name}.{rollup.group}" for rollup in ROLLUPS)

# Of the catalogue's kinds. No Role can grant these, so WATCH_NAMESPACE does not narrow their rights.
CLUSTER_SCOPED = frozenset(
    {
        *("Namespace", "Node", "PersistentVolume", "CustomResourceDefinition.apiextensions.k8s.io"),
        *("ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io"),
        "PriorityClass.scheduling.k8s.io",
        "ManagedCluster.cluster.open-cluster-management.io",
        "ManagedClusterSet.cluster.open-cluster-management.io",
    }
)


class Target(NamedTuple):
    """How RBAC names a kind, and whether a Role can grant it."""

    plural: str
    namespaced: bool


# By (group, kind), as a cluster serves them. A kind that is not here goes by the config.
Served = dict[tuple[str, str], Target]


def hub_rights(kinds: Sequence[Kind], watched: Sequence[str], served: Served) -> set[Right]:
    rights = set(_fixed("hub", {"events": (*watched, "default") if watched else ("",)}))
    for kind in kinds:
        plural, namespaced = _target(kind, served)
        scopes = watched if watched and namespaced else ("",)
        rights.update(_spread(Rule(kind.group, plural, VERBS["mirrored"]), scopes))
        if str(kind) in ROLLED_UP:
            rights.update(_spread(Rule(kind.group, f"{plural}/status", VERBS["rolledUp"]), scopes))
        if "." in kind.group:  # It may be a custom kind, whose CRD is read before its tombstones are written.
            rights.update(_spread(Rule(*_CRDS, ("get",), f"{plural}.{kind.group}")))
    return rights


def leaf_rights(
    kinds: Sequence[Kind], reports: Sequence[ReportedKind], state_namespace: str, served: Served
) -> set[Right]:
    rights = set(_fixed("leaf", {"state": (state_namespace,)}))
    for kind in kinds:
        made = kind.child or kind
        verbs = VERBS["neverDeleted" if kind.never_delete else "copied"]
        rights.update(_spread(Rule(made.group, _target(made, served).plural, verbs)))
        for extra in kind.leaf_rules:
            for group in extra.api_groups:
                for resource in extra.resources:
                    rights.update(_spread(Rule(group, resource, extra.verbs)))
    for report in reports:
        rights.update(_spread(Rule(report.group, _target(report, served).plural, VERBS["reported"])))
    return rights


def _target(kind: Kind | Child | ReportedKind, served: Served) -> Target:
    namespaced = f"{kind.name}.{kind.group}".rstrip(".") not in CLUSTER_SCOPED
    return served.get((kind.group, kind.name)) or Target(kind.plural or guessed_plural(kind.name), namespaced)


def _fixed(role: str, places: dict[str, Sequence[str]]) -> Iterator[Right]:
    for rule in FIXED[role]:
        yield from _spread(rule, places.get(rule.where, ("",)))


def _spread(rule: Rule, namespaces: Iterable[str] = ("",)) -> Iterator[Right]:
    return (Right(at, rule.group, rule.resource, rule.name, verb) for at in namespaces for verb in rule.verbs)
