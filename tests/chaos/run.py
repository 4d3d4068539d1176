"""One seed: a fresh database, then rounds of faults, each healed, compared and judged."""

import pprint
import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import psycopg

from tests.chaos.breaks import patched_package
from tests.chaos.checker import check_leaves, check_rows
from tests.chaos.compare import differences
from tests.chaos.faults import Faults
from tests.chaos.history import LEAVES, Finding, History, Key, content_of, seen_of
from tests.chaos.rig import HUBS, KINDS, Rig
from tests.chaos.watch import Watch
from tests.chaos.workload import Workload

# Convergence is checked this often, so that later edits do not paper over a lost one.
_ROUND_FAULTS = 30
# Denser faults would keep the services from working at all, and then there is nothing to judge.
_ACTIONS_PER_FAULT = 8
_PAUSE_SECONDS = 0.03
_POLL_SECONDS = 0.3


@dataclass
class Result:
    findings: list = field(default_factory=list)
    faults: Counter = field(default_factory=Counter)
    actions: Counter = field(default_factory=Counter)
    judged: Counter = field(default_factory=Counter)

    def add(self, other):
        self.findings += other.findings
        self.faults += other.faults
        self.actions += other.actions
        self.judged += other.judged


def run_seed(servers, seed, faults, *, patience=180, brief=False, broken=None, evidence=None):
    """`brief` leaves out long faults and restarts of API servers. `evidence` is a folder for a failed seed's logs."""
    package = broken and broken.patch and patched_package(servers.box.folder("broken"), broken.patch)
    with Rig(servers, package) as rig:
        if broken and broken.sql:
            rig.sql(broken.sql)
        run = _Run(rig, seed, patience, brief)
        result = run.play(faults)
        if result.findings and evidence:
            run.save(evidence / f"seed-{seed}")
        rig.wipe()
    return result


