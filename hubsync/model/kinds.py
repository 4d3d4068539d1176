"""A kind is data: all that the hub and the leaves need to know of it, in a form that Postgres carries."""

from dataclasses import dataclass, field
from functools import cached_property

from hubsync.model.checks import Check
from hubsync.model.filters import Filter
from hubsync.model.pointers import tokens
from hubsync.model.records import Record

HOH = "hub-of-hubs.open-cluster-management.io"
# The original's last release put this one finalizer on every kind.
SHARED_FINALIZER = f"{HOH}/resource-cleanup"

# What no kind's payload keeps. A final * stands for any ending.
_TRACKING = (
    "kustomize.toolkit.fluxcd.io/*",
    "helm.toolkit.fluxcd.io/*",
    "velero.io/*",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
)
_LABELS = (*_TRACKING, "applyset.kubernetes.io/part-of", "hubsync.io/managed")
_ANNOTATIONS = (
    *_TRACKING,
    "argocd.argoproj.io/installation-id",
    "kubectl.kubernetes.io/last-applied-configuration",
    f"{HOH}/originOwnerReferenceUid",
    *(f"hubsync.io/{marker}" for marker in ("copy", "source", "digest", "cursor", "pause", "reclaimable")),
)

# Whole keys, and beginnings of keys.
Keys = tuple[frozenset[str], tuple[str, ...]]


def _keys(patterns: tuple[str, ...]) -> Keys:
    return frozenset(patterns), tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))


def api_version_of(group: str, version: str) -> str:
    return f"{group}/{version}" if group else version


@dataclass(frozen=True)
class Strip:
    """Values that a server assigns, and that must not travel."""

    paths: tuple[str, ...]
    when: Check | None = None
    unless: Check | None = None
    # Keep a value that a client wrote, which managedFields tells.
    unless_chosen: bool = False
    # Only list items whose `name` matches this glob.
    named: str | None = None

    def __post_init__(self) -> None:
        for pointer in self.paths:
            removable(pointer)


def removable(pointer: str) -> str:
    """The pointer, if an object is still itself without that field."""
    steps = tokens(pointer)
    if steps[0] in ("apiVersion", "kind") or (
        steps[0] == "metadata" and not (len(steps) == 3 and steps[1] in ("labels", "annotations"))
    ):
        raise ValueError(
            f"{pointer!r} cannot be left out: of an object's type and metadata only one label or annotation "
            "can, as in /metadata/labels/example.com~1team"
        )
    return pointer


@dataclass(frozen=True)
class Cleaning:
    """What a kind's payloads lose, beyond what all do."""

    labels: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    strips: tuple[Strip, ...] = ()

    @cached_property
    def label_keys(self) -> Keys:
        return _keys(_LABELS + self.labels)

    @cached_property
    def annotation_keys(self) -> Keys:
        return _keys(_ANNOTATIONS + self.annotations)


@dataclass(frozen=True)
class Health:
    """A kind's own rule: ready if all `ready` hold or any `done` does, broken if any `broken` does."""

    ready: tuple[Check, ...] = ()
    done: tuple[Check, ...] = ()
    broken: tuple[Check, ...] = ()


@dataclass(frozen=True)
class Child:
    """What a leaf makes from an object's template, in place of a copy."""

    group: str
    version: str
    name: str
    template: str = "/spec/template"
    parent_name_label: str | None = None
    parent_namespace_label: str | None = None
    plural: str | None = None

    @property
    def api_version(self) -> str:
        return api_version_of(self.group, self.version)


@dataclass(frozen=True)
class AccessRule:
    """An RBAC rule."""

    api_groups: tuple[str, ...]
    resources: tuple[str, ...]
    verbs: tuple[str, ...]


@dataclass(frozen=True)
class Kind(Record):
    group: str
    # Preferred: discovery picks another where this one is not served.
    version: str
    name: str
    plural: str | None = None
    # None: the discovered plural.
    table: str | None = None
    # The one that we add, if any, and all that we release.
    finalizer: str | None = None
    finalizers: frozenset[str] = frozenset()
    filter: Filter = field(default_factory=Filter)
    cleaning: Cleaning = Cleaning()
    # Pointers that stay in the payload, and that a leaf leaves to its own controllers.
    ignore: tuple[str, ...] = ()
    # Objects with this label are made by a controller from ours: never mirrored, nor watched on leaves.
    derived_label: str | None = None
    first: bool = False
    never_delete: bool = False
    # Governed by the NamespacePlacement of the object's own name.
    placed_by_name: bool = False
    child: Child | None = None
    create_only: bool = False
    target_annotation: str | None = None
    # The author's identity, which a webhook may rewrite.
    preserved_annotations: tuple[str, ...] = ()
    health: Health = Health()
    # Rights that a leaf needs to write this kind, beyond the usual verbs on the kind itself.
    leaf_rules: tuple[AccessRule, ...] = ()

    @property
    def api_version(self) -> str:
        return api_version_of(self.group, self.version)

    def __str__(self) -> str:
        return f"{self.name}.{self.group}" if self.group else self.name
