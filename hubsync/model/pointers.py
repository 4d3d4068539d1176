"""JSON pointers (RFC 6901), in which `*` stands for every item of a list. No input is ever mutated."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from hubsync.model.json import Json

Path = tuple[str | int, ...]

# The API server drops these when they are empty, so an empty one would never equal the live object's.
_DROPPED_WHEN_EMPTY = ("labels", "annotations")


@lru_cache(maxsize=1024)
def tokens(pointer: str) -> tuple[str, ...]:
    """The pointer's steps, or a ValueError that says what is wrong with it."""
    if not pointer.startswith("/"):
        raise ValueError(f"{pointer!r} is not a JSON pointer: start it with '/', as in /spec/replicas")
    if re.search("~(?![01])", pointer):
        raise ValueError(f"{pointer!r} is not a JSON pointer: within a key, write '~' as ~0 and '/' as ~1")
    steps = pointer[1:].split("/")
    if "" in steps:
        raise ValueError(f"{pointer!r} has an empty step: remove the extra '/'")
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in steps)


def _walk(node: Any, steps: tuple[str, ...], path: Path) -> Iterator[tuple[Path, Any]]:
    if not steps:
        yield path, node
    elif isinstance(node, dict):
        if steps[0] in node:
            yield from _walk(node[steps[0]], steps[1:], (*path, steps[0]))
    elif isinstance(node, list):
        for index, item in enumerate(node):
            if steps[0] in ("*", str(index)):
                yield from _walk(item, steps[1:], (*path, index))


def find(obj: Any, pointer: str) -> Iterator[tuple[Path, Any]]:
    """Each value that the pointer reaches, with its path."""
    return _walk(obj, tokens(pointer), ())


def lookup(obj: Any, pointer: str) -> Any:
    """The (first) value at the pointer, or None."""
    return next((value for _, value in find(obj, pointer)), None)


def _cut(node: Any, path: Path) -> Any:
    step, copy = path[0], node.copy()
    if len(path) > 1:
        copy[step] = _cut(node[step], path[1:])
        if copy[step] or not (step in _DROPPED_WHEN_EMPTY or isinstance(copy[step], list)):
            return copy
    del copy[step]
    return copy


def without(obj: Json, pointers: Iterable[str], only: Callable[[Path, Any], bool] | None = None) -> Json:
    """`obj` less what the pointers reach, or the part of that which `only` accepts.

    Lists, labels and annotations that this empties go too. The result shares all else with `obj`.
    """
    paths = {
        path for pointer in pointers for path, value in find(obj, pointer) if not only or only(path, value)
    }
    # Last first, so that no removal moves an index, or takes a parent, that another path goes through.
    for path in sorted(paths, reverse=True):
        if not any(path[:length] in paths for length in range(1, len(path))):
            obj = _cut(obj, path)
    return obj
