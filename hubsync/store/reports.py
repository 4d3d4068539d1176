"""A leaf's reports. Every call is small, since it shares the leaf's one connection with the pulls.

To report without a cluster, as a benchmark does: `hubsync.settings.reports` must hold the kinds' `to_json()`,
which the hub service writes, and the leaf must have joined (`Feed.join`) and keep sending `Feed.ack`. Then:

    reports = Reports(feed)
    await reports.begin()
    kind = next(kind for kind in load_config(None).reports if kind.label == "Policy")
    await reports.send(kind.label, {name_of(obj): report(kind, obj) for obj in objects})  # None: it is gone
    await reports.declare(kind.label, State.CURRENT)

A policy counts as the hub's if it has a copy's annotations: markers.COPY, ORIGIN and DIGEST.
"""

from collections.abc import Iterator, Mapping
from enum import StrEnum

import orjson

from hubsync.model.json import Json
from hubsync.model.reports import COMPLIANT, NON_COMPLIANT, PENDING, Name, Report
from hubsync.store.errors import StoreError
from hubsync.store.feed import Feed

# A call of this size holds the connection for some milliseconds. The database takes 1000 objects and 2 MiB.
_BATCH_OBJECTS = 250
_BATCH_BYTES = 256 << 10
_DIGESTS_PAGE = 5000

Changes = Mapping[Name, Report | None]


class State(StrEnum):
    LISTING = "listing"
    CURRENT = "current"
    ABSENT = "absent"
    FAILED = "failed"


class Lost(StoreError):
    """Only a new comparison in full can tell which."""

    def __init__(self) -> None:
        super().__init__("the database has lost some of this leaf's reports")


class Reports:
    """Calls for one kind must not overlap."""

    def __init__(self, feed: Feed) -> None:
        self._db = feed.db
        self._holder = feed.holder
        self._serials: dict[str, int] = {}
        self._slots: dict[str, int] = {}
        self._width = 0

    async def begin(self) -> None:
        """Nothing stored is believed from now until its kind is declared current."""
        await self._db.execute("select hubsync.leaf_report_begin($1)", self._holder)
        self._serials = await self._stored_serials()
        self._slots = {}

    async def verify(self) -> None:
        """Raises Lost after a failover that dropped commits, even one that a pooler hid."""
        known = self._serials.copy()
        stored = await self._stored_serials()
        if any(stored.get(kind, -1) < serial for kind, serial in known.items()):
            raise Lost

    async def digests(self, kind: str) -> dict[Name, bytes]:
        sql = "select * from hubsync.leaf_report_digests($1, $2, $3, $4, $5)"
        found: dict[Name, bytes] = {}
        while True:
            after = next(reversed(found), ("", ""))
            rows = await self._db.fetch(sql, self._holder, kind, *after, _DIGESTS_PAGE)
            found |= {(namespace, name): digest for namespace, name, digest in rows}
            if len(rows) < _DIGESTS_PAGE:
                return found

    async def send(self, kind: str, changes: Changes) -> None:
        """Raises BadData past a limit."""
        for batch in self._batches(changes):
            changed = [report for report in batch.values() if report]
            if any(report.states and not report.states.keys() <= self._slots.keys() for report in changed):
                await self._allot({cluster for report in changed for cluster in report.states or ()})
            gone = [name for name, report in batch.items() if report is None]
            await self._write(kind, [self._entry(report) for report in changed], gone, None, None)

    async def declare(self, kind: str, state: State, message: str = "") -> None:
        await self._write(kind, [], [], state.value, message)

    def _batches(self, changes: Changes) -> Iterator[Changes]:
        batch: dict[Name, Report | None] = {}
        size = 0
        # Removals go first, to make room under the limits.
        for name, report in sorted(changes.items(), key=lambda change: change[1] is not None):
            batch[name] = report
            if report:
                size += report.size + (max(self._width, len(report.states)) if report.states else 0)
            if len(batch) == _BATCH_OBJECTS or size > _BATCH_BYTES:
                yield batch
                batch, size = {}, 0
        if batch:
            yield batch

    async def _allot(self, clusters: set[str]) -> None:
        sql = "select hubsync.leaf_report_slots($1, $2)"
        self._slots = await self._db.fetchval(sql, self._holder, list(clusters))
        self._width = max(self._slots.values()) + 1

    def _entry(self, report: Report) -> Json:
        entry = report.fields | {"digest": report.digest.hex()}
        if report.states is not None:
            slots, digits = self._slots, bytearray(b"0" * self._width)
            for cluster, code in report.states.items():
                digits[slots[cluster]] = code
            # The same states are the same bytes, however many slots the leaf has by now.
            digits = digits.rstrip(b"0")
            entry |= {
                "states": digits.decode() + "0" * (len(digits) % 2),
                "clusters": len(report.states),
                "compliant": digits.count(COMPLIANT),
                "non_compliant": digits.count(NON_COMPLIANT),
                "pending": digits.count(PENDING),
            }
        return entry

    async def _write(
        self, kind: str, changed: list[Json], gone: list[Name], state: str | None, message: str | None
    ) -> None:
        serial = await self._db.fetchval(
            "select hubsync.leaf_report($1, $2, $3, $4, $5, $6)",
            *(self._holder, kind, orjson.dumps(changed), orjson.dumps(gone), state, message),
        )
        if serial != self._serials.get(kind, 0) + 1:
            raise Lost
        self._serials[kind] = serial

    async def _stored_serials(self) -> dict[str, int]:
        rows = await self._db.fetch("select * from hubsync.leaf_report_serials($1)", self._holder)
        return {row["kind"]: row["serial"] for row in rows}
