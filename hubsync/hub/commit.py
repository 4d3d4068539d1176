"""Group commit: whatever gathered during one transaction goes in the next, so a lone edit waits for no timer.

Changes to one name are committed in order, one in each transaction. Watches of different resources are not
ordered, so a batch first reads what it depends on: directives for new objects, and the CRD for tombstones.
"""

import asyncio
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import orjson

from hubsync.hub.directives import Directives
from hubsync.hub.problems import Problems
from hubsync.kube.errors import KubeError
from hubsync.model.json import Json
from hubsync.runtime import metrics
from hubsync.runtime.waiting import wait
from hubsync.store.errors import BadData
from hubsync.store.feed import Key
from hubsync.store.mirror import Term

# A transaction this large takes some 30 ms, which is what an edit may wait behind a cold start.
_BATCH_ROWS = 2000
_BATCH_BYTES = 8 << 20
# Versions of one object that may wait for history. More are merged, so memory is bounded by the objects.
_MOST_VERSIONS = 8
# How soon changes are tried again when what they depend on could not be read.
_PARKED_SECONDS = 1.0


class Origin(Protocol):
    async def crd_intact(self) -> bool:
        """Whether the kind's CRD is the one that was listed, and is not being removed."""


@dataclass(slots=True)
class Change:
    """A row for hubsync.hub_write."""

    row: Json
    size: int = 0
    # On a tombstone, whom to ask whether it only follows from the removal of a CRD.
    origin: Origin | None = None
    seen_at: float = field(default_factory=time.monotonic)

    @property
    def live(self) -> bool:
        return "payload" in self.row


class Committer:
    def __init__(self, term: Term, directives: Directives, problems: Problems) -> None:
        # Called when all that was put under a key is committed.
        self.on_committed: Callable[[Key], None] = lambda key: None
        self._term = term
        self._directives = directives
        self._problems = problems
        # A change stays at the head of its list until it is committed.
        self._waiting: dict[Key, list[Change]] = {}
        self._parked: dict[Key, list[Change]] = {}
        self._bytes = 0
        self._wake = asyncio.Event()
        self._progress = asyncio.Condition()
        metrics.queue_depth.labels(queue="commit").set_function(
            lambda: len(self._waiting) + len(self._parked)
        )

    def busy(self, key: Key) -> bool:
        return key in self._waiting or key in self._parked

    def put(self, key: Key, change: Change) -> None:
        if key in self._parked:
            self._resume(key)
        changes = self._waiting.setdefault(key, [])
        if len(changes) >= _MOST_VERSIONS and change.live and changes[-1].live:
            merged = changes.pop()
            self._bytes -= merged.size
            change.row["new"] |= merged.row["new"]
        changes.append(change)
        self._bytes += change.size
        self._wake.set()

    async def room(self) -> None:
        """Lists wait here, so that they stay about one batch ahead of the database."""
        async with self._progress:
            await self._progress.wait_for(
                lambda: len(self._waiting) < _BATCH_ROWS and self._bytes < _BATCH_BYTES
            )

    async def flushed(self) -> None:
        """Returns when all that was put before the call is committed, or waits for a person to mend a directive."""
        now = time.monotonic()

        def done() -> bool:
            invalid = self._directives.invalid
            parked = (
                c for c in self._parked.values() if not (c[0].live and c[0].row["directive"] in invalid)
            )
            return all(c[0].seen_at > now for c in itertools.chain(self._waiting.values(), parked))

        async with self._progress:
            await self._progress.wait_for(done)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        retry_at = 0.0
        while True:
            if not self._waiting:
                self._wake.clear()
                await wait(self._wake, _PARKED_SECONDS if self._parked else None)
            if self._parked and loop.time() >= retry_at:
                retry_at = loop.time() + _PARKED_SECONDS / 2
                for key in list(self._parked):
                    self._resume(key)
            if batch := await self._cleared(self._take()):
                await self._write(batch)
                self._finish(batch)
            async with self._progress:
                self._progress.notify_all()

    def _take(self) -> list[tuple[Key, Change]]:
        batch, size = [], 0
        for key, changes in itertools.islice(self._waiting.items(), _BATCH_ROWS):
            batch.append((key, changes[0]))
            size += changes[0].size
            if size >= _BATCH_BYTES:
                break
        return batch

    async def _cleared(self, batch: list[tuple[Key, Change]]) -> list[tuple[Key, Change]]:
        """The changes that may be committed now. The others are parked, and hold up nothing else."""
        new = {change.row["directive"] for _, change in batch if change.row.get("new")} - {""}
        uncertain = await self._directives.refresh(new)
        intact: dict[Origin, bool] = {}
        for origin, kind in {change.origin: key[0] for key, change in batch if change.origin}.items():
            try:
                intact[origin] = await origin.crd_intact()
                self._problems.clear((kind, "", "", "crd"))
            except KubeError as error:
                self._problems.put(
                    (kind, "", "", "crd"), f"{error}. Deletions wait until the CRD can be read"
                )

        cleared = []
        for key, change in batch:
            if change.live:
                blocked = not self._directives.synced.is_set() or (
                    change.row["new"] and change.row["directive"] in uncertain
                )
            else:
                blocked = change.origin is not None and change.origin not in intact
                if change.origin and intact.get(change.origin) is False:
                    change.row["hold"] = "crd"
            if blocked:
                self._park(key)
            else:
                cleared.append((key, change))
        return cleared

    async def _write(self, batch: list[tuple[Key, Change]]) -> None:
        live = [orjson.dumps(change.row) for _, change in batch if change.live]
        gone = [orjson.dumps(change.row) for _, change in batch if not change.live]
        try:
            await self._term.write(live, gone)
        except BadData as error:
            if len(batch) > 1:
                await self._write(batch[: len(batch) // 2])
                await self._write(batch[len(batch) // 2 :])
            elif live:
                self._problems.put((*batch[0][0], "unstorable"), error)
            else:
                self._problems.clear((*batch[0][0], "unstorable"))
        else:
            for key, _ in batch:
                self._problems.clear((*key, "unstorable"))

    def _finish(self, batch: list[tuple[Key, Change]]) -> None:
        metrics.writes.labels(target="postgres").inc(len(batch))
        metrics.sync_lag.observe(time.monotonic() - batch[0][1].seen_at)
        for key, change in batch:
            self._bytes -= change.size
            changes = self._waiting.pop(key)
            if len(changes) > 1:
                self._waiting[key] = changes[1:]
            else:
                self.on_committed(key)

    def _park(self, key: Key) -> None:
        changes = self._waiting[key]
        if changes[0].live and not all(change.live for change in changes):
            while changes[0].live:  # The deletion behind them need not wait.
                self._bytes -= changes.pop(0).size
        else:
            self._parked[key] = self._waiting.pop(key)
            self._bytes -= sum(change.size for change in changes)

    def _resume(self, key: Key) -> None:
        self._waiting[key] = changes = self._parked.pop(key)
        self._bytes += sum(change.size for change in changes)
