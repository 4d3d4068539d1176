"""The verbs of Kubernetes, on plain JSON. Reads are consistent, and a delete always names a UID."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from urllib.parse import quote, urlencode

from hubsync.kube import wire
from hubsync.kube.credentials import Credentials
from hubsync.kube.discovery import NAMESPACES, Discovery, Resource
from hubsync.kube.errors import ApiError, KubeError
from hubsync.kube.transport import Request, TooLarge, Transport
from hubsync.model.json import Json
from hubsync.model.markers import MANAGER

# Small, so that the caller has work early, and we learn how large the objects are.
_FIRST_PAGE_ITEMS = 250
# Parsed, a page takes about eight times its bytes. For each page the server counts all the rest.
_PAGE_BYTES = 1 << 20
# A page that meets far larger objects than the last is dropped at this size, and asked for in smaller parts.
_MOST_PAGE_BYTES = 12 << 20
_SHRINK = 16

_JSON = "application/json"
_METADATA = f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{_JSON}"
_METADATA_LIST = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{_JSON}"

# No object has this version, so an apply that names it can only create.
ONLY_IF_ABSENT = "1"


class Kube:
    def __init__(self, transport: Transport, default_namespace: str) -> None:
        self._transport = transport
        self.default_namespace = default_namespace
        self.discovery = Discovery(transport)

    def congested(self) -> bool:
        """True shortly after a 429, a timeout or a run of slow answers."""
        return self._transport.congested()

    async def cluster_id(self) -> str:
        """The UID of kube-system, which lasts as long as the cluster. Read afresh each time."""
        namespace = await self.get(NAMESPACES, "", "kube-system", metadata_only=True)
        if namespace is None:
            raise KubeError("cannot identify the cluster: it has no kube-system namespace yet")
        return str(namespace["metadata"]["uid"])

    async def get(
        self, resource: Resource, namespace: str, name: str, *, metadata_only: bool = False
    ) -> Json | None:
        request = _about("GET", "get", resource, namespace, name)
        request.accept = _METADATA if metadata_only else _JSON
        try:
            return _typed(resource, await self._object(request))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def pages(
        self,
        resource: Resource,
        namespace: str = "",
        *,
        label_selector: str = "",
        field_selector: str = "",
        metadata_only: bool = False,
    ) -> AsyncGenerator[list[Json], None]:
        """All objects as of one moment. The list is complete only if this ends without an error."""
        pages = self.versioned_pages(resource, namespace, label_selector, field_selector, metadata_only)
        async with aclosing(pages):
            async for items, _ in pages:
                yield items

    async def versioned_pages(
        self,
        resource: Resource,
        namespace: str = "",
        label_selector: str = "",
        field_selector: str = "",
        metadata_only: bool = False,
    ) -> AsyncGenerator[tuple[list[Json], str], None]:
        """As `pages`, each with the resourceVersion from which to watch."""

        async def fetch(limit: int, token: str) -> bytes:
            while True:
                query = {"labelSelector": label_selector, "fieldSelector": field_selector, "continue": token}
                request = _across("list", resource, namespace, {**query, "limit": limit})
                request.accept = _METADATA_LIST if metadata_only else _JSON
                try:
                    return await self._transport.send(
                        request, most_bytes=_MOST_PAGE_BYTES if limit > 1 else None
                    )
                except TooLarge:
                    limit = max(1, limit // _SHRINK)

        api_version, kind = resource.api_version, resource.kind
        coming = asyncio.create_task(fetch(_FIRST_PAGE_ITEMS, ""))
        try:
            while True:
                body = await coming
                page = wire.decode(body)
                if not (isinstance(page, dict) and "items" in page and "metadata" in page):
                    raise KubeError(f"cannot list {resource}: the answer is not a list")
                items, token = page["items"] or [], page["metadata"].get("continue")
                if token:
                    limit = _PAGE_BYTES * len(items) // len(body) if items else _FIRST_PAGE_ITEMS
                    coming = asyncio.create_task(fetch(max(1, limit), token))
                    await asyncio.sleep(0)  # The request leaves now, even if the caller never suspends.
                del body
                for item in items:
                    item["apiVersion"] = api_version
                    item["kind"] = kind
                yield items, page["metadata"].get("resourceVersion", "")
                if not token:
                    return
                del page, items
        finally:
            coming.cancel()
            await asyncio.gather(coming, return_exceptions=True)

    def watch(
        self,
        resource: Resource,
        namespace: str,
        *,
        since: str,
        label_selector: str,
        seconds: int,
        silence: float,
    ) -> AsyncGenerator[list[bytes], None]:
        """The lines of one watch, which the server ends after `seconds`. `watch.follow` builds on this."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": since,
            "labelSelector": label_selector,
            "timeoutSeconds": seconds,
        }
        return self._transport.stream(_across("watch", resource, namespace, query), silence=silence)

    async def apply(
        self,
        resource: Resource,
        obj: Json,
        *,
        dry_run: bool = False,
        subresource: str = "",
        manager: str = MANAGER,
    ) -> Json:
        """Apply server-side, by force. The uid and resourceVersion that `obj` carries are preconditions."""
        metadata = obj["metadata"]
        request = _about(
            "PATCH", "patch", resource, metadata.get("namespace", ""), metadata["name"], subresource
        )
        # Validation would parse the body again to warn of repeated keys. An apply refuses unknown fields anyway.
        request.path += _write_query(dry_run, quote(manager, safe="")) + "&force=true&fieldValidation=Ignore"
        request.body, request.content_type = wire.encode_for_apply(obj), "application/apply-patch+yaml"
        return await self._object(request)

    async def json_patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        operations: Sequence[Json],
        *,
        dry_run: bool = False,
        want_body: bool = True,
    ) -> Json:
        """The patched object, or {} without `want_body`. A failed `test` operation is a 422."""
        request = _about("PATCH", "patch", resource, namespace, name)
        request.path += _write_query(dry_run)
        request.body, request.content_type = wire.encode(operations), "application/json-patch+json"
        if want_body:
            return await self._object(request)
        request.accept = _METADATA
        await self._transport.send(request)
        return {}

    async def merge_patch(
        self,
        resource: Resource,
        namespace: str,
        name: str,
        patch: Json,
        *,
        subresource: str = "",
        dry_run: bool = False,
    ) -> Json:
        request = _about("PATCH", "patch", resource, namespace, name, subresource)
        request.path += _write_query(dry_run)
        request.body, request.content_type = wire.encode(patch), "application/merge-patch+json"
        return await self._object(request)

    async def create(self, resource: Resource, obj: Json, *, dry_run: bool = False) -> Json:
        """Never for a copy: later applies would not remove the fields that this sets."""
        request = _across("create", resource, obj["metadata"].get("namespace", ""), {})
        request.method, request.body = "POST", wire.encode(obj)
        request.path += _write_query(dry_run)
        return await self._object(request)

    async def delete(
        self, resource: Resource, namespace: str, name: str, *, uid: str, resource_version: str | None
    ) -> None:
        """Delete that very object. It is a 404 if none has the name, and a 409 if a precondition fails."""
        preconditions = {"uid": uid or "", "resourceVersion": resource_version}
        request = _about("DELETE", "delete", resource, namespace, name)
        request.body = wire.encode({"preconditions": preconditions, "propagationPolicy": "Background"})
        await self._transport.send(request)

    async def _object(self, request: Request) -> Json:
        answer = wire.decode(await self._transport.send(request))
        if not (isinstance(answer, dict) and "metadata" in answer):
            raise KubeError(f"cannot {request}: the answer is not a Kubernetes object")
        return answer


