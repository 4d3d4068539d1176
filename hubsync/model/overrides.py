"""Per-leaf values: JSON merge patches (RFC 7386) that can change an object's content, never what it is."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from hubsync.model.errors import ObjectError
from hubsync.model.json import Json

_PLACEHOLDER = re.compile(r"\$\{leaf\.(?:name|labels\.([^{}]+))\}")
_MAPS = ("labels", "annotations")


def apply_overrides(payload: Json, patches: list[Json], leaf: str, labels: Mapping[str, str]) -> Json:
    """The payload with each patch merged in turn. Placeholders are filled in patches only, and once."""

    def value_of(placeholder: re.Match[str]) -> str:
        key = placeholder[1]
        if key is not None and key not in labels:
            raise ObjectError(
                f'an override needs the label {key!r}, which leaf {leaf} lacks: see "hubsync leaf label"'
            )
        return leaf if key is None else labels[key]

    if not patches:
        return payload
    result = payload
    for patch in patches:
        result = _merged(result, _filled(patch, value_of))
    before, after = _fixed(payload), _fixed(result)
    if changed := sorted(key for key in before | after if before.get(key) != after.get(key)):
        raise ObjectError(f"an override may not change {changed[0]}: remove it from the patch")
    return result


def _filled(node: Any, value_of: Callable[[re.Match[str]], str]) -> Any:
    if isinstance(node, str):
        return _PLACEHOLDER.sub(value_of, node)
    if isinstance(node, list):
        return [_filled(item, value_of) for item in node]
    if isinstance(node, dict):
        return {_filled(key, value_of): _filled(value, value_of) for key, value in node.items()}
    return node


def _merged(target: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value)
    return merged


def _fixed(obj: Json) -> Json:
    """All that a patch must leave as it is, by the name that an error gives it."""
    metadata = obj.get("metadata")
    if not isinstance(metadata, dict):
        raise ObjectError("an override may not replace metadata: patch its labels or annotations")
    fixed = {key: obj.get(key) for key in ("apiVersion", "kind", "status")}
    for field, value in metadata.items():
        if field not in _MAPS:
            fixed[f"metadata.{field}"] = value
        elif isinstance(value, dict) and all(isinstance(text, str) for text in value.values()):
            fixed |= {key: text for key, text in value.items() if key.startswith("hubsync.io/")}
        else:
            raise ObjectError(f"an override must leave metadata.{field} a mapping of text: quote its values")
    return fixed
