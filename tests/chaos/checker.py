"""Judges every write that hubsync made on a leaf, and every version that it stored. Pure.

A leaf acts on a view: a version of the object, a directive and its own labels. Each of the three may lag by any
amount, but none may come from the future, go backwards, or be older than the last convergence. So the checker keeps,
for each name on each leaf, the oldest views that explain all writes so far. A write that leaves none is a finding.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import product

from tests.chaos.history import GATED, LEAVES, Finding


def _before(states, time):
    """The index of the last state that began before a time."""
    return max(bisect_left(states, time, key=lambda state: state.at) - 1, 0)


def _as_new(view, other):
    return all(mine >= theirs for mine, theirs in zip(view, other, strict=True))


def _oldest(views):
    kept = []
    for view in sorted(views):
        if not any(_as_new(view, other) for other in kept):
            kept.append(view)
    return kept


class _Name:
    """One name on one leaf. A view is three indexes, into `versions`, `directives` and `labels`."""

    def __init__(self, history, leaf, key, counts):
        self.history, self.leaf, self.key, self.counts = history, leaf, key, counts
        self.versions = history.versions[key]
        self.directives = history.directives[key.namespace]
        self.labels = history.labels[leaf]
        self.frontiers = [(0, [(0, 0, 0)])]

    def judge(self, before, event):
        """The rule that a write breaks, if any."""
        seen = event.seen
        if before and not before.owned:
            return "foreign-touched"
        if event.deleted or not seen.owned:
            verb = "deleted" if event.deleted else "released"
            self.counts[verb] += 1
            if before is None or seen.content != before.content:
                return "wrong-content"
            views = [view for view in self._views(event.at) if self._may_remove(view, before, event)]
            if not (views := self._onward(views, event.at)):
                return f"{verb}-without-cause"
        else:
            self.counts["updated" if before else "created"] += 1
            same = [
                index
                for index, version in enumerate(self.versions)
                if version.live and (version.content, version.keep) == (seen.content, seen.keep)
            ]
            if not same or self.versions[same[0]].at >= event.at:
                return "wrong-content"
            fitting = [view for view in self._views(event.at) if view[0] == same[0] and self._placed(view)]
            if not (views := self._onward(fitting, event.at)):
                if before is None and self._late(fitting, event.at):
                    self.counts["created late"] += 1
                    return None
                reached = min(view[0] for view in self.frontiers[-1][1])
                return "went-back" if same[0] < max(reached, self._floor(event.at)[0]) else "misplaced"
        self.frontiers.append((event.at, _oldest(views)))
        if self.key.namespace in self.history.approvals:
            if not any(self._stage_allows(view[0], event.at) for view in views):
                return "ahead-of-stage"
            self.counts["staged"] += 1
        return None

    def _indexes(self, time):
        return tuple(_before(states, time) for states in (self.versions, self.directives, self.labels))

    def _floor(self, time):
        return self._indexes(max(at for at in self.history.settled if at < time))

    def _views(self, time):
        """All that the database can have shown since the last convergence."""
        spans = (
            range(low, high + 1) for low, high in zip(self._floor(time), self._indexes(time), strict=True)
        )
        for view in product(*spans):
            version, directive = self.versions[view[0]], self.directives[view[1]]
            # A new object is stored only after a fresh read of its directive.
            if version.live and view[1] < _before(self.directives, version.born):
                continue
            # Labels are written straight to the database, so they are there before any later change on the hub.
            if view[2] >= _before(self.labels, max(version.at, directive.at)):
                yield view

    def _onward(self, views, time):
        frontier = next(known for at, known in reversed(self.frontiers) if at <= time)
        return [view for view in views if any(_as_new(view, old) for old in frontier)]

    def _late(self, views, time):
        """A create has no version to name, so one that a fault held back may land after later writes."""
        delays = self.history.delays[self.leaf]
        return any(since < time <= until and self._onward(views, since) for since, until in delays)

    def _placed(self, view):
        version, labels = self.versions[view[0]], self.labels[view[2]].value
        places = (version.place, self.directives[view[1]].value)
        return version.live and all(place.allows(self.leaf, labels) for place in places)

    def _may_remove(self, view, copy, event):
        if self._placed(view):
            return False
        version = self.versions[view[0]]
        keeps = {version.keep}
        if not (version.live or version.guarded):
            # The mirror may have slept through the last edits, and then goes by the version that it had.
            keeps |= {each.keep for each in self.versions[self._floor(event.at)[0] : view[0]] if each.live}
        return any((keep or copy.keep) != event.deleted for keep in keeps)

    def _stage_allows(self, index, time):
        approvals = self.history.approvals[self.key.namespace]
        version = self.versions[index]
        if self.leaf not in GATED or version.at < approvals[0].at:
            return True
        revision = self.history.stored.get((version.uid, version.stamp), 0)
        approved = any(version.at < at < time and revision <= up_to for at, up_to in approvals)
        return approved and self._reached(LEAVES[LEAVES.index(self.leaf) - 1], index, time)

    def _reached(self, leaf, index, time):
        """Whether another leaf had shown this version, or a later one, before a time."""
        events = [each for each in self.history.events[leaf] if each.key == self.key and each.at < time]
        for version in self.versions[index : _before(self.versions, time) + 1]:
            if version.live:
                if any(each.seen.content == version.content for each in events):
                    return True
            else:
                since = events[_before(events, version.at + 1) :]
                if not since or events[0].at > version.at or any(each.deleted for each in since):
                    return True
        return False


def check_leaves(history):
    """The findings, and how many writes of each sort were judged."""
    findings, counts = [], Counter()
    for leaf in LEAVES:
        names, standing = {}, {}
        for event in history.events[leaf]:
            key, before = event.key, standing.get(event.key)
            standing[key] = None if event.deleted else event.seen
            if (event.seen.uid if event.deleted else event.at) in history.by_hand:
                continue
            if key not in names:
                names[key] = _Name(history, leaf, key, counts)
            if rule := names[key].judge(before, event):
                after = "deleted" if event.deleted else event.seen
                findings.append(Finding(rule, f"{key} on leaf {leaf} at {event.at}: {before}, then {after}"))
    return findings, counts


def check_rows(history, rows):
    """`rows` are (key, uid, deleted, content) of the history and spec tables, in revision order."""
    findings, newest, buried = [], defaultdict(int), set()
    for key, uid, deleted, content in rows:
        versions = [version for version in history.versions[key] if version.uid == uid]
        if deleted:
            buried.add(uid)
            if not versions or versions[-1].live:
                findings.append(Finding("row-deleted-without-cause", f"{key} {uid}"))
        elif not any(version.live and version.content == content for version in versions):
            findings.append(Finding("row-wrong-content", f"{key} {uid}: {content}"))
        elif uid in buried or int(content["stamp"]) < newest[key]:
            later = "its tombstone" if uid in buried else newest[key]
            findings.append(Finding("row-went-back", f"{key}: version {content['stamp']} after {later}"))
        else:
            newest[key] = int(content["stamp"])
    return findings
