"""The fleet's answer in the status of the hub's objects. It is written only where it differs, and is nobody else's.

There is no second watch: an object is read when its answer may have changed, and now and then besides.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator

import orjson

from hubsync.hub.context import Context
from hubsync.kube.discovery import Resource
from hubsync.kube.errors import ApiError, KubeError
from hubsync.model.config import Config
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.model.rollups import ROLLUPS, Rollup, holds, other_writer, part
from hubsync.runtime.backoff import delay
from hubsync.runtime.log import log
from hubsync.runtime.supervise import together
from hubsync.store import rollups
from hubsync.store.connection import Database, Row

# How soon a report shows on the hub.
_POLL_SECONDS = 1.0
# In a large and busy fleet, looking for changes takes at most this share of one backend's time.
_DUTY = 0.1
# How soon a status that someone removed is put back, if its answer does not change first.
_RECHECK_SECONDS = 600.0
# Few, since the mirror's requests matter more.
_WORKERS = 4
# A controller with nothing to say wipes our status and owns no field. Once may have been a person.
_MOST_WIPES = 2


async def keep_rolling_up(context: Context, config: Config, db: Database) -> None:
    mirrored = {(kind.group, kind.name): kind for kind in config.kinds}
    reported = {(kind.group, kind.name) for kind in config.reports}
    writers = {
        rollup.name: _Writer(context, db, mirrored[key], rollup)
        for rollup in ROLLUPS
        if (key := (rollup.group, rollup.name)) in mirrored
        and (key in reported or await rollups.object_marks(db, rollup.name))
    }
    while writers:
        started = time.monotonic()
        marks = await rollups.kind_marks(db, list(writers))
        spent = time.monotonic() - started
        for name, writer in writers.items():
            spent += await writer.catch_up(marks.get(name, ""))
        await asyncio.sleep(max(_POLL_SECONDS, spent / _DUTY))


class _Writer:
    def __init__(self, context: Context, db: Database, kind: Kind, rollup: Rollup) -> None:
        self._context = context
        self._db = db
        self._kind = kind
        self._rollup = rollup
        self._mark: str | None = None
        self._recheck_at = time.monotonic() + _RECHECK_SECONDS
        # By UID: the mark that was last dealt with, and a hash of the status last known to be there.
        self._done: dict[str, str | None] = {}
        self._written: dict[str, int] = {}
        self._wipes: Counter[str] = Counter()
        # By UID: how often it has failed, and when to try again.
        self._retries: dict[str, tuple[int, float]] = {}
        self._error: KubeError | None = None
        self._told = False

    async def catch_up(self, mark: str) -> float:
        """Returns the seconds that it took Postgres to find what changed."""
        now = time.monotonic()
        if now > self._recheck_at:
            self._mark, self._done, self._recheck_at = None, {}, now + _RECHECK_SECONDS
        if mark == self._mark and not any(at <= now for _, at in self._retries.values()):
            return 0.0
        rows = await rollups.object_marks(self._db, self._rollup.name)
        spent = time.monotonic() - now
        live = {row["id"] for row in rows}
        for memory in (self._done, self._written, self._wipes, self._retries):
            for uid in memory.keys() - live:
                del memory[uid]
        due = [
            row
            for row in rows
            if self._done.get(row["id"], "") != row["mark"]
            and self._retries.get(row["id"], (0, now))[1] <= now
        ]
        await rollups.note(self._db, added=[row["id"] for row in due if not row["noted"]], removed=[])
        queue = iter(due)
        await together(*(self._work(queue) for _ in due[:_WORKERS]))
        cleared = [row["id"] for row in due if row["mark"] is None and row["id"] not in self._retries]
        await rollups.note(self._db, added=[], removed=cleared)
        self._mark = mark
        problem = (self._rollup.name, "", "", "status")
        if not self._retries:
            self._error = None
            self._context.problems.clear(problem)
        elif self._error:
            self._context.problems.put(problem, self._error)
        return spent

    async def _work(self, queue: Iterator[Row]) -> None:
        kind = self._kind
        for row in queue:
            uid = row["id"]
            try:
                resource = await self._context.kube.discovery.find(kind.group, kind.name, kind.version)
                if resource and resource.has_status:
                    await self._reconcile(resource, row)
            except KubeError as error:
                tries = self._retries.get(uid, (0, 0.0))[0]
                self._retries[uid] = tries + 1, time.monotonic() + delay(tries)
                # Otherwise it was edited or deleted since the read, and the retry has that.
                if not (isinstance(error, ApiError) and error.status in (404, 409)):
                    self._error = self._error or error
            else:
                self._done[uid] = row["mark"]
                self._retries.pop(uid, None)

    async def _reconcile(self, resource: Resource, row: Row) -> None:
        kube, uid = self._context.kube, row["id"]
        if self._wipes[uid] >= _MOST_WIPES:
            return
        status = self._rollup.status(row["mark"] and await rollups.answer(self._db, self._rollup, uid))
        if uid in self._done and self._written.get(uid) == _hashed(status):
            return
        obj = await kube.get(resource, row["namespace"], row["name"])
        if obj is None or obj["metadata"]["uid"] != uid:
            return
        if writer := other_writer(obj):
            self._yield_to(writer, row)
            return
        if not holds(obj, status):
            if uid in self._written and self._written[uid] != _hashed(part(obj, status)):
                self._wipes[uid] += 1
                if self._wipes[uid] >= _MOST_WIPES:
                    self._yield_to("one that leaves no name", row)
                    return
            self._written.pop(uid, None)  # A patch whose answer is lost may have been made.
            preconditions = {key: obj["metadata"][key] for key in ("uid", "resourceVersion")}
            patch = {"metadata": preconditions, "status": status}
            await kube.merge_patch(resource, row["namespace"], row["name"], patch, subresource="status")
        self._written[uid] = _hashed(status)

    def _yield_to(self, writer: str, row: Row) -> None:
        self._written.pop(row["id"], None)
        if not self._told:
            self._told = True
            log.warning(
                "another controller writes this kind's status: it is left alone wherever that one does",
                kind=self._rollup.name,
                controller=writer,
                namespace=row["namespace"],
                name=row["name"],
            )


def _hashed(status: Json) -> int:
    return hash(orjson.dumps(status, option=orjson.OPT_SORT_KEYS))
