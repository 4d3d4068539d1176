"""Counts the deletions that lists imply, over all kinds: a wiped hub shows as a few in each of many."""

import asyncio
import time
from collections.abc import Iterable

from hubsync.runtime.waiting import wait

# More inferred deletions than this are held.
MOST_INFERRED = 10
# Sweeps this close together count as one.
_WINDOW_SECONDS = 10.0
# How long a sweep waits for other kinds' lists. One that never ends must not stop the others for good.
_PATIENCE_SECONDS = 30.0


class Tally:
    def __init__(self, kinds: Iterable[str]) -> None:
        # Set while no kind is being listed.
        self.quiet = asyncio.Event()
        self._listing = set(kinds)
        self._found: dict[str, int] = {}
        self._swept: list[tuple[float, int]] = []
        if not self._listing:
            self.quiet.set()

    def listing(self, kind: str) -> None:
        self._listing.add(kind)
        self._found.pop(kind, None)
        self.quiet.clear()

    def listed(self, kind: str, inferred: int = 0) -> None:
        self._listing.discard(kind)
        self._found[kind] = inferred
        if not self._listing:
            self.quiet.set()

    async def gathered(self) -> None:
        await wait(self.quiet, _PATIENCE_SECONDS)

    def too_many(self, kind: str) -> bool:
        """Whether the kind's sweep, which happens now, must hold what it finds."""
        now = time.monotonic()
        self._swept = [(at, count) for at, count in self._swept if now - at < _WINDOW_SECONDS]
        self._swept.append((now, self._found.pop(kind, 0)))
        return sum(self._found.values()) + sum(count for _, count in self._swept) > MOST_INFERRED
