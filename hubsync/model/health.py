"""Whether a live copy is ready. A status about an older generation is neither ready nor broken."""

from hubsync.model.checks import conditions
from hubsync.model.json import Json
from hubsync.model.kinds import Kind

_READINESS = ("Ready", "Available")
# A controller's message can be any length, and this one is reported for each copy.
_MAX_MESSAGE = 300


def unready(kind: Kind, obj: Json) -> str | None:
    """Why the copy is not ready, or None if it is."""
    if obj["metadata"].get("deletionTimestamp"):
        return "it is being deleted"
    if _stale(obj.get("status"), obj):
        return "its controller has not seen the latest generation"
    for check in kind.health.broken:
        if check.holds(obj):
            return check.message or str(check)
    if any(check.holds(obj) for check in kind.health.done):
        return None
    for condition in conditions(obj):
        if condition.get("type") not in _READINESS:
            continue
        if _stale(condition, obj):
            return f"{condition['type']} is about an older generation"
        if condition.get("status") == "False":
            cause = condition.get("message") or condition.get("reason")
            return f"{condition['type']} is False{f': {cause}' if cause else ''}"[:_MAX_MESSAGE]
    for check in kind.health.ready:
        if not check.holds(obj):
            return check.message or f"waiting until {check}"
    return None


def broken(kind: Kind, obj: Json) -> bool:
    """Whether the copy has failed for certain, so that waiting will not help."""
    return not _stale(obj.get("status"), obj) and any(check.holds(obj) for check in kind.health.broken)


def _stale(status: object, obj: Json) -> bool:
    observed = status.get("observedGeneration") if isinstance(status, dict) else None
    return isinstance(observed, int) and observed < obj["metadata"].get("generation", 0)
