"""Taking our traces off a cluster, with no database. It deletes no object, and one role never touches the other's."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field

from hubsync.kube.client import Kube
from hubsync.kube.discovery import Resource
from hubsync.kube.errors import ApiError, KubeError
from hubsync.kube.finalizers import release
from hubsync.model import markers
from hubsync.model.errors import UsageError
from hubsync.model.json import Json
from hubsync.model.kinds import HOH, Kind
from hubsync.runtime.supervise import together

# As many writes at once as the services make. Lists are heavier, and each keeps a page in memory.
_WRITES = 32
_LISTS = 8
# A running service answers our write within milliseconds. This allows for a busy one.
_RETURN_SECONDS = 2.0


@dataclass(frozen=True)
class Trace:
    """What one role leaves on objects. `remove` returns whether there was still any."""

    label_selector: str
    on: Callable[[Json], bool]
    remove: Callable[[Kube, Resource, Json], Awaitable[bool]]


@dataclass
class Outcome:
    released: Counter[Resource] = field(default_factory=Counter)
    # Objects that had the trace again when they were listed a second time.
    returned: int = 0
    # Kinds that nobody named and that could not be listed, as is usual with few rights.
    unread: dict[Resource, ApiError] = field(default_factory=dict)
    # The first error of each kind that may have traces left.
    failed: dict[Resource, KubeError] = field(default_factory=dict)


def _our_finalizers(obj: Json) -> set[str]:
    """By their form, since the config that named one may be gone."""
    names = obj["metadata"].get("finalizers") or ()
    return {name for name in names if name.startswith(f"{HOH}/") and name.endswith("-cleanup")}


async def _unmark(kube: Kube, resource: Resource, obj: Json) -> bool:
    metadata = obj["metadata"]
    patch = markers.unmarking(metadata["uid"], None)
    try:
        await kube.merge_patch(resource, metadata.get("namespace", ""), metadata["name"], patch)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        return False
    return True


FINALIZERS = Trace(
    "",
    lambda obj: bool(_our_finalizers(obj)),
    lambda kube, resource, obj: release(kube, resource, obj, _our_finalizers(obj)),
)
MARKERS = Trace(f"{markers.MANAGED}=true", markers.is_copy, _unmark)


async def choose(kube: Kube, kinds: Iterable[Kind], only: str | None) -> dict[Resource, bool]:
    """The resources to go through, each with whether it was named, and so must be readable."""
    found = {(each.group, each.kind): (each, False) for each in await kube.discovery.all()}
    found.pop(("", "Secret"), None)  # Never mirrored, so never read.
    for kind in kinds:
        if resource := await kube.discovery.find(kind.group, kind.name, kind.version):
            found[kind.group, kind.name] = resource, True
    if only is None:
        return dict(found.values())
    name, _, group = only.lower().partition(".")
    matches = {
        each: named
        for each, named in found.values()
        if name in (each.kind.lower(), each.plural, *each.short_names) and group in ("", each.group)
    }
    if not matches:
        raise UsageError(f"--kind: this cluster serves no kind {only!r} that hubsync could have touched")
    return dict.fromkeys([each for each in matches if matches[each]] or matches, True)


class Sweep:
    """With `namespaces`, it leaves the others alone: another installation may be mirroring them."""

    def __init__(self, kube: Kube, trace: Trace, namespaces: Sequence[str] = ()) -> None:
        self._kube = kube
        self._trace = trace
        self._namespaces = namespaces
        self._outcome = Outcome()
        self._writes = asyncio.Semaphore(_WRITES)
        self._lists = asyncio.Semaphore(_LISTS)

    async def run(self, resources: dict[Resource, bool]) -> Outcome:
        await self._visit_all(resources, self._release)
        if self._outcome.released:
            await asyncio.sleep(_RETURN_SECONDS)
            clean = self._outcome.released.keys() - self._outcome.failed.keys()
            await self._visit_all({each: resources[each] for each in clean}, self._count)
        return self._outcome

    async def _visit_all(
        self, resources: dict[Resource, bool], act: Callable[[Resource, Json], Awaitable[None]]
    ) -> None:
        async def visit(resource: Resource, namespace: str) -> None:
            pages = self._kube.pages(
                resource, namespace, label_selector=self._trace.label_selector, metadata_only=True
            )
            try:
                async with self._lists:
                    async for page in pages:
                        await asyncio.gather(*(act(resource, obj) for obj in page if self._trace.on(obj)))
            except KubeError as error:
                # A link that broke says nothing of our rights, and must not pass for a clean cluster.
                if resources[resource] or not isinstance(error, ApiError):
                    self._outcome.failed.setdefault(resource, error)
                else:
                    self._outcome.unread[resource] = error

        await together(
            *(
                visit(resource, namespace)
                for resource in resources
                for namespace in (self._namespaces if resource.namespaced else ()) or [""]
            )
        )

    async def _release(self, resource: Resource, obj: Json) -> None:
        try:
            async with self._writes:
                if await self._trace.remove(self._kube, resource, obj):
                    self._outcome.released[resource] += 1
        except KubeError as error:
            self._outcome.failed.setdefault(resource, error)

    async def _count(self, resource: Resource, obj: Json) -> None:
        self._outcome.returned += 1
