"""What a leaf is told, and how each copy stands against it. Deciding is here; acting is the leaf's."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from hubsync.model.copies import Copy
from hubsync.model.json import Json
from hubsync.model.kinds import Kind


class Wanted(NamedTuple):
    """A row that is placed on this leaf."""

    id: str
    tag: str | None = None  # None while the row is held
    size: int = 0
    staged: bool = False


class Verdict(StrEnum):
    PRESENT = "present"
    HELD = "held"
    DELETED = "deleted"
    WITHDRAWN = "withdrawn"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Answer:
    """The database's word on one name. It serves one attempt: whatever tries again must ask again."""

    verdict: Verdict
    # The id on the copy that it was asked about. A removal holds for no other.
    about: str | None = None
    wanted: Wanted | None = None
    payload: Json | None = None
    patches: list[Json] | None = None
    # That copy's object was seen to be deleted, and was not to be kept.
    seen: bool = False
    keep: bool = False
    wait: float = 0.0
    # By the monotonic clock.
    pulled_at: float = 0.0


class State(StrEnum):
    """How a copy falls short of simply being there. These are the values in hubsync.exceptions."""

    PENDING = "pending"
    FAILED = "failed"
    CONFLICT = "conflict"
    DELETING = "deleting"
    PAUSED = "paused"
    SUSPENDED = "suspended"
    ORPHAN = "orphan"
    NOT_READY = "not_ready"
    BROKEN = "broken"
    UNKNOWN = "unknown"


class Standing(NamedTuple):
    """With no state, all is well."""

    state: State | None = None
    message: str = ""


WELL = Standing()


class Verified(NamedTuple):
    """A copy that differs from its markers, and that applying would not change: defaults, or a webhook's work."""

    tag: str
    fingerprint: str


def standing(
    kind: Kind, wanted: Wanted | None, copy: Copy | None, verified: Verified | None
) -> Standing | None:
    """None if the database must be asked, because there may be something to do."""
    if copy is None:
        return WELL if wanted is None or wanted.tag is None else None
    if copy.terminating:
        return Standing(State.DELETING, "the copy waits for its finalizers")
    if copy.suspended:
        return Standing(State.SUSPENDED, "the copy is annotated hubsync.io/pause: remove that to resume")
    if wanted is None:
        return None
    if wanted.tag is None:
        return WELL
    if copy.origin != wanted.id or not copy.tag or not (copy.made_by_us or kind.create_only):
        return None
    if not kind.create_only and (wanted.tag, copy.fingerprint) not in ((copy.tag, copy.applied), verified):
        return None
    if wanted.staged and copy.unready:
        return Standing(State.BROKEN if copy.broken else State.NOT_READY, copy.unready)
    return WELL
