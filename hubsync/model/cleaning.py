"""From a live object to its payload: what its author wrote, and nothing that belongs to one cluster.

Cleaning is idempotent and never mutates. The payload shares its nested values with the object.
"""

from fnmatch import fnmatchcase
from typing import Any

import orjson

from hubsync.model.json import Json
from hubsync.model.kinds import Keys, Kind, Strip
from hubsync.model.pointers import Path, without


def clean(kind: Kind, obj: Json) -> Json:
    """`obj` must still have its managedFields, which tell a chosen value from an assigned one."""
    rules, source = kind.cleaning, obj["metadata"]
    metadata = {"name": source.get("name")}
    if namespace := source.get("namespace"):
        metadata["namespace"] = namespace
    if created := source.get("creationTimestamp"):
        metadata["creationTimestamp"] = created
    if (labels := source.get("labels")) and (labels := _kept(labels, rules.label_keys)):
        metadata["labels"] = labels
    if (notes := source.get("annotations")) and (notes := _kept(notes, rules.annotation_keys)):
        metadata["annotations"] = notes
    payload = obj.copy()
    payload["metadata"] = metadata
    payload.pop("status", None)
    for strip in rules.strips:
        payload = _stripped(payload, strip, obj)
    return payload


def _kept(entries: dict[str, str], dropped: Keys) -> dict[str, str]:
    keys, prefixes = dropped
    return {key: value for key, value in entries.items() if key not in keys and not key.startswith(prefixes)}


def _stripped(payload: Json, strip: Strip, obj: Json) -> Json:
    if (strip.when and not strip.when.holds(obj)) or (strip.unless and strip.unless.holds(obj)):
        return payload

    def assigned(path: Path, value: Any) -> bool:
        if strip.named and not (isinstance(value, dict) and fnmatchcase(str(value.get("name")), strip.named)):
            return False
        return not (strip.unless_chosen and _chosen(payload, path, obj["metadata"].get("managedFields")))

    return without(payload, strip.paths, assigned)


def _chosen(payload: Json, path: Path, managers: list[Json] | None) -> bool:
    """The API server records a request's fields before it allocates values, so those have no manager.

    With no record at all, as in a payload, nothing shows that the value was assigned, so it stays.
    """
    return not managers or any(_owns(manager.get("fieldsV1"), payload, path) for manager in managers)


def _owns(owned: Json | None, node: Any, path: Path) -> bool:
    if owned is None or not path:
        return owned is not None
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        return _owns(owned.get(f"f:{step}"), node[step], rest)
    # A list item is recorded under its merge keys, as in k:{"port":80,"protocol":"TCP"}.
    return any(
        orjson.loads(key[2:]).items() <= node[step].items() and _owns(inner, node[step], rest)
        for key, inner in owned.items()
        if key.startswith("k:")
    )
