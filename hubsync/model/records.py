"""Frozen dataclasses to JSON and back. Unknown keys are ignored: a leaf may be older than its hub."""

from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Self, get_args, get_origin, get_type_hints

from hubsync.model.json import Json
from hubsync.model.selectors import Selector

_hints = cache(get_type_hints)


def _dump(value: Any) -> Any:
    if isinstance(value, Selector):
        return str(value)
    if is_dataclass(value):
        return {field.name: _dump(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, tuple | frozenset):
        return [_dump(item) for item in (sorted(value) if isinstance(value, frozenset) else value)]
    return value


def _load(hint: Any, data: Any) -> Any:
    origin = get_origin(hint)
    if data is None:
        return None
    if origin is UnionType:
        return _load(get_args(hint)[0], data)
    if origin in (tuple, frozenset):
        return origin(_load(get_args(hint)[0], item) for item in data)
    if hint is Selector:
        return Selector.parse(data)
    if isinstance(hint, type) and is_dataclass(hint):
        return hint(**{key: _load(inner, data[key]) for key, inner in _hints(hint).items() if key in data})
    return data


class Record:
    """Equal records give equal JSON, so stored ones can be compared."""

    def to_json(self) -> Json:
        data: Json = _dump(self)
        return data

    @classmethod
    def from_json(cls, data: Json) -> Self:
        record: Self = _load(cls, data)
        return record
