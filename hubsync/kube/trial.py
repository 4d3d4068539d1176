"""What applying a manifest would leave on a cluster. Every write here is a dry run."""

import orjson

from hubsync.kube.client import Kube
from hubsync.kube.discovery import Resource
from hubsync.model.json import Json

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# A manifest saved from a cluster has these, and they would be taken as preconditions, or refused.
_ASSIGNED = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")


async def try_apply(
    kube: Kube, resource: Resource, manifest: Json, live: Json | None, manager: str | None
) -> Json:
    """Tried the way that `live` was last applied, since that decides which fields a manifest removes."""
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in _ASSIGNED}
    obj = {key: value for key, value in manifest.items() if key != "status"} | {"metadata": metadata}
    known = live["metadata"] if live else {}
    appliers = {
        entry["manager"]
        for entry in known.get("managedFields") or ()
        if entry.get("operation") == "Apply" and not entry.get("subresource")
    }
    if not manager and not appliers and (last := _last_applied(known)):
        patch = _removing(last, obj)
        patch["metadata"] = {key: value for key, value in patch["metadata"].items() if key not in _ASSIGNED}
        return await kube.merge_patch(
            resource, metadata.get("namespace", ""), metadata["name"], patch, dry_run=True
        )
    manager = manager or (appliers.pop() if len(appliers) == 1 else "kubectl")
    return await kube.apply(resource, obj, dry_run=True, manager=manager)


def _last_applied(metadata: Json) -> Json | None:
    try:
        last = orjson.loads((metadata.get("annotations") or {}).get(_LAST_APPLIED, "null"))
    except orjson.JSONDecodeError:
        return None
    return last if isinstance(last, dict) else None


def _removing(last: Json, new: Json) -> Json:
    """`new` as a merge patch that also removes what only `last` had, and leaves what others added to a mapping."""
    patch: Json = dict.fromkeys(last.keys() - new.keys()) | new
    for key, had in last.items():
        if isinstance(had, dict) and (isinstance(patch[key], dict) or key in ("labels", "annotations")):
            patch[key] = _removing(had, patch[key] if isinstance(patch[key], dict) else {})
    return patch
