"""Namespaces that copies need. They are made once, however many workers miss them, and are never ours to delete."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hubsync.kube.client import Kube
from hubsync.kube.discovery import NAMESPACES
from hubsync.kube.errors import ApiError
from hubsync.model.markers import RECLAIMABLE
from hubsync.runtime.waiting import wait

# A first creation that takes longer is stuck, and must not hold up its neighbours.
_FIRST_SECONDS = 2.0


class Namespaces:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._made_at: dict[str, float] = {}
        self._tried: dict[str, asyncio.Event] = {}

    @asynccontextmanager
    async def entering(self, name: str) -> AsyncIterator[None]:
        """The first creation in a namespace goes alone, so that only one fails if the namespace is missing."""
        tried = self._tried.get(name)
        if tried is None:
            tried = self._tried[name] = asyncio.Event()
        elif not tried.is_set():
            await wait(tried, _FIRST_SECONDS)
        try:
            yield
        finally:
            tried.set()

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
            self._tried[name].set()
