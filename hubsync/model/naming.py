"""Kinds as people type them: by kind, plural or short name, in any case, with or without the group."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubsync.model.errors import UsageError


@dataclass(frozen=True)
class KnownKind:
    label: str  # its value in the `kind` columns
    group: str
    name: str
    plural: str
    aliases: tuple[str, ...] = ()
    # None where no cluster has said.
    namespaced: bool | None = None
    reported: bool = False

    def __str__(self) -> str:
        return f"{self.plural}.{self.group or 'core'}"

    def answers_to(self, typed: str) -> bool:
        word, _, group = typed.strip().lower().partition(".")
        # As in kubectl, the start of a group will do.
        in_group = not group or f"{self.group or 'core'}.".startswith(f"{group}.")
        return in_group and word in (self.name.lower(), self.plural, *self.aliases)


def plural_of(kind: str) -> str:
    """Kubernetes' own guess, for a kind whose plural no cluster has told us."""
    word = kind.lower()
    if word.endswith("endpoints"):
        return word
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return f"{word[:-1]}ies"
    return f"{word}es" if word.endswith(("s", "x", "ch", "sh")) else f"{word}s"


def find_kind(known: Sequence[KnownKind], typed: str) -> KnownKind:
    """Where one kind is both mirrored and reported, the one that comes first in `known`."""
    found = [kind for kind in known if kind.answers_to(typed)]
    if not found:
        choices = ", ".join(sorted({kind.plural for kind in known})) or "none, until a hub service has run"
        raise UsageError(f"there is no kind {typed[:80]!r} here: the kinds are {choices}")
    if len({(kind.group, kind.name) for kind in found}) > 1:
        raise UsageError(f"{typed!r} could be {' or '.join(sorted(set(map(str, found))))}: say which")
    return found[0]
