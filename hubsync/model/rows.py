"""Hub objects as the rows that hubsync.hub_write takes."""

import orjson

from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.model.targets import KEEP, flagged, target_of


def _identity(kind: Kind, label: str, uid: str, namespace: str, name: str) -> Json:
    directive = name if kind.placed_by_name else namespace
    return {"kind": label, "id": uid, "namespace": namespace, "name": name, "directive": directive}


def live_row(kind: Kind, label: str, uid: str, payload: Json, data: bytes, digest: bytes, new: bool) -> Json:
    """`data` is the payload's canonical form. Raises ObjectError for an invalid placement."""
    metadata = payload["metadata"]
    target = target_of(kind, payload)
    row = _identity(kind, label, uid, metadata.get("namespace", ""), metadata["name"])
    row.update(
        payload=orjson.Fragment(data),
        digest=digest.hex(),
        size=len(data),
        keep=flagged(metadata, KEEP),
        new=new,
    )
    if target.leaves is not None:
        row["leaves"] = target.leaves
    if target.selector is not None:
        row["selector"] = target.selector.jsonpath()
    return row


def gone_row(
    kind: Kind,
    label: str,
    uid: str,
    name: tuple[str, str],
    hold: str | None,
    last_seen: Json | None,
    seen: bool,
) -> Json:
    """A tombstone, or a hold. `last_seen` is the object's final metadata, and `seen` says that it was deleted."""
    keep = None if last_seen is None else flagged(last_seen, KEEP)
    return {**_identity(kind, label, uid, *name), "hold": hold, "keep": keep, "seen": seen}
