"""Which of one leaf's clusters its PlacementRule controller selects. What upstream leaves to chance is not guessed."""

import re
from collections.abc import Iterable, Set
from decimal import Decimal
from typing import NamedTuple

from hubsync.model.checks import conditions
from hubsync.model.json import Json
from hubsync.model.pointers import lookup
from hubsync.model.selectors import Selector

_SCHEDULERS = ("", "default", "mcm")
_QUANTITY = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?)([numkMGTPE]|[KMGTPE]i)?")
_SCALES = {unit: Decimal(1000) ** (n - 3) for n, unit in enumerate(["n", "u", "m", "", *"kMGTPE"])} | {
    f"{unit}i": Decimal(1024) ** n for n, unit in enumerate("KMGTPE", 1)
}


class Choice(NamedTuple):
    """All of `certain`, and any `some` of `among`."""

    certain: frozenset[str] = frozenset()
    some: int = 0
    among: frozenset[str] = frozenset()


def scheduled(spec: Json) -> bool:
    """Whether the stock controller takes the rule. Of another scheduler nothing is known."""
    return (spec.get("schedulerName") or "") in _SCHEDULERS


def select(spec: Json, clusters: Iterable[Json], earlier: Set[str] = frozenset()) -> Choice:
    """`earlier` are the rule's present decisions. Raises SelectorError."""
    selector = Selector.from_label_selector(spec.get("clusterSelector") or {})
    named = {entry.get("name") for entry in spec.get("clusters") or ()}
    eligible = {}
    for cluster in clusters:
        metadata = cluster["metadata"]
        labels = metadata.get("labels") or {}
        matches = labels.get("name") in named - {None} if named else selector.matches(labels)
        if matches and not metadata.get("deletionTimestamp") and _meets(spec, cluster):
            eligible[metadata["name"]] = cluster
    wanted = spec.get("clusterReplicas")
    if wanted is None or wanted >= len(eligible):
        return Choice(frozenset(eligible))

    hint = spec.get("resourceHint") or {}
    ranks: dict[Decimal, set[str]] = {}
    for name, cluster in eligible.items():
        if hint.get("type") in ("cpu", "memory"):
            amount = _quantity(lookup(cluster, f"/status/allocatable/{hint['type']}"))
            rank = amount if hint.get("order") == "asc" else -amount
        else:
            rank = Decimal(name not in earlier)
        ranks.setdefault(rank, set()).add(name)
    certain: set[str] = set()
    for _, equals in sorted(ranks.items()):
        room = wanted - len(certain)
        if room <= 0:
            break
        if len(equals) > room:
            return Choice(frozenset(certain), room, frozenset(equals))
        certain |= equals
    return Choice(frozenset(certain))


def _meets(spec: Json, cluster: Json) -> bool:
    """A cluster that lacks a condition passes."""
    return not any(
        has.get("type") == asked.get("type") and has.get("status") != asked.get("status")
        for asked in spec.get("clusterConditions") or ()
        for has in conditions(cluster)
    )


def _quantity(value: object) -> Decimal:
    found = _QUANTITY.fullmatch(str(value))
    return Decimal(found[1]) * _SCALES[found[2] or ""] if found else Decimal(0)
