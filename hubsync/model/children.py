"""The child that a leaf makes from an object's template. The same parent always gives the same child."""

import re

from hubsync.model.digests import digest
from hubsync.model.errors import ObjectError
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.model.pointers import lookup
from hubsync.model.selectors import (
    SelectorError,
    validate_dns_label,
    validate_dns_subdomain,
    validate_label_key,
    validate_label_value,
)

# A Service's name is the strictest, so a derived name that suits one suits any kind.
_ANY_KINDS_NAME = re.compile(r"[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?")
# The type is the kind's to say, and status is the leaf's.
_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")


def child_of(kind: Kind, payload: Json) -> Json:
    child, parent = kind.child, payload["metadata"]
    if child is None:
        raise ValueError(f"{kind} has no child")
    template = lookup(payload, child.template)
    try:
        if not isinstance(template, dict):
            raise SelectorError("it is missing, or not a mapping")
        content = {key: value for key, value in template.items() if key not in _NOT_CONTENT}
        if not content or not isinstance(content.get("spec", {}), dict):
            raise SelectorError("its spec is missing, or not a mapping")
        if template.get("kind", child.name) != child.name:
            raise SelectorError(f"its kind must be {child.name}")
        metadata = _metadata(template.get("metadata") or {}, parent)
    except SelectorError as error:
        raise ObjectError(f"the template at {child.template} is malformed: {error}") from None
    lineage = {
        child.parent_name_label: parent["name"],
        child.parent_namespace_label: parent.get("namespace"),
    }
    if labels := {key: _label_value(value) for key, value in lineage.items() if key and value}:
        metadata["labels"] = metadata.get("labels", {}) | labels
    return {"apiVersion": child.api_version, "kind": child.name, "metadata": metadata, **content}


def _metadata(given: object, parent: Json) -> Json:
    if not isinstance(given, dict):
        raise SelectorError("its metadata is not a mapping")
    name = given.get("name") or _derived_name(parent["name"])
    namespace = given.get("namespace") or parent.get("namespace", "")
    if not isinstance(name, str) or not isinstance(namespace, str):
        raise SelectorError("its name and namespace must be text")
    metadata: Json = {"name": validate_dns_subdomain(name)}
    if namespace:
        metadata["namespace"] = validate_dns_label(namespace)
    for field in ("labels", "annotations"):
        if entries := given.get(field):
            if not isinstance(entries, dict) or not all(isinstance(text, str) for text in entries.values()):
                raise SelectorError(f"its {field} must be a mapping of text")
            metadata[field] = entries
    for key, value in metadata.get("labels", {}).items():
        validate_label_key(key)
        validate_label_value(value)
    return metadata


def _derived_name(name: str) -> str:
    return name if _ANY_KINDS_NAME.fullmatch(name) else _shortened(name)


def _label_value(name: str) -> str:
    try:
        return validate_label_value(name)
    except SelectorError:
        return _shortened(name)


def _shortened(name: str) -> str:
    """At most 63 characters, with a hash of the whole name so that two parents never share a child."""
    stem = re.sub("[^a-z0-9]+", "-", name.lower()).lstrip("-0123456789")[:52].rstrip("-")
    return f"{stem or 'child'}-{digest(name.encode()).hex()[:10]}"
