"""Tests on an object, written as data: the conditions of cleaning rules and health rules."""

from dataclasses import dataclass
from typing import Any

from hubsync.model.json import Json
from hubsync.model.pointers import find, lookup, tokens


def conditions(obj: Json) -> list[Json]:
    """`status.conditions`, whatever shape a custom resource has given its status."""
    return [item for _, item in find(obj, "/status/conditions/*") if isinstance(item, dict)]


def _number(value: Any) -> float:
    # Kubernetes leaves a count of zero out.
    return value if isinstance(value, int | float) else 0


@dataclass(frozen=True)
class Check:
    """Either the value at `path` (is there, is `one_of`, is `at_least` another), or a status `condition`."""

    path: str | None = None
    one_of: tuple[str | bool | int, ...] = ()
    at_least: str | None = None
    condition: str | None = None
    status: str = "True"
    reason: str | None = None
    message: str = ""

    def __post_init__(self) -> None:
        if (self.path is None) == (self.condition is None):
            raise ValueError("give either path or condition")
        if self.condition is not None and (self.one_of or self.at_least):
            raise ValueError("oneOf and atLeast go with path; a condition takes status and reason")
        for pointer in (self.path, self.at_least):
            if pointer is not None:
                tokens(pointer)

    def holds(self, obj: Json) -> bool:
        """Through a `*`, it must hold for every item, and so holds where there is none."""
        if self.path is None:
            return any(
                item.get("type") == self.condition
                and item.get("status") == self.status
                and self.reason in (None, item.get("reason"))
                for item in conditions(obj)
            )
        items, star, rest = self.path.rpartition("/*/")
        if not star:
            return self._accepts(lookup(obj, self.path), obj)
        return all(self._accepts(lookup(item, f"/{rest}"), obj) for _, item in find(obj, f"{items}/*"))

    def _accepts(self, value: Any, obj: Json) -> bool:
        if self.at_least:
            return _number(value) >= _number(lookup(obj, self.at_least))
        return value in self.one_of if self.one_of else value is not None

    def __str__(self) -> str:
        if self.path is None:
            return f"{self.condition} is {self.status}" + (f" ({self.reason})" if self.reason else "")
        if self.at_least:
            return f"{self.path} is at least {self.at_least}"
        return f"{self.path} is {' or '.join(map(str, self.one_of)) or 'set'}"
