"""Durations as people write them for Kubernetes, plus days. A unit is never guessed."""

import re

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_TERM = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)(ms|s|m|h|d)"
# Postgres must be able to add it to, and take it from, the present.
_MAX_DAYS = 36_500


def seconds(duration: object) -> float:
    text = str(duration).strip()
    if text != "0" and not re.fullmatch(f"(?:{_TERM})+", text):
        raise ValueError(f"{text[:40]!r} is not a duration: give a unit, as in 30s, 5m, 1h30m or 90d")
    total = float(sum(float(count) * _UNITS[unit] for count, unit in re.findall(_TERM, text)))
    if total > _MAX_DAYS * _UNITS["d"]:
        raise ValueError(f"a duration may be at most {_MAX_DAYS}d")
    return total
