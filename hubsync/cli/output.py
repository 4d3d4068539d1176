"""What commands print. Results go to stdout and all else to stderr; users' text cannot steer a terminal."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import typer

from hubsync.model.errors import HubsyncError, UsageError

# Control characters, line separators, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Between columns, as in kubectl.
_GAP = "   "


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


def escape(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(line: str) -> None:
    print(escape(line))


def note(line: str) -> None:
    print(escape(line), file=sys.stderr)


def _scalar(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return value.hex() if isinstance(value, bytes) else str(value)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in sorted(value.items())]
    if isinstance(value, list | tuple):
        value = ",".join(map(_scalar, value))
    return "<none>" if value is None or value == "" else escape(_scalar(value))


def table(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> str:
    lines = [[column.upper().replace("_", "-") for column in columns]]
    lines += [[_cell(row[column]) for column in columns] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    return "\n".join(_GAP.join(map(str.ljust, line, widths)).rstrip() for line in lines)


def print_document(document: object, output: Format) -> None:
    """As JSON, or else as YAML. Both escape whatever is not printable ASCII."""
    text = json.dumps(document, indent=2, default=_scalar)
    if output is Format.JSON:
        print(text)
    else:
        import yaml  # here, to keep it out of every command's start

        print(yaml.safe_dump(json.loads(text), sort_keys=False), end="")


def print_rows(
    rows: Sequence[Mapping[str, Any]],
    output: Format,
    columns: Sequence[str] | None = None,
    *,
    empty: str = "Nothing found.",
) -> None:
    """A table shows `columns`, by default all. JSON and YAML always have every field."""
    if output is not Format.TABLE:
        print_document(rows, output)
    elif rows:
        print(table(rows, columns or list(rows[0])))
    else:
        note(empty)


def confirm(consequence: str, *, yes: bool) -> None:
    """Say what is about to happen, and return only if the user agrees."""
    if not yes and not sys.stdin.isatty():
        raise UsageError(f"{consequence}: pass --yes to go ahead, as there is no terminal to ask on")
    note(consequence)
    if not yes and not typer.confirm("Go ahead?", err=True):
        raise HubsyncError("not confirmed, so nothing was changed")
