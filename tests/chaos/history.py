"""What was done to a fleet, and what its leaves' watches showed.

Every time is a revision of the one etcd under all four clusters, so it compares with any resourceVersion.
An action's `at` is read just before it is taken: only a later write can follow from it.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

LEAVES = ("a", "b", "c")
# Stages take the leaves in the order above, and the second waits for an approval.
GATED = LEAVES[1:]


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self):
        return "/".join(self)


class Finding(NamedTuple):
    rule: str
    detail: str


@dataclass(frozen=True)
class Place:
    """Named leaves, and a label that must or must not have a value. The default is everywhere."""

    leaves: tuple | None = None
    label: str | None = None
    value: str | None = None
    negated: bool = False

    def allows(self, leaf, labels):
        named = self.leaves is None or leaf in self.leaves
        return named and (self.label is None or (labels.get(self.label) == self.value) != self.negated)


@dataclass(frozen=True)
class Version:
    """One state of a name on the hub. Without a stamp, nothing has the name."""

    at: int
    uid: str = ""
    stamp: int | None = None
    born: int = 0
    place: Place = Place()
    keep: bool = False
    # On a deletion: a finalizer held the object, so the mirror cannot have missed its last state.
    guarded: bool = False

    @property
    def live(self):
        return self.stamp is not None

    @property
    def content(self):
        return {"stamp": str(self.stamp), "text": f"version {self.stamp}"}


class Setting(NamedTuple):
    """A directive's Place, a leaf's labels, or an approved revision."""

    at: int
    value: object


class Seen(NamedTuple):
    """An object on a leaf. It is `owned` if it bears the mark of a copy."""

    uid: str
    owned: bool
    content: dict
    keep: bool = False


class Event(NamedTuple):
    at: int
    key: Key
    seen: Seen
    deleted: bool = False


@dataclass
class History:
    versions: dict = field(default_factory=lambda: defaultdict(lambda: [Version(0)]))
    directives: dict = field(default_factory=lambda: defaultdict(lambda: [Setting(0, Place())]))
    labels: dict = field(default_factory=lambda: defaultdict(lambda: [Setting(0, {})]))
    events: dict = field(default_factory=lambda: defaultdict(list))
    # The run's own writes on leaves by revision, and its deletions by UID.
    by_hand: set = field(default_factory=set)
    # Times at which the fleet had converged.
    settled: list = field(default_factory=lambda: [0])
    # For each leaf, (from, until) of each fault that could hold a request back on its way to the API server.
    delays: dict = field(default_factory=lambda: defaultdict(list))
    # Each staged namespace, with the feed revision of each approval. The first is only when its rollout was set.
    approvals: dict = field(default_factory=dict)
    # The feed revision at which each (uid, stamp) was stored. A tombstone has no stamp.
    stored: dict = field(default_factory=dict)


def content_of(obj):
    return obj.get("data") or obj.get("spec") or {}


def key_of(kind, obj):
    return Key(kind, obj["metadata"]["namespace"], obj["metadata"]["name"])


def seen_of(kind, obj):
    notes = obj["metadata"].get("annotations", {})
    owned = notes.get("hubsync.io/copy") == str(key_of(kind, obj))
    return Seen(obj["metadata"]["uid"], owned, content_of(obj), "hubsync.io/keep" in notes)
