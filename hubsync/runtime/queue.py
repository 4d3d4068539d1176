"""Keys that wait for work or for their time. A key waits once, and is never worked on twice at once."""

import asyncio
import heapq
import itertools
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from enum import IntEnum
from typing import Generic, TypeVar

from hubsync.runtime.backoff import delay
from hubsync.runtime.supervise import together

K = TypeVar("K", bound=Hashable)

# etcd commits concurrent writes together, and gains little past this many.
_WORKERS = 128
# One worker in this many is kept for URGENT, and as many may work on RETRY.
_SHARE = 8
# The fewest workers with which each lane still has one that the lanes below cannot take.
_FEWEST_WORKERS = 3
# Each request in flight delays everyone's at the server. For this long after live work, BULK has one share only.
_GIVING_WAY_SECONDS = 2.0
# Time for one halving to show in the server's answers, before the next.
_HALVING_SECONDS = 1.0
# An urgent key that has waited this long is part of a flood, which the next lone edit must not queue behind.
_URGENT_SECONDS = 0.5
# Work that finds nothing to do never suspends, so a worker yields to the loop after this many keys.
_KEYS_PER_TURN = 16
# The loop's clock counts milliseconds, and may wake us that much early.
_TICK = 0.001


class Lane(IntEnum):
    """A lower value is a better lane."""

    URGENT = 0
    BULK = 1
    RETRY = 2


