"""Manifests, read as kubectl reads them. What YAML would drop in silence is an error."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from hubsync.model.documents import StrictLoader, explained
from hubsync.model.errors import UsageError
from hubsync.model.json import Json

# Room for thousands of objects, or for the largest bundles of CRDs.
MAX_BYTES = 32 << 20
# The deepest CRDs need about 40. The C parser recurses, so more must be refused before it composes.
_MAX_DEPTH = 100
# etcd takes 1.5 MiB for an object, which is 5 bytes for each. Aliases can make any number from a few lines.
_MAX_VALUES = 300_000
_TAG = "tag:yaml.org,2002:"
_SPACE = re.compile(r"\s*")


class Manifest(NamedTuple):
    source: str
    obj: Json


class _Loader(StrictLoader):
    """Plain scalars by the rules of Go's YAML: a date or 12:30 is text, 1e3 a number, and y true."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


for _name, _pattern in {
    "null": "~|null|Null|NULL|",
    "merge": "<<",
    "bool": "[yYnN]|yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF",
    "int": "[-+]?(0b[01][01_]*|0o?[0-7][0-7_]*|0x[0-9a-fA-F][0-9a-fA-F_]*|0|[1-9][0-9_]*)",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})\\Z"), None)
_Loader.bool_values = {**_Loader.bool_values, "y": True, "n": False}


def parse_manifests(data: bytes, source: str) -> list[Manifest]:
    """The objects in one file, with Lists opened."""
    if len(data) > MAX_BYTES:
        raise UsageError(f"{source}: a file may be at most {MAX_BYTES >> 20} MiB")
    try:
        text = data.decode(json.detect_encoding(data))
        documents = [document for document in _documents(text) if document is not None]
        return [
            Manifest(source, obj)
            for number, document in enumerate(documents, 1)
            for obj in _objects(document, f"document {number}")
        ]
    except UnicodeDecodeError as error:
        raise UsageError(f"{source}: byte {error.start}: {error.reason}: save it as UTF-8 text") from None
    except yaml.MarkedYAMLError as error:
        raise UsageError(f"{source}: {explained(error, text.encode())}") from None
    except yaml.reader.ReaderError as error:
        raise UsageError(f"{source}: byte {error.position}: {error.reason}") from None
    except RecursionError:
        raise UsageError(f"{source}: it may be nested at most {_MAX_DEPTH} levels deep") from None
    except ValueError as error:
        raise UsageError(f"{source}: {error}") from None


def _documents(text: str) -> list[Any]:
    if not text.lstrip().startswith("{"):
        return _yaml_stream(text)
    try:
        return list(_json_stream(text))
    except json.JSONDecodeError as error:
        with suppress(yaml.YAMLError):  # Its flow style starts the same way.
            return _yaml_stream(text)
        raise ValueError(f"line {error.lineno}: not valid JSON: {error.msg}") from None


def _yaml_stream(text: str) -> list[Any]:
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise RecursionError
    return list(yaml.load_all(text, _Loader))


def _json_stream(text: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(object_pairs_hook=_unique), 0
    while (gap := _SPACE.match(text, at)) and gap.end() < len(text):
        document, at = decoder.raw_decode(text, gap.end())
        yield document


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    found: Json = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"duplicate key {key!r}: merge the two")
        found[key] = value
    return found


def _objects(document: Any, where: str) -> Iterator[Json]:
    if not isinstance(document, dict):
        raise ValueError(f"{where} is not a Kubernetes object: it needs apiVersion, kind and metadata")
    kind = document.get("kind")
    if isinstance(kind, str) and kind.endswith("List") and "items" in document:
        if not isinstance(items := document["items"] or [], list):
            raise ValueError(f"{where}: items must be a list")
        # The API server leaves the type out of the items of a ConfigMapList.
        implied = {"apiVersion": document.get("apiVersion"), "kind": kind.removesuffix("List")}
        for number, item in enumerate(items, 1):
            typed = implied | item if isinstance(item, dict) and kind != "List" else item
            yield from _objects(typed, f"{where}, item {number}")
        return
    metadata = document["metadata"] if isinstance(document.get("metadata"), dict) else {}
    needed = {"apiVersion": document.get("apiVersion"), "kind": kind, "metadata.name": metadata.get("name")}
    if metadata.get("namespace") not in (None, ""):
        needed["metadata.namespace"] = metadata["namespace"]
    for field, value in needed.items():
        if value in (None, ""):
            raise ValueError(f"{where} has no {field}")
        if not isinstance(value, str):
            raise ValueError(f"{where}: {field} must be text: quote it")
    yield _as_json(document, where)


def _as_json(document: Json, where: str) -> Json:
    left = _MAX_VALUES

    def plain(node: Any, depth: int) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise ValueError(f"{where} has more than {_MAX_VALUES} values")
        if depth > _MAX_DEPTH:
            raise RecursionError
        if isinstance(node, dict):
            return {key_of(plain(key, depth)): plain(value, depth + 1) for key, value in node.items()}
        if isinstance(node, list):
            return [plain(item, depth + 1) for item in node]
        if isinstance(node, str):
            node.encode()  # Refuses half of a surrogate pair.
        elif isinstance(node, int | float) and not (abs(node) < 2**63 and math.isfinite(node)):
            raise ValueError(f"{where}: a number is out of range: quote it")
        elif not isinstance(node, int | float | None):
            raise ValueError(f"{where}: a {type(node).__name__} is not a JSON value: remove its tag")
        return node

    def key_of(key: Any) -> str:
        return key if isinstance(key, str) else json.dumps(key)

    result: Json = plain(document, 0)
    return result
