"""The hub against the tables. Objects are filtered and cleaned by each kind's stored definition, as the mirror does."""

from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, suppress
from typing import NamedTuple

from hubsync.cli.output import note
from hubsync.kube.client import Kube
from hubsync.kube.discovery import Resource
from hubsync.kube.errors import ApiError
from hubsync.model import directives
from hubsync.model.cleaning import clean
from hubsync.model.digests import canonical, digest
from hubsync.model.errors import HubsyncError, ObjectError
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.store import fleet, stored
from hubsync.store.connection import Database
from hubsync.store.fleet import Subject
from hubsync.store.stored import Stamp, Stored

PLACEMENT = directives.KIND
# Up to this many objects are read again one by one. For more, a list is cheaper.
_MOST_SINGLY = 30


class Scope(NamedTuple):
    """None means any."""

    kind: str
    namespace: str | None = None
    name: str | None = None


def _difference(live: Stamp | None, row: Stored | None) -> str | None:
    if row is None:
        return live and "on the hub, but not in the tables"
    if row.held:
        return 'held: see "hubsync holds list"'
    if live is None:
        return "in the tables, but not on the hub"
    if live.uid != row.stamp.uid:
        return "the hub has another object of this name"
    return None if live == row.stamp and live.content is not None else "the contents differ"


class Comparison:
    def __init__(self, db: Database, kube: Kube, kinds: dict[str, Kind | None], *, thorough: bool) -> None:
        self.kinds = kinds
        self.seen: set[Subject] = set()
        self._db = db
        self._kube = kube
        self._thorough = thorough

    async def require_same_hub(self) -> None:
        mirrored = (await fleet.hub(self._db))["cluster_id"]
        try:
            found = await self._kube.cluster_id()
        except ApiError as error:
            # A pipeline's account may see one namespace only. Another cluster's UIDs would never match anyway.
            if error.status != 403:
                raise
            return
        if mirrored not in (None, found):
            raise HubsyncError(
                f"the kubeconfig is for the cluster {found}, but this database mirrors {mirrored}: "
                "use the top hub's, with --kubeconfig or --context"
            )

    def everything(self, namespace: str | None) -> list[Scope]:
        return [*(Scope(label, namespace) for label in self.kinds), Scope(PLACEMENT, "", namespace)]

    async def differences(self, scopes: Iterable[Scope]) -> dict[Subject, str]:
        found = {}
        for scope in scopes:
            try:
                live = await self._on_hub(scope)
            except ApiError as error:
                if self._thorough or scope.kind != PLACEMENT or error.status != 403:
                    raise
                note("warning: not allowed to read NamespacePlacements, so a change to one is not waited for")
                continue
            if scope.kind == PLACEMENT:
                rows = await stored.directives(self._db, PLACEMENT, scope.name)
            else:
                rows = await stored.objects(self._db, *scope, rehash=self._thorough)
            self.seen.update(live, rows)
            for subject in live.keys() | rows.keys():
                if difference := _difference(live.get(subject), rows.get(subject)):
                    found[subject] = difference
        return dict(sorted(found.items()))

    async def remaining(self, differing: dict[Subject, str], namespace: str | None) -> dict[Subject, str]:
        """Those that differ still. One that has matched is done with, so steady edits cannot keep a wait going."""
        scopes = [Scope(*subject) for subject in differing]
        if len(scopes) > _MOST_SINGLY:
            kinds = {subject.kind for subject in differing}
            scopes = [scope for scope in self.everything(namespace) if scope.kind in kinds]
        return {
            subject: text
            for subject, text in (await self.differences(scopes)).items()
            if subject in differing
        }

    async def explained(self, differing: dict[Subject, str]) -> dict[Subject, str]:
        """With the hub service's own word, where it has one."""
        told = {
            Subject(row["kind"], row["namespace"] or "", row["name"]): row["message"]
            for row in await fleet.problems().equal(source="hub").fetch(self._db)
        }
        return {each: f"{text}: {told[each]}" if each in told else text for each, text in differing.items()}

    async def _on_hub(self, scope: Scope) -> dict[Subject, Stamp]:
        find, kind = self._kube.discovery.find, self.kinds.get(scope.kind)
        if scope.kind == PLACEMENT:
            resource = await find(directives.GROUP, PLACEMENT, directives.VERSION)
        else:
            resource = await find(kind.group, kind.name, kind.version) if kind else None
        found: dict[Subject, Stamp] = {}
        if resource is None:
            return found
        async for obj in self._read(resource, scope, kind.filter.watch_namespaces if kind else ()):
            metadata = obj["metadata"]
            content: bytes | int | None = None
            if kind is None:
                content = metadata.get("generation")
            elif "deletionTimestamp" in metadata or not kind.filter.admits(obj):
                continue
            else:
                with suppress(ObjectError):
                    content = digest(canonical(clean(kind, obj)))
            subject = Subject(scope.kind, metadata.get("namespace", ""), metadata["name"])
            found[subject] = Stamp(metadata["uid"], content)
        return found

    async def _read(self, resource: Resource, scope: Scope, watched: tuple[str, ...]) -> AsyncIterator[Json]:
        if scope.name is not None:
            if obj := await self._kube.get(resource, scope.namespace or "", scope.name):
                yield obj
            return
        if resource.namespaced:
            namespaces = (scope.namespace,) if scope.namespace else watched or ("",)
        else:
            namespaces = () if scope.namespace else ("",)
        for namespace in namespaces:
            async with aclosing(self._kube.pages(resource, namespace)) as pages:
                async for items in pages:
                    for obj in items:
                        yield obj
