"""What the mirror cannot do, kept equal in Postgres and told once in the log and as a Kubernetes Event."""

import asyncio
import itertools
from contextlib import suppress
from datetime import UTC, datetime

from hubsync.kube.client import Kube
from hubsync.kube.discovery import EVENTS
from hubsync.kube.errors import KubeError
from hubsync.model.json import Json
from hubsync.model.text import storable
from hubsync.runtime import metrics
from hubsync.runtime.log import log
from hubsync.runtime.supervise import together
from hubsync.store.mirror import ProblemKey, Term

# More than this many say nothing new, and each write sends them all.
_MOST_STORED = 10_000
# A thousand objects that fail alike must not become a thousand requests and log lines at once.
_MOST_TOLD = 20
# Problems come in bursts, and the many that pass with one retry need not be written.
_GATHER_SECONDS = 0.2


def reference(obj: Json) -> Json:
    """What an Event needs to name an object."""
    named = {key: obj["metadata"][key] for key in ("namespace", "name", "uid") if key in obj["metadata"]}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **named}


class Problems:
    def __init__(self, kube: Kube, term: Term) -> None:
        self._kube = kube
        self._term = term
        self._standing: dict[ProblemKey, str] = {}
        self._about: dict[ProblemKey, Json] = {}
        self._stored: dict[ProblemKey, str] | None = None
        self._changed = asyncio.Event()
        self._turn = asyncio.Lock()

    def put(self, key: ProblemKey, error: Exception | str, about: Json | None = None) -> None:
        metrics.errors.labels(cause=key[3]).inc()
        message = storable(str(error))
        if self._standing.get(key) != message:
            self._standing[key] = message
            if about:
                self._about[key] = about
            self._changed.set()

    def clear(self, key: ProblemKey) -> None:
        if self._standing.pop(key, None) is not None:
            self._about.pop(key, None)
            self._changed.set()

    def message(self, key: ProblemKey) -> str | None:
        return self._standing.get(key)

    def named(self, kind: str, cause: str) -> list[ProblemKey]:
        return [key for key in self._standing if key[0] == kind and key[3] == cause]

    async def run(self, after: asyncio.Event) -> None:
        """Begins once `after` is set, so that a problem that outlives a restart is not cleared meanwhile."""
        await after.wait()
        while True:
            await asyncio.sleep(_GATHER_SECONDS)
            await self.store()
            await self._changed.wait()

    async def store(self) -> None:
        async with self._turn:
            stored = await self._term.problems() if self._stored is None else self._stored
            self._changed.clear()
            self._stored = standing = dict(itertools.islice(self._standing.items(), _MOST_STORED))
            if standing != stored:
                await self._term.put_problems(standing)
        new = [(key, message) for key, message in standing.items() if stored.get(key) != message]
        await together(*(self._tell(*problem) for problem in new[:_MOST_TOLD]))

    async def _tell(self, key: ProblemKey, message: str) -> None:
        kind, namespace, name, cause = key
        log.warning("problem", kind=kind, namespace=namespace, name=name, cause=cause, error=message)
        if about := self._about.get(key):
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            event = {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"generateName": "hubsync-", "namespace": namespace or "default"},
                "involvedObject": about,
                "type": "Warning",
                "reason": "NotMirrored",
                "message": message,
                "source": {"component": "hubsync"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
            with suppress(KubeError):  # It is in Postgres and the log already.
                await self._kube.create(EVENTS, event)
