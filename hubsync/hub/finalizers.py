"""Finalizers follow the rows: one goes on, or comes off, only when nothing of its object waits for a commit."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hubsync.hub.problems import Problems
from hubsync.kube.client import Kube
from hubsync.kube.discovery import Resource
from hubsync.kube.errors import ApiError, KubeError
from hubsync.kube.finalizers import replacing
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.runtime import metrics
from hubsync.runtime.queue import Lane, Timers, WorkQueue
from hubsync.runtime.waiting import wait
from hubsync.store.feed import Key

# How long one dry run's finding about a kind's webhooks is trusted.
_PROBE_SECONDS = 60.0
# While a list runs, each addition first waits this long for it: rows come first at the API server too.
_YIELD_SECONDS = 4.0


@dataclass(slots=True)
class _Patch:
    kind: Kind
    resource: Resource
    uid: str
    have: Sequence[str]
    on: bool
    lane: Lane
    failed: bool = False


def _wanted(kind: Kind, have: Sequence[str], on: bool) -> list[str]:
    own = kind.finalizer if on else None
    kept = [name for name in have if name == own or name not in kind.finalizers]
    return [*kept, own] if own and own not in kept else kept


class Finalizers:
    def __init__(
        self, kube: Kube, problems: Problems, uncommitted: Callable[[Key], bool], listed: asyncio.Event
    ) -> None:
        self._kube = kube
        self._problems = problems
        self._uncommitted = uncommitted
        self._listed = listed
        self._patches: dict[Key, _Patch] = {}
        self._queue = WorkQueue(self._work, congested=kube.congested)
        self._timers = Timers[Key](lambda key: self._queue.add(key, Lane.RETRY))
        self._rewrites: dict[str, tuple[float, bool]] = {}
        self._probing = asyncio.Lock()
        metrics.queue_depth.labels(queue="finalizers").set_function(lambda: len(self._patches))

    def want(self, key: Key, kind: Kind, resource: Resource, metadata: Json, on: bool, lane: Lane) -> None:
        """Say, for the object as it was just seen, whether our finalizer belongs on it."""
        if lane is Lane.URGENT and self._uncommitted(key):
            self._queue.give_way()
        have = metadata.get("finalizers") or ()
        if _wanted(kind, have, on) == list(have):
            self.drop(key)
            return
        old = self._patches.get(key)
        if old and (old.uid, old.have, old.on, old.resource) == (metadata["uid"], have, on, resource):
            return
        # Someone waits for a release, and no one for an addition.
        self._patches[key] = _Patch(kind, resource, metadata["uid"], have, on, Lane.BULK if on else lane)
        self._timers.forget(key)
        self.resume(key)

    def releasing(self, key: Key, uid: str) -> bool:
        patch = self._patches.get(key)
        return patch is not None and patch.uid == uid and not patch.on

    def resume(self, key: Key) -> None:
        if (patch := self._patches.get(key)) and not self._uncommitted(key):
            self._queue.add(key, patch.lane)

    def drop(self, key: Key) -> None:
        if self._patches.pop(key, None):
            self._timers.forget(key)
            self._problems.clear((*key, "finalizer"))

    async def run(self) -> None:
        try:
            await self._queue.run()
        finally:
            self._timers.close()

    async def _work(self, key: Key) -> None:
        if not self._listed.is_set() and key in self._patches and self._patches[key].on:
            await wait(self._listed, _YIELD_SECONDS)
        patch = self._patches.get(key)
        if patch is None or self._uncommitted(key):
            return
        operations = replacing(patch.uid, patch.have, _wanted(patch.kind, patch.have, patch.on))
        try:
            if patch.on and await self._would_rewrite_author(key, patch, operations):
                self._timers.after(key, _PROBE_SECONDS)
                return
            await self._kube.json_patch(patch.resource, key[1], key[2], operations, want_body=False)
            metrics.writes.labels(target="finalizers").inc()
        except KubeError as error:
            if not (isinstance(error, ApiError) and error.status == 404 and error.details.get("name")):
                self._failed(key, patch, error)
                return
        if self._patches.get(key) is patch:
            self.drop(key)

    def _failed(self, key: Key, patch: _Patch, error: KubeError) -> None:
        if self._patches.get(key) is not patch:
            return
        # Once, it most likely met another's write, and the watch is about to bring that.
        if patch.failed:
            verb = "add" if patch.on else "release"
            self._problems.put((*key, "finalizer"), f"cannot {verb} our finalizer: {error}")
        patch.failed = True
        self._timers.retry(key)

    async def _would_rewrite_author(self, key: Key, patch: _Patch, operations: list[Json]) -> bool:
        """Whether a webhook would take our patch for authorship, which would hand our rights to the object."""
        if not patch.kind.preserved_annotations:
            return False
        async with self._probing:
            until, rewrites = self._rewrites.get(key[0], (0.0, False))
            if time.monotonic() < until:
                return rewrites
            before = await self._kube.get(patch.resource, key[1], key[2], metadata_only=True)
            after = await self._kube.json_patch(patch.resource, key[1], key[2], operations, dry_run=True)
            rewrites = _author(patch.kind, before) != _author(patch.kind, after)
            self._rewrites[key[0]] = (time.monotonic() + _PROBE_SECONDS, rewrites)
        if rewrites:
            self._problems.put(
                (key[0], "", "", "identity"),
                "a webhook rewrites the author annotations on every write, so these objects get no finalizer: "
                "put this service's account on the webhook's skip list, or set \"identity: leaf\"",
            )
        else:
            self._problems.clear((key[0], "", "", "identity"))
        return rewrites


def _author(kind: Kind, obj: Json | None) -> list[str | None]:
    annotations = (obj and obj["metadata"].get("annotations")) or {}
    return [annotations.get(key) for key in kind.preserved_annotations]