class _Run:
    def __init__(self, rig, seed, patience, brief):
        self.rig, self.patience = rig, patience
        self.history = History()
        self.random = random.Random(f"{seed} episodes")
        self.faults = Faults(rig, self.history, random.Random(f"{seed} faults"), brief)
        self.workload = Workload(rig, self.history, random.Random(f"{seed} actions"), self.faults.is_up)
        self.watches = [
            (leaf, Watch(cluster, kind, rig.now(), rig.prefix))
            for leaf, cluster in rig.servers.leaves.items()
            for kind in KINDS
        ]
        for _, watch in self.watches:
            rig.callback(watch.close)

    def play(self, faults):
        self.workload.populate()
        for service in self.rig.services.values():
            service.start()
        findings = self._settle()
        if not findings:
            self.workload.stage()
            findings = self._settle()
        while self.faults.total < faults and not findings:
            goal = min(self.faults.total + _ROUND_FAULTS, faults)
            self._depose()
            while self.faults.total < goal - len(HUBS):
                self.faults.strike()
                self._act(_ACTIONS_PER_FAULT)
            self._blackout()
            findings = self._settle()
        findings += self._drain()
        rows = self._read_rows()
        on_leaves, judged = check_leaves(self.history)
        judged.update(
            {
                "stored versions": len(rows),
                "convergences": len(self.history.settled) - 1,
                "watches resumed": sum(watch.resumed for _, watch in self.watches),
            }
        )
        findings += on_leaves + check_rows(self.history, rows) + self._crashes()
        return Result(findings, self.faults.counts, self.workload.counts, judged)

    def _act(self, count):
        for _ in range(count):
            self.workload.act()
            time.sleep(_PAUSE_SECONDS)

    # Two episodes that chance alone would seldom make.

    def _depose(self):
        """The leader sleeps through edits and the end of its lease, and wakes after its successor has stored them."""
        thaw = self.faults.hold("service", self.rig.leader(), "freeze")
        key = Key("Widget", self.workload.open, "mark")
        for _ in range(3):
            self.workload.edit(key)
        stored = "SELECT 1 FROM spec.objects WHERE name = 'mark' AND payload #>> '{spec,stamp}' = %s"
        deadline = time.monotonic() + 30
        # As if the database's clock had jumped, which saves 15 s. The sleeper may hold the row's lock.
        with suppress(psycopg.errors.LockNotAvailable):
            self.rig.sql("UPDATE hubsync.lease SET expires_at = now()")
        while time.monotonic() < deadline:
            if self.rig.sql(stored, str(self.workload.current(key).stamp)):
                self.faults.counts["of which deposed leaders"] += 1
                break
            time.sleep(_POLL_SECONDS)
        thaw()
        self._act(2 * _ACTIONS_PER_FAULT)

    def _blackout(self):
        """Objects without finalizers go while no hub process can store it. At times so many that it is held."""
        while not all(self.faults.is_up(name) for name in ("hub", *(f"{hub}>postgres" for hub in HUBS))):
            self._act(1)
            time.sleep(_POLL_SECONDS)
        ends = [self.faults.hold("link", f"{hub}>postgres", "drop") for hub in HUBS]
        keys = [key for key in self.workload.keys if key.kind == "ConfigMap"]
        for _ in range(self.random.choice([2, 4, len(keys)])):
            if key := self.workload.pick(True, keys):
                self.workload.delete(key)
        for end in ends:
            end()

    def _settle(self):
        """Heal and converge, first with the holds in force and then with them confirmed."""
        self.faults.wait()
        self.workload.mark()
        while not (found := self._converge()):
            if not self.rig.sql("SELECT 1 FROM fleet.holds"):
                self.history.settled.append(self.rig.now())
                break
            self.workload.confirm()
        return found

    def _converge(self):
        deadline, agreed = time.monotonic() + self.patience, None
        while True:
            head = self.rig.sql("SELECT revision FROM hubsync.feed")
            found = differences(self.rig, self.history, self.workload)
            if not found and head == agreed:
                return []
            if found and (time.monotonic() > deadline or self._crashes()):
                return found
            agreed = None if found else head
            self.workload.approve()
            time.sleep(_POLL_SECONDS)

    def _drain(self):
        """Collect the watches. Each must replay to what a list shows, or it has missed something."""
        findings, deadline = [], time.monotonic() + self.patience
        for leaf, watch in self.watches:
            while not watch.gap:
                listed = self.rig.objects(watch.cluster).items()
                last = {event.key: event for event in list(watch.events)}
                replayed = {key: event.seen for key, event in last.items() if not event.deleted}
                if replayed == {key: seen_of(key.kind, obj) for key, obj in listed if key.kind == watch.kind}:
                    break
                if time.monotonic() > deadline:
                    watch.gap = "its events do not add up to a list"
                time.sleep(_POLL_SECONDS)
            if watch.gap:
                findings.append(Finding("watch-gap", f"{watch.kind} on leaf {leaf}: {watch.gap}"))
            self.history.events[leaf] += watch.events
        for leaf in LEAVES:
            self.history.events[leaf].sort(key=lambda event: event.at)
        return findings

    def _read_rows(self):
        columns = "kind, namespace, name, id::text, deleted, payload, revision"
        rows = self.rig.sql(
            f"SELECT {columns} FROM history.objects UNION ALL SELECT {columns} FROM spec.objects ORDER BY revision"
        )
        for *_, uid, deleted, payload, revision in rows:
            self.history.stored.setdefault(
                (uid, None if deleted else int(content_of(payload)["stamp"])), revision
            )
        return [(Key(*row[:3]), row[3], row[4], content_of(row[5] or {})) for row in rows]

    def _crashes(self):
        return [
            Finding("crash", f"{name}: {service.log[-1500:]}")
            for name, service in self.rig.services.items()
            if not service.running or "Traceback (most recent call last)" in service.log
        ]

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, service in self.rig.services.items():
            (folder / f"{name}.log").write_text(service.log)
        record = {"faults": sorted(self.faults.log), **vars(self.history)}
        (folder / "history.txt").write_text(pprint.pformat(record, width=250))
        (folder / "database.dump").write_bytes(self.rig.servers.postgres.dump(self.rig.url).read_bytes())