@asynccontextmanager
async def connect(kubeconfig: str | None, context: str | None = None) -> AsyncIterator[Kube]:
    """A client by a KUBECONFIG-style list, else as the pod, else by ~/.kube/config. It sends nothing."""
    credentials = Credentials(kubeconfig, context)
    await credentials.check()
    transport = Transport(credentials)
    kube = Kube(transport, credentials.namespace)
    try:
        yield kube
    finally:
        await kube.discovery.close()
        await transport.close()


def _about(
    method: str, verb: str, resource: Resource, namespace: str, name: str, subresource: str = ""
) -> Request:
    # Without a name the path is the whole collection's, and a delete would take all of it.
    if name in ("", ".", ".."):
        raise KubeError(f"cannot {verb} {resource}: {name!r} is not an object's name")
    target = f"{resource}/{subresource}" if subresource else str(resource)
    where = f"{namespace}/{name}" if namespace and resource.namespaced else name
    return Request(method, resource.path(namespace, name, subresource), verb, target, where)


def _across(verb: str, resource: Resource, namespace: str, query: Json) -> Request:
    path = resource.path(namespace)
    if query:
        path += "?" + urlencode({key: value for key, value in query.items() if value})
    return Request(
        "GET", path, verb, str(resource), f"in {namespace}" if namespace and resource.namespaced else ""
    )


def _write_query(dry_run: bool, manager: str = MANAGER) -> str:
    return f"?fieldManager={manager}&dryRun=All" if dry_run else f"?fieldManager={manager}"


def _typed(resource: Resource, obj: Json) -> Json:
    """An answer with metadata only calls itself PartialObjectMetadata."""
    obj["apiVersion"], obj["kind"] = resource.api_version, resource.kind
    return obj
