"""kubectl's field selectors, on any path. As there, values compare as text, and a missing field is empty."""

import re
from typing import NamedTuple

from hubsync.model.selectors import MAX_TERMS, SelectorError

_KEY = r"(?:\\.|[^\\.,=!<>\[\]\s])+"
_INDEX = r"\[[0-9]{1,9}\]"
_TERM = re.compile(
    rf"\s*\.?(?P<path>{_KEY}(?:\.{_KEY}|{_INDEX})*)\s*(?P<sign>!=|==?)(?P<value>(?:\\.|[^\\,])*)(?:,|\Z)"
)
_STEP = re.compile(rf"({_KEY})|\[([0-9]+)\]")


class Field(NamedTuple):
    path: tuple[str, ...]
    equal: bool
    value: str


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def parse_fields(text: str) -> tuple[Field, ...]:
    fields: list[Field] = []
    at, text = 0, text.strip()
    while at < len(text):
        found = _TERM.match(text, at)
        if found is None:
            raise SelectorError(
                f"{text[at : at + 60]!r} is not a field selector: use path=value or path!=value, "
                "as in spec.clusterReplicas=1"
            )
        if len(fields) == MAX_TERMS:
            raise SelectorError(f"a field selector may have at most {MAX_TERMS} terms")
        path = tuple(index or _unescaped(key) for key, index in _STEP.findall(found["path"]))
        fields.append(Field(path, found["sign"] != "!=", _unescaped(found["value"].strip())))
        at = found.end()
    return tuple(fields)
