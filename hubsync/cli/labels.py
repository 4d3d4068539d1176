"""Leaf names and labels as typed on a command line, held to Kubernetes' rules before anything connects."""

from typing import Annotated

import typer

from hubsync.model.errors import UsageError
from hubsync.model.selectors import (
    SelectorError,
    validate_dns_label,
    validate_label_key,
    validate_label_value,
)


def _leaf_name(name: str) -> str:
    try:
        return validate_dns_label(name)
    except SelectorError as error:
        raise UsageError(f"bad leaf name: {error}") from None


LeafName = Annotated[str, typer.Argument(metavar="NAME", callback=_leaf_name, help="A DNS label.")]


def read_labels(words: list[str], *, removals: bool) -> dict[str, str | None]:
    """KEY=VALUE, or with `removals` KEY-, which gives None. Commas separate too, as no label can hold one."""
    labels: dict[str, str | None] = {}
    for word in (part.strip() for each in words for part in each.split(",")):
        key, equals, text = word.partition("=")
        if not equals and not (removals and key.endswith("-")):
            raise UsageError(f"{word!r} is not KEY=VALUE" + (" or KEY-" if removals else ""))
        try:
            key = validate_label_key(key if equals else key[:-1])
            value = validate_label_value(text) if equals else None
        except SelectorError as error:
            raise UsageError(str(error)) from None
        if labels.setdefault(key, value) != value:
            raise UsageError(f"the label {key} is given twice, differently")
    return labels
