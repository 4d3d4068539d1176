"""How states look. Each tone has a sign as well as a colour, and a state that is not known here never looks well."""

from hubsync.store.reading import Found

# Revisions. A connected leaf that is working is never this far behind for long.
FAR_BEHIND = 100

SIGNS = {
    "good": "✓",
    "busy": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
    "late": "»",
    "held": "‖",
    "warn": "!",
    "bad": "\N{MULTIPLICATION SIGN}",
    "unsure": "?",
    "idle": "·",
}
_STATES = {
    "good": "up_to_date synced applied available compliant complete done healthy",
    "busy": "behind pending deleting syncing progressing soaking starting applying",
    "late": "far_behind",
    "held": "paused held suspended frozen awaiting_approval undone",
    "warn": "has_problems conflict not_ready",
    "bad": "disconnected down failed unavailable non_compliant halted rolled_back hub_down broken",
    "idle": "never_seen waiting not_placed no_clusters deleted",
}
_TONES = {state: tone for tone, states in _STATES.items() for state in states.split()}
# Worst first.
CONDITIONS = (
    "disconnected",
    "has_problems",
    "paused",
    "unknown",
    "far_behind",
    "behind",
    "never_seen",
    "up_to_date",
)


def tone(state: str) -> str:
    return _TONES.get(state, "unsure")


def problem_tone(cause: str) -> str:
    """A cause such as "waiting" or "deleting" must not look as calm as the state of that name."""
    found = tone(cause.replace("-", "_"))
    return found if found in ("bad", "held") else "warn"


def condition(leaf: Found) -> str:
    """A row of fleet.leaves, in one of CONDITIONS."""
    if leaf["state"] != "connected":
        return str(leaf["state"])
    if leaf["paused"]:
        return "paused"
    if leaf["problems"]:
        return "has_problems"
    if leaf["lag"] is None:
        return "unknown"
    return "far_behind" if leaf["lag"] >= FAR_BEHIND else "behind" if leaf["lag"] else "up_to_date"
