"""Which kinds a server has. A kind is absent only when a server that has finished starting says so."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from hubsync.kube import wire
from hubsync.kube.errors import ApiError, KubeError, Unreachable
from hubsync.kube.transport import Request, Transport
from hubsync.model.json import Json

T = TypeVar("T")

# How soon a new CRD is noticed. All who wait wake on the same beat, and so share one request.
POLL_SECONDS = 2.0
# Shorter than the beat, so that each beat asks afresh.
_CACHE_SECONDS = 1.0

# Servers before 1.27 have neither aggregated form, and answer with the names of their groups alone.
_ACCEPT = (
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,"
    "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json"
)


@dataclass(frozen=True, slots=True)
class Resource:
    group: str
    version: str
    kind: str
    plural: str
    singular: str
    namespaced: bool
    short_names: tuple[str, ...] = ()
    has_status: bool = False

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        path = f"{_root(self.group)}/{self.api_version}"
        if namespace and self.namespaced:
            path += f"/namespaces/{quote(namespace, safe='')}"
        path += f"/{self.plural}"
        if name:
            path += f"/{quote(name, safe='')}"
        return f"{path}/{subresource}" if subresource else path


NAMESPACES = Resource("", "v1", "Namespace", "namespaces", "namespace", False, ("ns",), True)
CONFIGMAPS = Resource("", "v1", "ConfigMap", "configmaps", "configmap", True, ("cm",))
EVENTS = Resource("", "v1", "Event", "events", "event", True, ("ev",))
CRDS = Resource(
    "apiextensions.k8s.io",
    "v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    "customresourcedefinition",
    False,
    ("crd", "crds"),
    True,
)


@dataclass(slots=True)
class _Catalog:
    """One answer of /api or /apis: each group's versions, the preferred one first."""

    groups: dict[str, list[Json]]
    body: bytes
    etag: str
    # Whether the server was known to be ready before it gave this answer.
    settled: bool = False


