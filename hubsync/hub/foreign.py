"""On a cluster that the database does not mirror, the hub service only lets deletions finish."""

from hubsync.kube.client import Kube
from hubsync.kube.discovery import Resource
from hubsync.kube.errors import KubeError
from hubsync.kube.finalizers import release
from hubsync.kube.watch import follow
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.runtime.queue import Lane, Timers, WorkQueue
from hubsync.runtime.supervise import Failures, together


class Releaser:
    _resource: Resource

    def __init__(self, kube: Kube, kind: Kind) -> None:
        self._kube = kube
        self._kind = kind
        self._ending: dict[str, Json] = {}
        self._queue = WorkQueue(self._release, concurrency=8, congested=kube.congested)
        self._timers = Timers[str](lambda uid: self._queue.add(uid, Lane.RETRY))
        self._failures = Failures(str(kind))

    async def run(self) -> None:
        kind = self._kind
        watch = follow(
            self._kube, kind.group, kind.name, kind.version, self, namespaces=kind.filter.watch_namespaces
        )
        try:
            await together(watch, self._queue.run())
        finally:
            self._timers.close()

    async def _release(self, uid: str) -> None:
        try:
            if uid in self._ending:
                await release(self._kube, self._resource, self._ending[uid], self._kind.finalizers)
        except KubeError as error:
            self.failed(error)
            self._timers.retry(uid)
        else:
            self._ending.pop(uid, None)
            self._timers.forget(uid)

    async def absent(self) -> None: ...

    async def listing(self, resource: Resource) -> None:
        self._resource = resource

    async def page(self, items: list[Json]) -> None:
        for obj in items:
            self.event(False, obj)

    async def listed(self) -> None: ...

    def event(self, deleted: bool, obj: Json) -> None:
        metadata = obj["metadata"]
        if "deletionTimestamp" in metadata and not deleted:
            self._ending[metadata["uid"]] = {"metadata": metadata}
            self._queue.add(metadata["uid"], Lane.URGENT)

    def failed(self, error: KubeError) -> None:
        self._failures.report(error)
