"""List, then watch, for ever. A sink hears `listed` only of a complete list, and misses nothing after it.

A watch is resumed only when the server ended it cleanly. Otherwise the server may have been restored,
and its resource versions may mean something new, so all starts again from discovery.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import aclosing
from typing import NoReturn, Protocol

from hubsync.kube import wire
from hubsync.kube.client import Kube
from hubsync.kube.discovery import Resource
from hubsync.kube.errors import ApiError, KubeError
from hubsync.model.json import Json
from hubsync.runtime.backoff import delay
from hubsync.runtime.supervise import together

# The server ends each watch after this long, which is how a quiet one is told from a dead one.
WATCH_SECONDS = 20
# A watch that has said nothing for this long is overdue, and its connection dead.
SILENCE_SECONDS = 27.0
# A server that ends every watch at once is asked no more often than this.
_FEWEST_SECONDS = 0.5
# Every retry is a full list, so this is longer than the wait for other failures.
_MOST_DELAY = 5.0
# A watch that lasted this long had recovered, and its failure starts the backoff anew.
_HEALTHY_SECONDS = 10.0


class Sink(Protocol):
    """A KubeError that a method raises is a failure like any other. Other exceptions end `follow`."""

    async def absent(self) -> None:
        """The kind is not served. Called once per absence."""

    async def listing(self, resource: Resource) -> None:
        """A full list begins."""

    async def page(self, items: list[Json]) -> None:
        """Part of the list. At most one more page is fetched until this returns."""

    async def listed(self) -> None:
        """The list was complete, over all namespaces. Events follow."""

    def event(self, deleted: bool, obj: Json) -> None:
        """An object changed. With a label selector, one that stops matching counts as deleted."""

    def failed(self, error: KubeError) -> None:
        """Changes may be missed from now until the next `listed`."""


async def follow(
    kube: Kube,
    group: str,
    kind: str,
    version: str | None,
    sink: Sink,
    *,
    namespaces: Iterable[str] = (),
    label_selector: str = "",
) -> NoReturn:
    scopes = sorted(set(namespaces))
    absent, failures = False, 0
    while True:
        watching_since = None
        try:
            resource = await kube.discovery.find(group, kind, version)
            if resource is None:
                if not absent:
                    await sink.absent()
                absent, failures = True, 0
                resource = await kube.discovery.wait_for(group, kind, version)
            absent = False
            starts = await _list(kube, resource, sink, scopes if resource.namespaced else [], label_selector)
            watching_since = time.monotonic()
            await together(
                *(
                    _watch(kube, resource, sink, scope, since, label_selector)
                    for scope, since in starts.items()
                )
            )
        except KubeError as error:
            sink.failed(error)
            if watching_since and time.monotonic() - watching_since > _HEALTHY_SECONDS:
                failures = 0
            await asyncio.sleep(delay(failures, first=0.1, most=_MOST_DELAY))
            failures += 1
            if watching_since or (isinstance(error, ApiError) and error.status == 404):
                kube.discovery.refresh()


async def _list(
    kube: Kube, resource: Resource, sink: Sink, namespaces: list[str], label_selector: str
) -> dict[str, str]:
    """Give the sink every object, and return the version at which each namespace was read."""
    starts = {}
    await sink.listing(resource)
    for namespace in namespaces or [""]:
        async with aclosing(kube.versioned_pages(resource, namespace, label_selector)) as pages:
            async for items, version in pages:
                starts[namespace] = version
                await sink.page(items)
                del items  # Or it would live on while the next page is parsed.
    await sink.listed()
    return starts


async def _watch(
    kube: Kube, resource: Resource, sink: Sink, namespace: str, since: str, label_selector: str
) -> NoReturn:
    while True:
        started = time.monotonic()
        stream = kube.watch(
            resource,
            namespace,
            since=since,
            label_selector=label_selector,
            seconds=WATCH_SECONDS,
            silence=SILENCE_SECONDS,
        )
        async with aclosing(stream):
            async for lines in stream:
                for line in lines:
                    since = _deliver(resource, sink, line)
        await asyncio.sleep(max(0, started + _FEWEST_SECONDS - time.monotonic()))


def _deliver(resource: Resource, sink: Sink, line: bytes) -> str:
    """Pass one event on, and return the version from which to resume after it."""
    match wire.decode(line):
        case {"type": "ERROR", "object": status}:
            raise ApiError(f"watch {resource}", status.get("code", 500), status)
        case {"type": change, "object": {"metadata": {"resourceVersion": str(version)}} as obj}:
            if change != "BOOKMARK":
                sink.event(change == "DELETED", obj)
            return version
    raise KubeError(f"cannot watch {resource}: the answer is not a watch event")
