"""`hubsync run leaf`. All state lives for one session: whatever ends it, the next compares in full."""

import asyncio
import uuid
from contextlib import suppress

from hubsync.kube import client
from hubsync.kube.errors import KubeError
from hubsync.kube.identity import Guard
from hubsync.leaf.acks import HEARTBEAT_SECONDS, Acks
from hubsync.leaf.apply import Applier
from hubsync.leaf.inventory import Inventory
from hubsync.leaf.pull import Unvouched, Update, first_update, keep_pulling
from hubsync.leaf.reconciler import Reconciler
from hubsync.leaf.record import Record
from hubsync.leaf.reporting import keep_reporting
from hubsync.model.errors import HubsyncError
from hubsync.model.json import Json
from hubsync.model.markers import Cursor
from hubsync.runtime import metrics
from hubsync.runtime.log import log
from hubsync.runtime.supervise import Failures, forever, together
from hubsync.store.connection import connect
from hubsync.store.feed import Feed

_STANDBY_SECONDS = 1.0
# So that one lost heartbeat, or two, does not make a leaf count as disconnected.
_BEATS_PER_SILENCE = 4


class _Reconfigured(Exception):
    """The kinds have changed, and all is rebuilt for them on the same connection."""


async def run(
    database_url: str | None, kubeconfig: str | None, context: str | None, state_namespace: str
) -> None:
    holder = uuid.uuid4()

    async def attempt() -> None:
        guard = Guard(kube, await kube.cluster_id())
        async with connect(database_url, name="hubsync leaf") as db:
            metrics.database_up.set(1)
            try:
                await _serve(Feed(db, holder), guard, record)
            finally:
                metrics.database_up.set(0)

    async with client.connect(kubeconfig, context) as kube:
        record = Record(kube, state_namespace)
        await forever("leaf", attempt)


async def _serve(feed: Feed, guard: Guard, record: Record) -> None:
    await feed.require_protocol()
    if (name := await feed.join(guard.cluster_id)) is None:
        metrics.set_ready(True)
        log.info("standing by: another process acts for this leaf")
    while name is None:
        await asyncio.sleep(_STANDBY_SECONDS)
        name = await feed.join(guard.cluster_id)
    metrics.set_ready(True)
    metrics.leader.set(1)
    log.info("acting", leaf=name)
    try:
        while True:
            with suppress(_Reconfigured):
                await Session(feed, guard, record, name).run()
    except asyncio.CancelledError:
        with suppress(HubsyncError):
            await feed.leave()
        raise
    finally:
        metrics.stand_down()


class Session:
    def __init__(self, feed: Feed, guard: Guard, record: Record, name: str) -> None:
        self._feed = feed
        self._guard = guard
        self._record = record
        self._acks = Acks(feed)
        self._applier = Applier(guard.kube, feed, record, name)
        self._reconciler = Reconciler(guard.kube, self._applier, self._acks)
        self._setup: Json = {}
        self._failures = Failures("record")

    async def run(self) -> None:
        await self._record.load()
        update = await first_update(
            self._feed, self._record.doubted or self._record.cursor, self._record.labels
        )
        self._record.doubted = None
        assert update.setup
        self._setup = update.setup
        inventories = [
            Inventory(self._guard, entry, self._reconciler, self._vouch) for entry in _kinds(update.setup)
        ]
        self._reconciler.inventories = {inventory.label: inventory for inventory in inventories}
        await self._prepare(update)
        self._reconciler.receive(update)
        self._acks.reach(update.cursor.position)
        cursor = update.cursor
        del update  # Or it would live as long as the session.
        await together(
            keep_pulling(self._feed, cursor, self._reconciler, self._acks, self._prepare),
            *(inventory.run() for inventory in inventories),
            self._reconciler.run(),
            keep_reporting(self._feed, self._guard, self._record, self._setup["reports"], self._reconciler),
            self._acks.run(self._reconciler),
        )

    async def _prepare(self, update: Update) -> None:
        self._record.note(update.cursor)
        if setup := update.setup:
            if _kinds(setup) != _kinds(self._setup) or setup["reports"] != self._setup["reports"]:
                raise _Reconfigured
            self._applier.labels = setup["labels"]
            self._acks.heartbeat = min(HEARTBEAT_SECONDS, setup["disconnected_after"] / _BEATS_PER_SILENCE)
        if not update.paused and (setup or self._applier.paused):
            try:
                await self._record.save(self._applier.labels, deleting=False)
            except KubeError as error:  # Every write tries again first, and reports it.
                self._failures.report(error)

    async def _vouch(self, newest: Cursor) -> None:
        """Copies may know of a later cursor than the ConfigMap does."""
        known = self._record.cursor
        if known is None or newest.era >= known.era:
            if not await self._feed.vouches(newest.position):
                self._record.doubted = newest
                raise Unvouched
            if known and newest.era > known.era:
                self._record.note(newest)
                raise _Reconfigured


def _kinds(setup: Json) -> list[Json]:
    return sorted(setup["kinds"] or (), key=lambda entry: str(entry["kind"]))
