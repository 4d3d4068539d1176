"""What a change comes to on each leaf, once it has passed every stage."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import yaml

from hubsync.model.copies import render
from hubsync.model.errors import ObjectError
from hubsync.model.json import Json
from hubsync.model.kinds import Kind

Leaves = frozenset[str]
_SECRET_FIELDS = ("data", "stringData")


class Override(NamedTuple):
    kind: str
    name: str | None
    leaves: Leaves
    patch: Json


class Rules(NamedTuple):
    """A NamespacePlacement, or the lack of one, with its selectors resolved."""

    placed: Leaves
    overrides: tuple[Override, ...] = ()
    # In order, each with the leaves that no earlier one has.
    stages: tuple[tuple[str, Leaves], ...] = ()

    def overrides_of(self, label: str, obj: Json) -> tuple[Override, ...]:
        kinds, names = (label, obj["kind"]), (None, obj["metadata"]["name"])
        return tuple(each for each in self.overrides if each.kind in kinds and each.name in names)


class Side(NamedTuple):
    """An object before or after the change."""

    payload: Json | None
    leaves: Leaves
    # Those that target it.
    overrides: tuple[Override, ...]

    def patches(self, leaf: str) -> list[Json]:
        return [each.patch for each in self.overrides if leaf in each.leaves]

    def copy_on(self, kind: Kind, leaf: str, labels: Mapping[str, str]) -> Json | str:
        """What the leaf would apply, were it placed there, or why it cannot."""
        try:
            return render(kind, self.payload, self.patches(leaf), leaf, labels) if self.payload else {}
        except ObjectError as error:
            return str(error)

    def spec_on(self, kind: Kind, leaf: str, labels: Mapping[str, str]) -> Json | None:
        """None if the leaf has no copy."""
        copy = self.copy_on(kind, leaf, labels) if leaf in self.leaves else None
        return copy.get("spec") or {} if isinstance(copy, dict) else None


@dataclass
class Effect:
    gained: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    lost: set[str] = field(default_factory=set)
    # Leaves that could not make their copy, each with the reason.
    problems: dict[str, str] = field(default_factory=dict)
    # The copy before and after, on each leaf where overrides change it in a way of their own.
    overridden: dict[str, tuple[Json, Json]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.gained or self.changed or self.lost)


def effect(kind: Kind, before: Side, after: Side, labels: Mapping[str, Mapping[str, str]]) -> Effect:
    found = Effect(set(after.leaves - before.leaves), lost=set(before.leaves - after.leaves))
    if after.payload is None:
        return found
    special = after.leaves & frozenset().union(*(each.leaves for each in before.overrides + after.overrides))
    # No override selects a leaf of no name, so this stands for all the others.
    plain = after.copy_on(kind, "", {})
    if isinstance(plain, str):
        found.problems = dict.fromkeys(after.leaves - special, plain)
    if before.copy_on(kind, "", {}) != plain:
        found.changed |= (before.leaves & after.leaves) - special
    for leaf in special:
        was, will = before.copy_on(kind, leaf, labels[leaf]), after.copy_on(kind, leaf, labels[leaf])
        if leaf in before.leaves and was != will:
            found.changed.add(leaf)
        if isinstance(will, str):
            found.problems[leaf] = will
            continue
        base = was if leaf in before.leaves and isinstance(was, dict) else plain
        news = before.patches(leaf) != after.patches(leaf) or leaf not in before.leaves
        if news and isinstance(base, dict) and base != will:
            found.overridden[leaf] = base, will
    return found


def differences(before: Json | None, after: Json, names: tuple[str, str]) -> list[str]:
    """A unified diff of the two as YAML. A Secret's values are never shown."""
    old, new = before or {}, after
    if (after.get("apiVersion"), after.get("kind")) == ("v1", "Secret"):
        old, new = _masked(old, new, "before"), _masked(new, old, "after")
    texts = [
        yaml.dump(obj, Dumper=_Dumper, allow_unicode=True, width=1 << 20).split("\n")[:-1] if obj else []
        for obj in (old, new)
    ]
    return list(difflib.unified_diff(texts[0], texts[1], *names, lineterm=""))


def _masked(secret: Json, other: Json, side: str) -> Json:
    return secret | {
        part: {
            key: "***" if (other.get(part) or {}).get(key, value) == value else f"*** ({side})"
            for key, value in secret[part].items()
        }
        for part in _SECRET_FIELDS
        if isinstance(secret.get(part), dict)
    }


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


# A file in a ConfigMap is compared line by line.
_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)
