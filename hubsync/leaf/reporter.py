"""Keeps one kind's reported rows equal to the leaf's objects.

It remembers a digest for each row, and no objects. A row that is missing from a list goes only once that list is
complete, and the kind is declared current only once all that the list changed is stored.
"""

import asyncio
from typing import NoReturn

from hubsync.kube.discovery import Resource
from hubsync.kube.errors import KubeError
from hubsync.kube.identity import Guard
from hubsync.kube.watch import follow
from hubsync.model.json import Json
from hubsync.model.reports import Name, Report, ReportedKind, name_of, report
from hubsync.model.text import storable
from hubsync.runtime.backoff import delay
from hubsync.runtime.log import log
from hubsync.runtime.supervise import Failures, together
from hubsync.store.errors import BadData
from hubsync.store.reports import Reports, State

# Under a stream of changes, one report covers many. A lone change does not wait for it.
_GAP_SECONDS = 0.1
# How soon the removal of a `whenServed` kind is noticed. Its arrival is noticed on discovery's beat.
_GATE_SECONDS = 10.0
# Each try past a limit is a full list, and only a person can lift the cause.
_OVER_LIMIT_SECONDS = 60.0
_OVER_LIMIT = (
    "a leaf may report 100000 objects of a kind, and policies on 20000 clusters: "
    'narrow its report entry with "namespaces" or "labelSelector"'
)


class _GateClosed(Exception):
    """The kind that this one waits for is no longer served."""


class Reporter:
    def __init__(self, guard: Guard, reports: Reports, kind: ReportedKind) -> None:
        self._guard = guard
        self._reports = reports
        self._kind = kind
        self._failures = Failures(f"report {kind.label}")
        # As they will be once `_pending` is sent.
        self._digests: dict[Name, bytes] = {}
        self._pending: dict[Name, Report | None] = {}
        self._unseen: set[Name] = set()
        self._state = self._declared = (State.LISTING, "")
        self._wake = asyncio.Event()
        self._taken = asyncio.Event()

    async def run(self) -> NoReturn:
        while True:
            self._digests, self._pending = await self._reports.digests(self._kind.label), {}
            try:
                await together(self._read(), self._write())
            except BadData as error:
                self._failures.report(error)
                self._state = self._declared = (State.FAILED, f"{error}: {_OVER_LIMIT}")
                await self._reports.declare(self._kind.label, *self._state)
                await asyncio.sleep(_OVER_LIMIT_SECONDS)

    async def absent(self) -> None:
        await self._guard()
        self._unseen = set(self._digests)
        self._complete(State.ABSENT)

    async def listing(self, resource: Resource) -> None:
        self._unseen = set(self._digests)
        if self._state[0] is not State.FAILED:
            self._become(State.LISTING)

    async def page(self, items: list[Json]) -> None:
        if items:
            await self._guard()
        while self._pending:
            self._taken.clear()
            await self._taken.wait()
        for obj in items:
            self.event(False, obj)

    async def listed(self) -> None:
        await self._guard()
        self._complete(State.CURRENT)

    def event(self, deleted: bool, obj: Json) -> None:
        name = name_of(obj)
        self._unseen.discard(name)
        self._put(name, None if deleted else report(self._kind, obj))

    def failed(self, error: KubeError) -> None:
        self._failures.report(error)
        self._become(State.FAILED, storable(str(error)))

    def _put(self, name: Name, new: Report | None) -> None:
        if (new and new.digest) == self._digests.get(name):
            return
        if new is None:
            del self._digests[name]
        else:
            self._digests[name] = new.digest
            if problem := new.fields.get("problem"):
                log.warning(
                    "unreported", kind=self._kind.label, namespace=name[0], name=name[1], error=problem
                )
        self._pending[name] = new
        self._wake.set()

    def _complete(self, state: State) -> None:
        while self._unseen:
            self._put(self._unseen.pop(), None)
        self._become(state)

    def _become(self, state: State, message: str = "") -> None:
        self._state = (state, message)
        self._wake.set()

    async def _write(self) -> NoReturn:
        while True:
            await self._wake.wait()
            self._wake.clear()
            changes, state, self._pending = self._pending, self._state, {}
            self._taken.set()
            await self._reports.send(self._kind.label, changes)
            if state != self._declared:
                await self._reports.declare(self._kind.label, *state)
                self._declared = state
            elif state[0] is State.CURRENT:
                await asyncio.sleep(_GAP_SECONDS)

    async def _read(self) -> NoReturn:
        kind, kube = self._kind, self._guard.kube
        selector = str(kind.selector) if kind.selector else ""

        async def watch() -> NoReturn:
            await follow(
                kube,
                kind.group,
                kind.name,
                kind.version,
                self,
                namespaces=kind.namespaces,
                label_selector=selector,
            )

        if not kind.when_served:
            await watch()
        group, gate = kind.when_served
        failures = 0
        while True:
            try:
                if not await kube.discovery.find(group, gate):
                    await self.absent()
                    await kube.discovery.wait_for(group, gate, None)
                failures = 0
                await together(watch(), self._until_unserved(group, gate))
            except _GateClosed:
                continue
            except KubeError as error:
                self.failed(error)
                await asyncio.sleep(delay(failures, most=_GATE_SECONDS))
                failures += 1

    async def _until_unserved(self, group: str, gate: str) -> NoReturn:
        while await self._guard.kube.discovery.find(group, gate):
            await asyncio.sleep(_GATE_SECONDS)
        raise _GateClosed