class WorkQueue(Generic[K]):
    def __init__(
        self,
        work: Callable[[K], Awaitable[None]],
        *,
        concurrency: int = _WORKERS,
        congested: Callable[[], bool] = lambda: False,
    ) -> None:
        self._work = work
        self._congested = congested
        self._concurrency = self._limit = concurrency
        self._halved_at = -_HALVING_SECONDS
        self._giving_way_until = 0.0
        self._waiting: dict[K, Lane] = {}
        # A promoted key stays in its old lane too; only the entry that agrees with _waiting counts.
        self._lanes: list[deque[K]] = [deque() for _ in Lane]
        # Each running key, with the lane in which it was added meanwhile, if it was.
        self._running: dict[K, Lane | None] = {}
        # When each entry of the URGENT lane was added.
        self._urgent_since: deque[float] = deque()
        self._busy = [0 for _ in Lane]
        self._idle: list[asyncio.Future[None]] = []

    def __len__(self) -> int:
        return len(self._waiting) + len(self._running)

    def add(self, key: K, lane: Lane) -> None:
        if key in self._running:
            again = self._running[key]
            self._running[key] = lane if again is None else min(lane, again)
        elif (current := self._waiting.get(key)) is None or lane < current:
            self._waiting[key] = lane
            self._lanes[lane].append(key)
            if lane is Lane.URGENT:
                self._urgent_since.append(time.monotonic())
                self.give_way()
            self._wake()

    def give_way(self) -> None:
        """Someone is waiting on the same server, and more is likely to follow."""
        self._giving_way_until = time.monotonic() + _GIVING_WAY_SECONDS

    async def run(self) -> None:
        """Work until cancelled, or until `work` raises. Keys that were cut short wait for the next run."""
        try:
            await together(*(self._worker() for _ in range(self._concurrency)))
        finally:
            self._idle.clear()

    async def _worker(self) -> None:
        for turn in itertools.count(1):
            while (lane := self._open_lane()) is None:
                self._idle.append(woken := asyncio.get_running_loop().create_future())
                await woken
            key = self._pop(lane)
            del self._waiting[key]
            self._running[key] = None
            self._busy[lane] += 1
            self._wake()
            try:
                await self._work(key)
            except asyncio.CancelledError:
                self.add(key, lane)
                raise
            finally:
                self._busy[lane] -= 1
                if (again := self._running.pop(key)) is not None:
                    self.add(key, again)
            self._adapt()
            if turn % _KEYS_PER_TURN == 0:
                await asyncio.sleep(0)

    def _open_lane(self) -> Lane | None:
        """The lane whose first key may start now."""
        if self._urgent_since:
            self._demote()
        _, bulk, retry = self._busy
        share = max(1, self._limit // _SHARE)
        # Slow work that began under a higher limit must not use up the workers kept for URGENT.
        has_room = len(self._running) < self._limit
        if (has_room or self._busy[Lane.URGENT] < share) and self._has_key(Lane.URGENT):
            return Lane.URGENT
        if not has_room or bulk + retry >= max(1, self._limit - share):
            return None
        # RETRY goes first because it is capped: a long backlog would otherwise starve it.
        if retry < share and self._has_key(Lane.RETRY):
            return Lane.RETRY
        if bulk >= share and time.monotonic() < self._giving_way_until:
            return None
        return Lane.BULK if self._has_key(Lane.BULK) else None

    def _has_key(self, lane: Lane) -> bool:
        keys = self._lanes[lane]
        while keys and self._waiting.get(keys[0]) is not lane:
            self._pop(lane)
        return bool(keys)

    def _pop(self, lane: Lane) -> K:
        if lane is Lane.URGENT:
            self._urgent_since.popleft()
        return self._lanes[lane].popleft()

    def _demote(self) -> None:
        overdue = time.monotonic() - _URGENT_SECONDS
        while len(self._urgent_since) > _FEWEST_WORKERS and self._urgent_since[0] < overdue:
            if self._waiting.get(key := self._pop(Lane.URGENT)) is Lane.URGENT:
                self._waiting[key] = Lane.BULK
                self._lanes[Lane.BULK].append(key)

    def _wake(self) -> None:
        if self._idle and self._open_lane() is not None:
            woken = self._idle.pop()
            if not woken.done():
                woken.set_result(None)

    def _adapt(self) -> None:
        if not self._congested():
            self._limit = min(self._concurrency, self._limit + 1)
        elif (now := time.monotonic()) - self._halved_at >= _HALVING_SECONDS:
            self._halved_at = now
            self._limit = max(self._limit // 2, min(self._concurrency, _FEWEST_WORKERS))


class Timers(Generic[K]):
    """Calls `fire(key)` when a key's time comes. All keys share one timer of the loop."""

    def __init__(self, fire: Callable[[K], None]) -> None:
        self._fire = fire
        # Entries are (time, tie-breaker, key). Only the one that _due holds for its key counts.
        self._heap: list[tuple[float, int, K]] = []
        self._due: dict[K, tuple[float, int, K]] = {}
        self._order = itertools.count()
        self._attempts: dict[K, int] = {}
        self._timer: asyncio.TimerHandle | None = None

    def after(self, key: K, seconds: float) -> None:
        """Fire in `seconds`, unless the key is due sooner."""
        entry = (asyncio.get_running_loop().time() + seconds, next(self._order), key)
        if key in self._due and self._due[key] < entry:
            return
        self._due[key] = entry
        heapq.heappush(self._heap, entry)
        if self._heap[0] is entry:
            self._arm()
        if len(self._heap) > 2 * len(self._due):
            self._heap = sorted(self._due.values())

    def retry(self, key: K) -> None:
        """Fire after a wait that doubles with each retry of this key, up to a minute."""
        attempt = self._attempts.get(key, 0)
        self._attempts[key] = attempt + 1
        self.after(key, delay(attempt))

    def pending(self, key: K) -> bool:
        return key in self._due

    def forget(self, key: K) -> None:
        """Cancel the key's timer and reset its backoff."""
        self._due.pop(key, None)
        self._attempts.pop(key, None)

    def close(self) -> None:
        self._heap.clear()
        self._due.clear()
        self._attempts.clear()
        self._arm()

    def _arm(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_at(self._heap[0][0], self._ring) if self._heap else None

    def _ring(self) -> None:
        now, newest = asyncio.get_running_loop().time() + _TICK, next(self._order)
        try:
            # What `fire` itself sets waits for the next turn of the loop.
            while self._heap and self._heap[0][0] <= now and self._heap[0][1] < newest:
                entry = heapq.heappop(self._heap)
                if self._due.get(key := entry[2]) is entry:
                    del self._due[key]
                    self._fire(key)
        finally:
            self._arm()
