"""Templates, and the words and numbers in them. Everything is escaped, and nothing here marks a value as safe."""

import math
from collections import Counter
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from hubsync.model.json import Json
from hubsync.store.reading import Found
from hubsync.ui import states
from hubsync.ui.address import Address

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
# Percent of a bar, so that one failure in a million still shows.
_THINNEST = 2.0


class _Environment(Environment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Jinja tries a row's attributes before its keys, which costs an exception for every cell."""
        if type(obj) is dict and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


def _ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in _UNITS if seconds >= size), "just now")


def _share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * part // whole / 10:g}%"


def _segments(counts: dict[str, int]) -> list[tuple[str, str, str]]:
    """Each state's tone, start and width in a bar."""
    total = sum(counts.values())
    widths = {state: max(_THINNEST, 100 * count / total) for state, count in counts.items() if count}
    scale, start, segments = 100 / (sum(widths.values()) or 1), 0.0, []
    for state, width in widths.items():
        segments.append((states.tone(state), f"{start:.2f}%", f"{width * scale:.2f}%"))
        start += width * scale
    return segments


def _conditions(leaves: list[Found]) -> dict[str, int]:
    counts = Counter(map(states.condition, leaves))
    return {condition: counts[condition] for condition in states.CONDITIONS}


def _heat(cell: Found) -> int:
    """From 1 to 3, by the share of clusters that do not comply, and 0 if there is none."""
    return math.ceil(3 * int(cell["non_compliant"]) / (int(cell["clusters"]) or 1))


def _object_link(row: Found) -> str:
    kind, namespace, name = (quote(row[key] or "", safe="") for key in ("kind", "namespace", "name"))
    return f"/object?kind={kind}&namespace={namespace}&name={name}"


def _yaml_lines(payload: Json) -> list[str]:
    return yaml.dump(payload, Dumper=yaml.CSafeDumper, allow_unicode=True).splitlines()


_templates = _Environment(
    loader=PackageLoader("hubsync.ui"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(SIGNS=states.SIGNS)
_templates.filters.update(
    ago=_ago,
    condition=states.condition,
    conditions=_conditions,
    heat=_heat,
    number="{:,}".format,
    object_link=_object_link,
    problem_tone=states.problem_tone,
    segments=_segments,
    share=_share,
    tone=states.tone,
    words=lambda state: state.replace("non_", "non-").replace("_", " "),
    yaml_lines=_yaml_lines,
)


def render(page: str, address: Address, found: Found) -> str:
    return _templates.get_template(f"{page}.html").render(found, at=address)