class Discovery:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._catalogs: dict[str, _Catalog] = {}
        self._answers: dict[str, tuple[asyncio.Task[Any], float]] = {}
        self._in_flight: set[asyncio.Task[Any]] = set()
        self._refreshed = asyncio.Event()

    async def find(self, group: str, kind: str, version: str | None = None) -> Resource | None:
        """The kind in that version if it is served, else in the most preferred version that has it."""
        root = _root(group)
        catalog = await self._catalog(root)
        found = await self._search(catalog, group, kind, version)
        if found or catalog.settled:
            return found
        catalog = await self._shared(f"settled {root}", lambda: self._settle(root))
        return await self._search(catalog, group, kind, version)

    async def all(self) -> list[Resource]:
        """Each kind that can be listed and watched, once. An aggregated API that is down is left out."""
        found: dict[tuple[str, str], Resource] = {}
        for root in ("/api", "/apis"):
            for group, versions in (await self._catalog(root)).groups.items():
                for version in versions:
                    for entry in await self._entries(group, version) or ():
                        if {"list", "watch"} <= set(entry.get("verbs") or ()):
                            resource = _resource(group, version["version"], entry)
                            found.setdefault((group, resource.kind), resource)
        return list(found.values())

    def refresh(self) -> None:
        """Drop the cache, and wake those who wait for a kind."""
        self._answers.clear()
        self._refreshed.set()
        self._refreshed = asyncio.Event()

    async def wait_for(self, group: str, kind: str, version: str | None = None) -> Resource:
        while True:
            refreshed = self._refreshed  # Taken first, or a refresh during the request would be missed.
            if found := await self.find(group, kind, version):
                return found
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS - time.monotonic() % POLL_SECONDS):
                    await refreshed.wait()

    async def close(self) -> None:
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)

    async def _search(self, catalog: _Catalog, group: str, kind: str, wanted: str | None) -> Resource | None:
        for version in sorted(catalog.groups.get(group, ()), key=lambda each: each["version"] != wanted):
            entries = await self._entries(group, version)
            if entries is None:
                raise KubeError(
                    f"cannot tell whether {kind} is served: the API {group}/{version['version']} is not "
                    "answering: check its APIService"
                )
            for entry in entries:
                if (entry.get("responseKind") or {}).get("kind") == kind:
                    return _resource(group, version["version"], entry)
        return None

    async def _entries(self, group: str, version: Json) -> list[Json] | None:
        """A version's resources, or None if the server behind it is down."""
        if path := version.get("path"):
            return await self._shared(path, lambda: self._fetch_entries(path))
        return None if version.get("freshness") == "Stale" else version.get("resources") or []

    async def _catalog(self, root: str) -> _Catalog:
        return await self._shared(root, lambda: self._fetch_catalog(root))

    async def _shared(self, key: str, fetch: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """The answer of a request that is in flight or was just made, else of a new one."""
        task, asked_at = self._answers.get(key, (None, 0.0))
        if task is None or (task.done() and time.monotonic() - asked_at > _CACHE_SECONDS):
            task = asyncio.create_task(fetch())
            self._answers[key] = task, time.monotonic()
            self._in_flight.add(task)
            task.add_done_callback(self._landed)
        answer: T = await asyncio.shield(task)
        return answer

    def _landed(self, task: asyncio.Task[Any]) -> None:
        self._in_flight.discard(task)
        if task.cancelled() or task.exception():
            self._answers = {key: answer for key, answer in self._answers.items() if answer[0] is not task}

    async def _settle(self, root: str) -> _Catalog:
        """A server that is starting answers before it has read its CRDs, so ask again once it is ready."""
        try:
            await self._transport.send(Request("GET", "/readyz", "get", "/readyz"))
        except ApiError as error:
            if error.status not in (403, 404):  # A gateway may hide the probe.
                raise KubeError("cannot tell which kinds are served: the API server is not ready") from None
        catalog = await self._fetch_catalog(root)
        catalog.settled = True
        return catalog

    async def _fetch_catalog(self, root: str) -> _Catalog:
        known = self._catalogs.get(root)
        request = Request("GET", root, "get", root, accept=_ACCEPT, etag=known.etag if known else "")
        body, etag = await self._transport.send_for_etag(request)
        if known and (body == known.body or (known.etag and not body)):
            return known
        catalog = self._catalogs[root] = _Catalog(_groups(wire.decode(body)), body, etag)
        return catalog

    async def _fetch_entries(self, path: str) -> list[Json] | None:
        """An older server's list of resources, in the aggregated form."""
        try:
            listed = wire.decode(await self._transport.send(Request("GET", path, "get", path)))["resources"]
        except ApiError as error:
            if error.status not in (404, 503):
                raise
            return [] if error.status == 404 else None
        names = {each["name"] for each in listed}
        return [
            {
                **each,
                "resource": each["name"],
                "responseKind": {"kind": each["kind"]},
                "singularResource": each.get("singularName"),
                "scope": "Namespaced" if each["namespaced"] else "Cluster",
                "subresources": [{"subresource": "status"}] if f"{each['name']}/status" in names else [],
            }
            for each in listed
            if "/" not in each["name"]
        ]


def _root(group: str) -> str:
    return "/apis" if group else "/api"


def _groups(answer: object) -> dict[str, list[Json]]:
    match answer:
        case {"kind": "APIGroupDiscoveryList", "items": items}:
            return {item["metadata"].get("name", ""): item.get("versions") or [] for item in items or ()}
        case {"kind": "APIVersions", "versions": versions}:
            return {"": [{"version": version, "path": f"/api/{version}"} for version in versions]}
        case {"kind": "APIGroupList", "groups": groups}:
            return {
                group["name"]: [
                    {**each, "path": f"/apis/{each['groupVersion']}"} for each in group["versions"]
                ]
                for group in groups
            }
    raise Unreachable("the answer lists no API groups: check that the server is a Kubernetes API server")


def _resource(group: str, version: str, entry: Json) -> Resource:
    kind = entry["responseKind"]["kind"]
    return Resource(
        group,
        version,
        kind,
        entry["resource"],
        entry.get("singularResource") or kind.lower(),
        entry["scope"] == "Namespaced",
        tuple(entry.get("shortNames") or ()),
        any(each["subresource"] == "status" for each in entry.get("subresources") or ()),
    )
