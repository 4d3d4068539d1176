"""Changing finalizers without clobbering anyone else's."""

from collections.abc import Sequence, Set

from hubsync.kube.client import Kube
from hubsync.kube.discovery import Resource
from hubsync.kube.errors import ApiError
from hubsync.model.json import Json

# Each further try needs yet another writer to have changed the list meanwhile.
_TRIES = 5


def replacing(uid: str, have: Sequence[str], wanted: Sequence[str]) -> list[Json]:
    """A JSON patch that fails if the list or the object is another. Unlike a resourceVersion, status cannot fail it."""
    return [
        {"op": "test", "path": "/metadata/uid", "value": uid},
        {"op": "test", "path": "/metadata/finalizers", "value": have or None},
        {"op": "add", "path": "/metadata/finalizers", "value": wanted},
    ]


async def release(kube: Kube, resource: Resource, obj: Json, finalizers: Set[str]) -> bool:
    """Take these finalizers off that very object. Returns whether it had any."""
    metadata = obj["metadata"]
    uid, namespace, name = metadata["uid"], metadata.get("namespace", ""), metadata["name"]
    for tries_left in reversed(range(_TRIES)):
        have = metadata.get("finalizers") or []
        if finalizers.isdisjoint(have):
            break
        try:
            operations = replacing(uid, have, [other for other in have if other not in finalizers])
            await kube.json_patch(resource, namespace, name, operations, want_body=False)
            return True
        except ApiError as error:
            if error.status not in (404, 409, 422) or not tries_left:
                raise
        fresh = await kube.get(resource, namespace, name, metadata_only=True)
        if fresh is None or fresh["metadata"]["uid"] != uid:
            break
        metadata = fresh["metadata"]
    return False
