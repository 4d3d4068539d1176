"""What a leaf writes on its copies. They are its whole inventory, so a leaf needs no storage of its own."""

import re
from typing import NamedTuple, Self

from hubsync.model.json import Json
from hubsync.model.kinds import HOH

# The field manager of all our writes.
MANAGER = "hubsync"
# The label by which a leaf watches its copies. Children inherit it, so it proves nothing.
MANAGED = "hubsync.io/managed"
# Names the object that it stands on, which an inherited one does not: this is what makes a copy ours.
COPY = "hubsync.io/copy"
# On a child made from a template, the object that holds the template.
SOURCE = "hubsync.io/source"
# The row's tag, and the fingerprint of what was applied.
DIGEST = "hubsync.io/digest"
CURSOR = "hubsync.io/cursor"
ORIGIN = f"{HOH}/originOwnerReferenceUid"
# Set by a person, to edit one copy by hand.
PAUSE = "hubsync.io/pause"
# On a Namespace or CRD that we made and do not own now: taking it again is no takeover.
RECLAIMABLE = "hubsync.io/reclaimable"

# Anyone may edit an annotation, and one that Postgres cannot parse would fail the whole pull.
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CURSOR = re.compile(rf"([0-9]{{1,18}}) ([0-9]{{1,18}}) ({_UUID.pattern})")


class Cursor(NamedTuple):
    """A place in the feed. Revisions compare only within an era, which ends when a database cannot vouch for it."""

    era: int
    revision: int
    epoch: str

    @property
    def position(self) -> tuple[str, int]:
        return self.epoch, self.revision

    def __str__(self) -> str:
        return f"{self.era} {self.revision} {self.epoch}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = _CURSOR.fullmatch(text)
        return cls(int(found[1]), int(found[2]), found[3]) if found else None


def origin(annotations: Json) -> str | None:
    found = _UUID.fullmatch(annotations.get(ORIGIN, ""))
    return found[0] if found else None


def path(kind: str, namespace: str, name: str) -> str:
    return f"{kind}/{namespace}/{name}"


def own_path(obj: Json) -> str:
    return path(obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


def is_copy(obj: Json) -> bool:
    return (obj["metadata"].get("annotations") or {}).get(COPY) == own_path(obj)


def unmarking(uid: str, resource_version: str | None, reclaimable: bool = False) -> Json:
    """The merge patch that lets a copy go and leaves it standing."""
    annotations: Json = dict.fromkeys((COPY, SOURCE, DIGEST, CURSOR, ORIGIN))
    if reclaimable:
        annotations[RECLAIMABLE] = "true"
    metadata = {
        "uid": uid,
        "resourceVersion": resource_version,
        "labels": {MANAGED: None},
        "annotations": annotations,
    }
    return {"metadata": {key: value for key, value in metadata.items() if value}}
