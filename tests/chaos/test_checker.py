"""The checker on histories written out in full: each rule fires, and what asynchrony allows does not."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest

from tests.chaos.breaks import BREAKS, patched_package
from tests.chaos.checker import check_leaves, check_rows
from tests.chaos.history import Event, History, Key, Place, Seen, Setting, Version

KEY = Key("Widget", "team", "w")
ELSEWHERE = Place(("c",))
PROD = Place(label="env", value="prod")


class Story:
    """Each step takes the next tick. Versions are stamped 1, 2, 3 and so on."""

    def __init__(self):
        self.history, self.time, self.stamp, self.standing = History(), 0, 0, {}
        self.versions = self.history.versions[KEY]

    def tick(self):
        self.time += 1
        return self.time

    def write(self, **changes):
        self.stamp, at, last = self.stamp + 1, self.tick(), self.versions[-1]
        base = last if last.live else Version(at, f"uid-{at}", born=at)
        self.versions.append(replace(base, at=at, stamp=self.stamp, **changes))
        return self

    def delete(self, guarded=True):
        self.versions.append(replace(self.versions[-1], at=self.tick(), stamp=None, guarded=guarded))
        return self

    def direct(self, place):
        self.history.directives[KEY.namespace].append(Setting(self.tick(), place))
        return self

    def label(self, **labels):
        self.history.labels["a"].append(Setting(self.tick(), labels))
        return self

    def settle(self):
        self.history.settled.append(self.tick())
        return self

    def approve(self, revision=None):
        self.history.stored = {(each.uid, each.stamp): each.stamp or 0 for each in self.versions}
        self.history.approvals.setdefault(KEY.namespace, []).append(
            Setting(self.tick(), revision or self.stamp)
        )
        return self

    stage = approve

    def _event(self, leaf, seen, deleted=False):
        self.standing[leaf] = seen
        self.history.events[leaf].append(Event(self.tick(), KEY, seen, deleted))
        return self

    def copy(self, stamp, leaf="a"):
        keep = any(version.keep for version in self.versions if version.stamp == stamp)
        return self._event(leaf, Seen("copy", True, Version(0, stamp=stamp).content, keep))

    def gone(self, leaf="a"):
        return self._event(leaf, self.standing[leaf], deleted=True)

    def released(self):
        return self._event("a", self.standing["a"]._replace(owned=False))

    def foreign(self):
        return self._event("a", Seen("theirs", False, {})).by_hand()

    def by_hand(self):
        event = self.history.events["a"][-1]
        self.history.by_hand.add(event.seen.uid if event.deleted else event.at)
        return self

    def delayed_since(self, time):
        self.history.delays["a"].append((time, self.time))
        return self


def delivered(**changes):
    return Story().write(**changes).copy(1)


def staged():
    return delivered().copy(1, "b").copy(1, "c").settle().stage()


ALLOWED = {
    "skipping versions": delivered().write().write().copy(3),
    "lagging behind the hub": delivered().write().write().delete().copy(2).copy(3).gone(),
    "a deletion that arrives after the re-creation": delivered().delete().write().gone().copy(2),
    "a re-creation as an update in place": delivered().delete().write().copy(2),
    "repair after a hand deletion": delivered().gone().by_hand().copy(1),
    "withdrawal by annotation": delivered().write(place=ELSEWHERE).gone(),
    "withdrawal by directive": delivered().direct(ELSEWHERE).gone(),
    "withdrawal by label": Story().label(env="prod").write(place=PROD).copy(1).label(env="dev").gone(),
    "an edit that overtakes a directive": delivered().direct(ELSEWHERE).write().copy(2).gone(),
    "releasing a kept copy": delivered().write(keep=True).delete().released(),
    "a keep that the mirror slept through": delivered().write(keep=True).delete(guarded=False).gone(),
    "a create that a stall held back": delivered().write().copy(2).delete().gone().copy(1).delayed_since(1),
    "stages in order": staged().write().copy(2).approve().copy(2, "b").copy(2, "c"),
    "a staged deletion": staged().delete().gone().approve().gone("b").gone("c"),
    "a canary that has moved on": staged().write().approve().write().copy(3).copy(2, "b"),
}
FORBIDDEN = {
    "deleting a live object's copy": ("deleted-without-cause", delivered().gone()),
    "deleting before the hub did": ("deleted-without-cause", delivered().gone().delete()),
    "an old tombstone firing again": ("deleted-without-cause", delivered().delete().write().copy(2).gone()),
    "a cause from before convergence": (
        "deleted-without-cause",
        delivered().direct(ELSEWHERE).direct(Place()).settle().gone(),
    ),
    "deleting a kept copy": ("deleted-without-cause", delivered().write(keep=True).delete().gone()),
    "releasing what was not kept": ("released-without-cause", delivered().delete().released()),
    "an older version": ("went-back", delivered().write().copy(2).copy(1)),
    "a deleted object's return": ("went-back", delivered().delete().gone().copy(1)),
    "a late update": ("went-back", delivered().write().copy(2).copy(1).delayed_since(1)),
    "a create stale before the stall": ("went-back", delivered().delete().gone().copy(1).delayed_since(4)),
    "a leaf that the annotation leaves out": ("misplaced", delivered(place=ELSEWHERE)),
    "a new object ahead of its directive": ("misplaced", Story().direct(ELSEWHERE).write().copy(1)),
    "a new version by old labels": ("misplaced", Story().label(env="prod").label().write(place=PROD).copy(1)),
    "a return after withdrawal": ("misplaced", delivered().direct(ELSEWHERE).gone().copy(1)),
    "content that the hub never had": ("wrong-content", delivered().copy(7)),
    "taking over a foreign object": ("foreign-touched", Story().foreign().write().copy(1)),
    "deleting a foreign object": ("foreign-touched", Story().foreign().write().delete().gone()),
    "taking back a released copy": (
        "foreign-touched",
        delivered(keep=True).delete().released().write().copy(2),
    ),
    "passing the gate unapproved": ("ahead-of-stage", staged().write().copy(2).copy(2, "b")),
    "an approval of an older revision": ("ahead-of-stage", staged().approve().write().copy(2).copy(2, "b")),
    "an edit that gathered behind the approved one": (
        "ahead-of-stage",
        staged().write().write().copy(3).approve(2).copy(3, "b"),
    ),
    "overtaking the canary": ("ahead-of-stage", staged().write().approve().copy(2, "b")),
    "the last stage overtaking": ("ahead-of-stage", staged().write().copy(2).approve().copy(2, "c")),
    "a deletion ahead of the canary": ("ahead-of-stage", staged().delete().approve().gone("b")),
}


@pytest.mark.parametrize("case", ALLOWED)
def test_what_asynchrony_allows_is_no_finding(case):
    findings, judged = check_leaves(ALLOWED[case].history)
    assert findings == []
    assert judged.total() >= 2


@pytest.mark.parametrize("case", FORBIDDEN)
def test_a_wrong_write_breaks_its_rule(case):
    rule, story = FORBIDDEN[case]
    assert [finding.rule for finding in check_leaves(story.history)[0]] == [rule]


@pytest.mark.parametrize(
    ("rows", "rules"),
    [
        ([("uid-1", 1), ("uid-1", 2), ("uid-1", None), ("uid-4", 3)], []),
        ([("uid-1", 2), ("uid-1", 1)], ["row-went-back"]),
        ([("uid-1", None), ("uid-1", 2)], ["row-went-back"]),
        ([("uid-4", 3), ("uid-4", None)], ["row-deleted-without-cause"]),
        ([("uid-1", 3)], ["row-wrong-content"]),
    ],
)
def test_stored_versions_must_follow_the_hub_in_order(rows, rules):
    history = Story().write().write().delete().write().history
    rows = [(KEY, uid, stamp is None, Version(0, stamp=stamp).content) for uid, stamp in rows]
    assert [finding.rule for finding in check_rows(history, rows)] == rules


@pytest.mark.parametrize("name", [name for name, broken in BREAKS.items() if broken.patch])
def test_a_break_still_fits_the_product(name, tmp_path):
    path, old, _ = patch = BREAKS[name].patch
    text = (patched_package(tmp_path, patch) / "hubsync" / path).read_text()
    assert old not in text
    ast.parse(text)


def test_the_run_imports_nothing_of_the_product_but_the_sandbox():
    nodes = [
        node for file in Path(__file__).parent.glob("*.py") for node in ast.walk(ast.parse(file.read_text()))
    ]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {".".join(name.split(".")[:2]) for name in modules if name.startswith("hubsync")} == {
        "hubsync.sandbox"
    }
