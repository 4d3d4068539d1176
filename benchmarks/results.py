"""Rows of the table. Every sample is kept, and a verdict is always worked out from the medians."""

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Literal, Self

from hubsync.sandbox import Sandbox


class WrongResult(Exception):
    """A contender did not do the work, so its time means nothing."""


def check(holds: object, claim: str) -> None:
    if not holds:
        raise WrongResult(f"it is not true that {claim}")


@dataclass
class Row:
    """`within` and `faster` bound the ratio to the peer. `most` bounds our own figure."""

    title: str
    unit: str
    against: str = ""
    rule: Literal["within", "faster", "most"] | None = None
    bound: float = 0
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)

    @property
    def ratio(self) -> float | None:
        """Ours over theirs: less is better."""
        return median(self.ours) / median(self.theirs) if self.theirs else None

    @property
    def allowed(self) -> float | None:
        """The largest figure of ours that meets the target."""
        match self.rule:
            case "within":
                return median(self.theirs) * self.bound
            case "faster":
                return median(self.theirs) / self.bound
            case "most":
                return self.bound
        return None

    @property
    def met(self) -> bool | None:
        return None if self.allowed is None else median(self.ours) <= self.allowed


# One run of a path: its title, the contender, and the CPU seconds that each sort of process took.
Profile = tuple[str, str, dict[str, float]]


@dataclass
class Results:
    group: str
    scale: float
    machine: str
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    error: str = ""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.group}.json").write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = json.loads(path.read_bytes())
        return cls(**saved | {"rows": [Row(**row) for row in saved["rows"]]})


@dataclass
class Bench:
    """What a group is given."""

    box: Sandbox
    results: Results
    runs: int
    kopf: bool

    def scaled(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.results.scale))

    def add(
        self,
        title: str,
        unit: str,
        ours: float,
        theirs: float | None = None,
        against: str = "floor",
        **target: float,
    ) -> None:
        """One run's sample of a row. The target, if any, is one of `within=`, `faster=` and `most=`."""
        row = next((row for row in self.results.rows if row.title == title), None)
        if row is None:
            [(rule, bound)] = target.items() or [(None, 0)]
            row = Row(title, unit, "" if theirs is None else against, rule, bound)
            self.results.rows.append(row)
        row.ours.append(ours)
        if theirs is not None:
            row.theirs.append(theirs)
        beside = "" if theirs is None else f", {against} {theirs:.4g}"
        print(f"  {title}: {ours:.4g} {unit}{beside}", file=sys.stderr)

    def profile(self, workload: str, profiles: Iterable[Profile]) -> None:
        self.results.profiles += [(f"{workload}: {path}", who, spent) for path, who, spent in profiles]

    def note(self, text: str) -> None:
        self.results.notes.append(text)
