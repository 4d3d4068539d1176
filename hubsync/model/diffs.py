"""The difference between two versions of an object, as a unified diff of their YAML."""

import difflib

import yaml

from hubsync.model.json import Json

# Long values stay on one line, so that a small change does not wrap a whole paragraph anew.
_WIDTH = 1 << 30


def _lines(payload: Json | None) -> list[str]:
    if payload is None:
        return []
    return yaml.safe_dump(payload, width=_WIDTH, allow_unicode=True).splitlines()


def diff(before: Json | None, after: Json | None) -> list[str]:
    """Hunks only, without file names. None stands for no object."""
    return list(difflib.unified_diff(_lines(before), _lines(after), lineterm=""))[2:]
