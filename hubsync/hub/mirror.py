"""The generic reconciler: keeps one kind's table equal to the hub's cleaned objects.

It remembers an id and a digest for each row, as they will be once the committer has caught up, and no objects.
A row that is merely missing from a list is left to the sweep, which runs only after a complete one.
"""

import asyncio
from dataclasses import replace

from hubsync.hub.commit import Change
from hubsync.hub.context import Context
from hubsync.hub.leftovers import release_leftovers
from hubsync.hub.problems import reference
from hubsync.kube.discovery import CRDS, Resource
from hubsync.kube.errors import KubeError
from hubsync.kube.watch import follow
from hubsync.model.cleaning import clean
from hubsync.model.digests import canonical, digest
from hubsync.model.errors import ObjectError, UsageError
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.model.rows import gone_row, live_row
from hubsync.runtime.log import log
from hubsync.runtime.queue import Lane
from hubsync.runtime.supervise import together
from hubsync.store.mirror import Name, StoredKind, Version

# What leaves and the CLI are told of a resource.
_SERVED = ("version", "plural", "singular", "short_names", "namespaced")


class Mirror:
    _resource: Resource

    def __init__(
        self, context: Context, kind: Kind, stored: StoredKind | None, rows: dict[Name, Version]
    ) -> None:
        # Set once the table has been equal to the hub, in this term.
        self.synced = asyncio.Event()
        self._context = context
        self._kind = kind
        self._stored = stored
        self._label = stored.label if stored else kind.name
        self._rows = rows
        self._served: Json | None = None
        self._defined = False
        # The UID of the CRD as last listed: empty for a built-in kind, None if the kind is not served.
        self._crd: str | None = None
        self._unseen: set[Name] = set()
        self._refused_unseen: set[Name] = set()
        self._complete = asyncio.Event()

    async def run(self) -> None:
        kube, kind = self._context.kube, self._kind
        watch = follow(
            kube, kind.group, kind.name, kind.version, self, namespaces=kind.filter.watch_namespaces
        )
        await together(watch, self._sweep_after_each_list(), self._clear_up_after_former_configs())

    async def crd_intact(self) -> bool:
        if not self._crd:
            return self._crd is not None
        crd = await self._read_crd()
        return crd.get("uid") == self._crd and "deletionTimestamp" not in crd

    async def absent(self) -> None:
        self._begin()
        await self._context.guard()
        log.info("not served on the hub, waiting for it", kind=str(self._kind))
        await self._define(None)
        self._crd = None
        self._end()

    async def listing(self, resource: Resource) -> None:
        self._begin()
        self._resource = resource
        await self._define(resource)
        # A CRD's group has a dot. Some built-in groups do too, but then no CRD has the name.
        # One that has just vanished must not pass for built in, or its waiting tombstones would not be held.
        none = None if self._crd else ""
        self._crd = (await self._read_crd()).get("uid", none) if "." in resource.group else ""

    async def page(self, items: list[Json]) -> None:
        if items:
            await self._context.guard()
            await self._context.committer.room()
        for obj in items:
            self._observe(obj, deleted=False, lane=Lane.BULK)

    async def listed(self) -> None:
        await self._context.guard()
        log.info("listed", kind=str(self._kind), objects=len(self._rows) - len(self._unseen))
        self._end()

    def event(self, deleted: bool, obj: Json) -> None:
        self._observe(obj, deleted=deleted, lane=Lane.URGENT)

    def failed(self, error: KubeError) -> None:
        self._context.tally.listed(str(self._kind), len(self._unseen) if self._complete.is_set() else 0)
        self._context.problems.put((str(self._kind), "", "", "unreadable"), error)

    def _begin(self) -> None:
        self._complete.clear()
        self._unseen = set(self._rows)
        self._refused_unseen = {key[1:3] for key in self._context.problems.named(self._label, "refused")}
        self._context.tally.listing(str(self._kind))

    def _end(self) -> None:
        problems = self._context.problems
        problems.clear((str(self._kind), "", "", "unreadable"))
        for name in self._refused_unseen:
            problems.clear((self._label, *name, "refused"))
        self._context.tally.listed(str(self._kind), sum(self._cause(name) is None for name in self._unseen))
        self._complete.set()

    async def _define(self, resource: Resource | None) -> None:
        """Give the kind its table, and tell the leaves of it."""
        table = self._kind.table or (resource.plural if resource else self._stored and self._stored.table)
        served = {key: getattr(resource, key) for key in _SERVED} if resource else None
        if table and not (self._defined and served in (None, self._served)):
            try:
                self._stored = await self._context.term.define(self._kind, table, served)
            except UsageError as error:  # Its plural was not known in time to refuse the config.
                raise KubeError(str(error)) from None
            self._label, self._served, self._defined = self._stored.label, served, True

    async def _read_crd(self) -> Json:
        name = f"{self._resource.plural}.{self._resource.group}"
        crd = await self._context.kube.get(CRDS, "", name, metadata_only=True)
        metadata: Json = crd["metadata"] if crd else {}
        return metadata

    def _observe(self, obj: Json, *, deleted: bool, lane: Lane) -> None:
        metadata = obj["metadata"]
        name = (metadata.get("namespace", ""), metadata["name"])
        key = (self._label, *name)
        self._refused_unseen.discard(name)
        admitted = self._kind.filter.admits(obj)
        ending = deleted or "deletionTimestamp" in metadata
        if admitted and not ending:
            self._unseen.discard(name)
            mirrored = self._store(name, obj)
        else:
            mirrored = False
            self._context.problems.clear((*key, "refused"))
            row = self._rows.get(name)
            if row and (admitted or row[0] == metadata["uid"]):
                # In a list, an object that only the new config rejects has not changed: the config has.
                narrowed = (
                    lane is Lane.BULK and not admitted and any(k.filter.admits(obj) for k in self._former)
                )
                self._remove(name, metadata["uid"], "config" if narrowed else None, metadata, ending)
            elif admitted and not deleted and self._owed_a_tombstone(name, metadata):
                self._remove(name, metadata["uid"], None, metadata, ending)
        if deleted:
            self._context.finalizers.drop(key)
        else:
            self._context.finalizers.want(key, self._kind, self._resource, metadata, mirrored, lane)

    def _store(self, name: Name, obj: Json) -> bool:
        """Returns whether the object has a row, which may be its last good version."""
        key, uid = (self._label, *name), obj["metadata"]["uid"]
        row = self._rows.get(name)
        new = row is None or row[0] != uid
        try:
            payload = clean(self._kind, obj)
            data = canonical(payload)
            version = (uid, digest(data))
            if version != row:
                change = Change(
                    live_row(self._kind, self._label, uid, payload, data, version[1], new), len(data)
                )
                self._rows[name] = version
                self._context.committer.put(key, change)
        except ObjectError as error:
            self._context.problems.put((*key, "refused"), error, reference(obj))
            return not new
        self._context.problems.clear((*key, "refused"))
        return True

    def _owed_a_tombstone(self, name: Name, metadata: Json) -> bool:
        """Our finalizer says that it was mirrored once, maybe into a database that has since been lost."""
        ours = not self._kind.finalizers.isdisjoint(metadata.get("finalizers") or ())
        return ours and not self._context.finalizers.releasing((self._label, *name), metadata["uid"])

    def _remove(self, name: Name, uid: str, hold: str | None, last_seen: Json | None, seen: bool) -> None:
        self._rows.pop(name, None)
        self._unseen.discard(name)
        row = gone_row(self._kind, self._label, uid, name, hold, last_seen, seen)
        self._context.committer.put((self._label, *name), Change(row, origin=None if hold else self))

    @property
    def _former(self) -> tuple[Kind, ...]:
        return self._stored.former if self._stored else ()

    def _cause(self, name: Name) -> str | None:
        """Why a row is missing from the list, if that is known to be other than its deletion."""
        if not self._kind.filter.covers(name[0]):
            return "config"
        replaced = self._stored is not None and self._stored.crd_uid not in (None, self._crd)
        return "crd" if self._crd is None or replaced else None

    async def _sweep_after_each_list(self) -> None:
        context = self._context
        while True:
            await self._complete.wait()
            if self._unseen:
                await context.tally.gathered()
                if not self._complete.is_set():
                    continue
            self._complete.clear()
            inferred = "missing" if context.tally.too_many(str(self._kind)) else None
            for name in list(self._unseen):
                self._remove(name, self._rows[name][0], self._cause(name) or inferred, None, False)
            crd = self._crd
            await context.committer.flushed()
            if self._stored and crd is not None and crd != self._stored.crd_uid:
                await context.term.note_crd(self._label, crd)
                self._stored = replace(self._stored, crd_uid=crd)
            self.synced.set()

    async def _clear_up_after_former_configs(self) -> None:
        await self.synced.wait()
        if self._stored and self._stored.former:
            await release_leftovers(self._context, self._stored, self._kind)
            self._stored = replace(self._stored, former=())
