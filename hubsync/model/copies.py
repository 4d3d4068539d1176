"""A copy as it should be, and as it is. A faithful copy has the fingerprint of what was applied."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from hubsync.model import markers
from hubsync.model.children import child_of
from hubsync.model.cleaning import clean
from hubsync.model.digests import canonical, digest
from hubsync.model.errors import ObjectError
from hubsync.model.health import broken, unready
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.model.overrides import apply_overrides
from hubsync.model.pointers import without
from hubsync.model.targets import KEEP, LEAF_SELECTOR, LEAVES, flagged

# Placement names this tier's leaves: on a copy it would tell of other leaves, and mislead a lower tier.
_HUB_ONLY = (LEAVES, LEAF_SELECTOR)


def render(kind: Kind, payload: Json, patches: list[Json], leaf: str, labels: Mapping[str, str]) -> Json:
    """What a leaf applies, before its markers. Raises ObjectError."""
    obj = apply_overrides(payload, patches, leaf, labels)
    obj = child_of(kind, obj) if kind.child else obj
    metadata = obj["metadata"].copy()
    metadata.pop("creationTimestamp", None)
    if notes := {
        key: value for key, value in metadata.pop("annotations", {}).items() if key not in _HUB_ONLY
    }:
        metadata["annotations"] = notes
    return without(obj | {"metadata": metadata}, kind.ignore)


def fingerprint(kind: Kind, obj: Json) -> str:
    """The same for what was applied and for the live copy, unless something was changed or added."""
    content = clean(kind, obj)
    content.pop("apiVersion", None)  # The leaf may serve another version than the hub.
    content["metadata"].pop("creationTimestamp", None)
    try:
        return digest(canonical(without(content, kind.ignore) if kind.ignore else content)).hex()
    except ObjectError:
        return "unreadable"


def marked(desired: Json, api_version: str, notes: dict[str, str], **preconditions: str) -> Json:
    metadata = desired["metadata"]
    labels = {**metadata.get("labels", {}), markers.MANAGED: "true"}
    annotations = {**metadata.get("annotations", {}), markers.COPY: markers.own_path(desired), **notes}
    metadata = {**metadata, "labels": labels, "annotations": annotations, **preconditions}
    return {**desired, "apiVersion": api_version, "metadata": metadata}


def first_unmet(desired: Any, live: Any, pointer: str = "") -> str | None:
    """The first value that was applied and is not in the live object. What was added to it does not count."""
    if isinstance(desired, dict):
        inner = live if isinstance(live, dict) else {}
        unmet = (first_unmet(value, inner.get(key), f"{pointer}/{key}") for key, value in desired.items())
        return next(filter(None, unmet), None)
    if isinstance(desired, list):
        items = live if isinstance(live, list) else []
        for index, item in enumerate(desired):
            unmet_here = first_unmet(item, items[index] if index < len(items) else None, f"{pointer}/{index}")
            if unmet_here and all(first_unmet(item, other, "/") for other in items):
                return unmet_here
        return None
    # The API server leaves out empty values of built-in kinds.
    return None if desired == live or (not desired and live is None) else pointer


@dataclass(slots=True)
class Copy:
    """All that a leaf remembers of an object that it owns. Copies are equal unless they differ in what matters."""

    namespace: str
    name: str
    uid: str
    origin: str | None
    tag: str
    applied: str  # the fingerprint of what was applied
    fingerprint: str
    terminating: bool
    suspended: bool
    keep: bool
    # False where someone made it from a saved copy, markers and all.
    made_by_us: bool
    unready: str | None
    broken: bool
    resource_version: str = field(compare=False)

    @classmethod
    def of(cls, kind: Kind, obj: Json) -> Self:
        metadata = obj["metadata"]
        notes = metadata["annotations"]
        labelled = (metadata.get("labels") or {}).get(markers.MANAGED) == "true"
        tag, _, applied = notes.get(markers.DIGEST, "").partition(" ") if labelled else ("", "", "")
        why = unready(kind, obj)
        return cls(
            namespace=metadata.get("namespace", ""),
            name=metadata["name"],
            uid=metadata["uid"],
            origin=markers.origin(notes),
            tag=tag,
            applied=applied,
            fingerprint="" if kind.create_only else fingerprint(kind, obj),
            terminating="deletionTimestamp" in metadata,
            suspended=flagged(metadata, markers.PAUSE),
            keep=flagged(metadata, KEEP),
            made_by_us=any(
                entry.get("manager") == markers.MANAGER for entry in metadata.get("managedFields") or ()
            ),
            unready=why,
            broken=why is not None and broken(kind, obj),
            resource_version=metadata["resourceVersion"],
        )
