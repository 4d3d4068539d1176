"""The copies of one kind that this leaf owns, kept by watching its cluster."""

from collections.abc import Awaitable, Callable, Iterable
from enum import Enum, auto
from typing import Protocol

from hubsync.kube.discovery import Resource
from hubsync.kube.errors import KubeError
from hubsync.kube.identity import Guard
from hubsync.kube.watch import follow
from hubsync.model import markers
from hubsync.model.copies import Copy
from hubsync.model.delivery import Wanted
from hubsync.model.digests import digest
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.model.markers import Cursor
from hubsync.runtime.supervise import Failures
from hubsync.store.feed import Key

# Far more than can be deleted while one request is in flight.
_MOST_GONE = 1000


class Phase(Enum):
    LISTING = auto()
    READY = auto()  # the only one in which the copies are known
    ABSENT = auto()
    FAILED = auto()


class Listener(Protocol):
    def copy_changed(self, key: Key, gone: bool) -> None: ...

    def phase_changed(self, inventory: "Inventory") -> None: ...


class Inventory:
    resource: Resource

    def __init__(
        self,
        guard: Guard,
        entry: Json,
        listener: Listener,
        vouch: Callable[[Cursor], Awaitable[None]],
    ) -> None:
        self.entry = entry
        self.label: str = entry["kind"]
        self.retired: bool = entry["retired"]
        self.kind = Kind.from_json(entry["definition"])
        # Added to every tag, so that copies follow a change in what they leave out.
        self._salt = digest(repr(self.kind.ignore).encode()).hex()[:8] if self.kind.ignore else ""
        self.phase = Phase.LISTING
        self.error = ""
        self.copies: dict[Key, Copy] = {}
        self._guard = guard
        self._listener = listener
        self._vouch = vouch
        self._newest: Cursor | None = None
        # The latest deletions, by UID: the answer to our own write can come after the news that the copy is gone.
        self._gone: dict[str, str] = {}
        self._failures = Failures(self.label)

    async def run(self) -> None:
        kind, made = self.kind, self.kind.child or self.kind
        version = kind.child.version if kind.child else self.entry["version"] or kind.version
        selector = f"{markers.MANAGED}=true" + (f",!{kind.derived_label}" if kind.derived_label else "")
        await follow(self._guard.kube, made.group, made.name, version, self, label_selector=selector)

    def salted(self, wanted: Wanted | None) -> Wanted | None:
        """With the tag that a copy of it carries."""
        return (
            wanted._replace(tag=wanted.tag + self._salt) if self._salt and wanted and wanted.tag else wanted
        )

    def key_of(self, obj: Json) -> Key | None:
        """What the object is our copy of, if it is one of this kind."""
        if not markers.is_copy(obj):
            return None
        metadata = obj["metadata"]
        source = metadata["annotations"].get(markers.SOURCE)
        if not self.kind.child:
            return None if source else (self.label, metadata.get("namespace", ""), metadata["name"])
        match (source or "").split("/"):
            case [self.label, namespace, name] if source.isprintable():
                return self.label, namespace, name
        return None

    def put(self, key: Key, obj: Json) -> Copy:
        """Remember an answer to our own request, unless the watch has already brought something newer."""
        known = self.copies.get(key)
        if known and _order(obj["metadata"]["resourceVersion"]) <= _order(known.resource_version):
            return known
        copy = Copy.of(self.kind, obj)
        if not self._gone_since(copy):
            self.copies[key] = copy
        return copy

    def _gone_since(self, copy: Copy) -> bool:
        last = self._gone.get(copy.uid)
        return last is not None and _order(copy.resource_version) < _order(last)

    def _enter(self, phase: Phase) -> None:
        self.phase = phase
        self._listener.phase_changed(self)

    async def absent(self) -> None:
        self.copies, self.error = {}, ""
        self._enter(Phase.ABSENT)

    async def listing(self, resource: Resource) -> None:
        self.resource, self.copies, self._gone = resource, {}, {}
        self._enter(Phase.FAILED if self.error else Phase.LISTING)

    async def page(self, items: Iterable[Json]) -> None:
        for obj in items:
            if key := self.key_of(obj):
                self.copies[key] = Copy.of(self.kind, obj)
                cursor = Cursor.parse(obj["metadata"]["annotations"].get(markers.CURSOR, ""))
                if cursor and (self._newest is None or cursor > self._newest):
                    self._newest = cursor

    async def listed(self) -> None:
        await self._guard()
        if self._newest:
            await self._vouch(self._newest)
        self.error = ""
        self._enter(Phase.READY)

    def event(self, deleted: bool, obj: Json) -> None:
        key = self.key_of(obj)
        if key is None:
            self._disown(obj)
            return
        known = self.copies.get(key)
        if known and _older(obj, known):
            return
        if not deleted:
            if self.put(key, obj) != known:
                self._listener.copy_changed(key, False)
            return
        self._gone[obj["metadata"]["uid"]] = obj["metadata"]["resourceVersion"]
        if len(self._gone) > _MOST_GONE:
            del self._gone[next(iter(self._gone))]
        if known and known.uid == obj["metadata"]["uid"]:
            del self.copies[key]
            self._listener.copy_changed(key, True)

    def _disown(self, obj: Json) -> None:
        """Someone took the marker off a copy, if this ever was one."""
        metadata = obj["metadata"]
        key = (self.label, metadata.get("namespace", ""), metadata["name"])
        if self.kind.child:
            key = next((source for source, copy in self.copies.items() if copy.uid == metadata["uid"]), key)
        if (known := self.copies.get(key)) and known.uid == metadata["uid"] and not _older(obj, known):
            del self.copies[key]
            self._listener.copy_changed(key, False)

    def failed(self, error: KubeError) -> None:
        if not self.retired:
            self._failures.report(error)
        self.error = str(error)
        self._enter(Phase.FAILED)


def _older(obj: Json, known: Copy) -> bool:
    return _order(obj["metadata"]["resourceVersion"]) < _order(known.resource_version)


def _order(version: str) -> tuple[int, str]:
    return len(version), version
