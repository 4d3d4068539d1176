"""The furthest cursor that this cluster has acted on, and the labels under which it did.

A database that has lost commits must not pass for current. Each copy carries the cursor at which it was written,
which costs no extra request. What leaves no copy behind, a deletion or a change of labels, is first recorded in a
ConfigMap.
"""

import asyncio

from hubsync.kube.client import ONLY_IF_ABSENT, Kube
from hubsync.kube.discovery import CONFIGMAPS
from hubsync.kube.errors import ApiError
from hubsync.model.json import Json
from hubsync.model.markers import Cursor
from hubsync.model.targets import LOCAL_RESOURCE

NAME = "hubsync-leaf"
# A middle tier that mirrors ConfigMaps must not send this one further down.
_LOCAL = {LOCAL_RESOURCE: ""}


class Record:
    """It outlives sessions, so a reconnection remembers more than the ConfigMap does."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self.cursor: Cursor | None = None
        self.labels: Json | None = None
        # A cursor found on a copy that the database did not vouch for. The next session starts from it.
        self.doubted: Cursor | None = None
        self._kube = kube
        self._namespace = namespace
        self._saved: Cursor | None = None
        self._version = ONLY_IF_ABSENT
        self._turn = asyncio.Lock()

    async def load(self) -> None:
        found = await self._kube.get(CONFIGMAPS, self._namespace, NAME)
        self._version = found["metadata"]["resourceVersion"] if found else ONLY_IF_ABSENT
        data = (found and found.get("data")) or {}
        self._saved = Cursor.parse(data.get("cursor", ""))
        self.labels = (
            dict(pair.partition("=")[::2] for pair in data["labels"].split()) if "labels" in data else None
        )
        self.note(self._saved)

    def note(self, cursor: Cursor | None) -> None:
        if cursor and (self.cursor is None or cursor[:2] >= self.cursor[:2]):
            self.cursor = cursor

    async def save(self, labels: Json, *, deleting: bool) -> None:
        """Write it if this is a new era or new labels, or a deletion follows that the ConfigMap is too old for."""
        needed = self.cursor
        async with self._turn:
            assert needed
            assert self.cursor
            saved, cursor = self._saved, self.cursor
            if (
                saved
                and saved.era == needed.era
                and labels == self.labels
                and not (deleting and saved < needed)
            ):
                return
            data = {
                "cursor": str(cursor),
                "labels": " ".join(f"{key}={labels[key]}" for key in sorted(labels)),
            }
            try:
                await self._write(data)
            except ApiError as error:
                if (
                    error.status == 409
                ):  # The precondition keeps a deposed process from putting an old cursor back.
                    await self.load()
                raise
            self._saved, self.labels = cursor, labels

    async def _write(self, data: Json) -> None:
        metadata = {
            "namespace": self._namespace,
            "name": NAME,
            "annotations": _LOCAL,
            "resourceVersion": self._version,
        }
        obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        self._version = (await self._kube.apply(CONFIGMAPS, obj))["metadata"]["resourceVersion"]
