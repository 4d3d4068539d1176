"""NamespacePlacements on their way into Postgres.

What is stored comes only from fresh reads, made one at a time. The watch just says what to read, so a late event
can never undo a newer read. A directive that cannot be read or understood leaves placement as it was.
"""

import asyncio
from collections.abc import Set

from hubsync.hub.problems import Problems, reference
from hubsync.kube.client import Kube
from hubsync.kube.discovery import CRDS, Resource
from hubsync.kube.errors import ApiError, KubeError
from hubsync.kube.identity import Guard
from hubsync.kube.watch import follow
from hubsync.model.directives import GROUP, KIND, PLURAL, VERSION, parse_directive
from hubsync.model.errors import ObjectError
from hubsync.model.json import Json
from hubsync.runtime.supervise import together
from hubsync.runtime.waiting import wait
from hubsync.store.mirror import Term

DIRECTIVES = Resource(GROUP, VERSION, KIND, PLURAL, KIND.lower(), False, (), True)

_UNREADABLE = (KIND, "", "", "unreadable")
# How soon a failed read is tried again, and a hold whose namespace has emptied is lifted.
_POLL_SECONDS = 1.0


class Directives:
    def __init__(self, kube: Kube, term: Term, problems: Problems, guard: Guard) -> None:
        self.synced = asyncio.Event()
        # Each one's status as last seen, and whether that or anything stored may have changed.
        self.statuses: dict[str, Json] = {}
        self.changed = asyncio.Event()
        self._kube = kube
        self._term = term
        self._problems = problems
        self._guard = guard
        self._stored: dict[str, tuple[str, int] | None] = {}
        self.invalid: set[str] = set()
        self._stale: set[str] = set()
        self._all_stale = True
        self._wake = asyncio.Event()
        self._turn = asyncio.Lock()

    async def refresh(self, namespaces: Set[str] = frozenset()) -> Set[str]:
        """Store what now governs these namespaces, and any other change that is known of.

        Returns those of them whose placement is uncertain, in which no new object may be delivered yet.
        """
        async with self._turn:
            everything, names = self._all_stale, self._stale | namespaces
            if everything or names:
                self._all_stale, self._stale = False, set()
                try:
                    await self._read(None if everything or len(names) > 1 else next(iter(names)))
                except KubeError as error:
                    self._all_stale = True
                    self._wake.set()
                    self._problems.put(
                        _UNREADABLE, f"{error}. Placement stays as it was, and new objects wait"
                    )
                    return namespaces
                self.synced.set()
                self._problems.clear(_UNREADABLE)
            return {name for name in self.invalid & namespaces if name not in self._stored}

    async def run(self) -> None:
        await together(follow(self._kube, GROUP, KIND, VERSION, self), self._keep_up())

    async def _keep_up(self) -> None:
        while True:
            self._wake.clear()
            await self.refresh()
            holding = None in self._stored.values()
            if holding and self._term.synced:
                async with self._turn:
                    await self._term.lift_directives()
                    self._stored = await self._term.directives()
            if self._all_stale:
                await asyncio.sleep(_POLL_SECONDS)
                continue
            await wait(self._wake, _POLL_SECONDS if holding else None)

    async def _read(self, only: str | None) -> None:
        if not self.synced.is_set():
            self._stored = await self._term.directives()
        found = await self._list(only)
        rows = []
        for name, obj in found.items():
            if self._stored.get(name) != _identity(obj):
                try:
                    rows.append(parse_directive(obj).to_row())
                except ObjectError as error:
                    self.invalid.add(name)
                    self._problems.put((KIND, "", name, "invalid"), error, reference(obj))
                    continue
            self._valid(name)
        absent = ({only} if only else {*self._stored, *self.invalid}) - found.keys()
        for name in absent:
            self._valid(name)
        gone = [name for name in absent if self._stored.get(name)]
        if rows or gone:
            await self._guard()
            await self._term.put_directives(
                rows, gone, "crd" if gone and await self._crd_going() else "removed"
            )
            self._stored.update({row["namespace"]: (row["uid"], row["generation"]) for row in rows})
            self._stored.update(dict.fromkeys(gone))
            self._wake.set()
            self.changed.set()

    async def _list(self, only: str | None) -> dict[str, Json]:
        try:
            pages = self._kube.pages(DIRECTIVES, field_selector=f"metadata.name={only}" if only else "")
            return {obj["metadata"]["name"]: obj async for page in pages for obj in page}
        except ApiError as error:
            # Without rights to a kind, the answer is 403 whether or not it exists.
            if error.status == 404 or (
                error.status == 403 and not await self._kube.discovery.find(GROUP, KIND)
            ):
                return {}
            raise

    async def _crd_going(self) -> bool:
        crd = await self._kube.get(CRDS, "", f"{PLURAL}.{GROUP}", metadata_only=True)
        return crd is None or "deletionTimestamp" in crd["metadata"]

    def _valid(self, name: str) -> None:
        self.invalid.discard(name)
        self._problems.clear((KIND, "", name, "invalid"))

    def _doubt_all(self) -> None:
        self._all_stale = True
        self._wake.set()

    # As the watch's sink.

    async def absent(self) -> None:
        self._doubt_all()

    async def listing(self, resource: Resource) -> None:
        self.statuses.clear()

    async def page(self, items: list[Json]) -> None:
        self.statuses.update({obj["metadata"]["name"]: obj.get("status") or {} for obj in items})

    async def listed(self) -> None:
        self._doubt_all()
        self.changed.set()

    def event(self, deleted: bool, obj: Json) -> None:
        name = obj["metadata"]["name"]
        if deleted:
            self.statuses.pop(name, None)
        else:
            self.statuses[name] = obj.get("status") or {}
        if deleted or self._stored.get(name) != _identity(obj):
            self._stale.add(name)
            self._wake.set()
        self.changed.set()

    def failed(self, error: KubeError) -> None:
        self._doubt_all()


def _identity(obj: Json) -> tuple[str, int]:
    return obj["metadata"]["uid"], obj["metadata"]["generation"]
