"""Namespaces that copies need. They are made once, however many workers miss them, and are never ours to delete."""

import asyncio
import time
from collections import defaultdict

from hubsync.kube.client import Kube
from hubsync.kube.discovery import NAMESPACES
from hubsync.kube.errors import ApiError
from hubsync.model.markers import RECLAIMABLE


class Namespaces:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._made_at: dict[str, float] = {}

    async def make(self, name: str, missed_at: float) -> None:
        """`missed_at` is when the request began that found it missing, by the monotonic clock."""
        async with self._turns[name]:
            if self._made_at.get(name, 0.0) > missed_at:
                return
            metadata = {"name": name, "annotations": {RECLAIMABLE: "true"}}
            try:
                await self._kube.create(
                    NAMESPACES, {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
                )
            except ApiError as error:
                if error.status != 409:
                    raise
            self._made_at[name] = time.monotonic()
