"""What a leaf tells Postgres of its deliveries: the cursor that it has reached, and the exceptions at that cursor.

A cursor is acknowledged only together with all that is still undone at it, so silence about an object means applied.
"""

import asyncio
import itertools
import random
import time
from typing import Protocol

from hubsync.model.delivery import Standing, State
from hubsync.model.text import storable
from hubsync.runtime import metrics
from hubsync.runtime.log import log
from hubsync.runtime.waiting import wait
from hubsync.store.feed import Feed, Key, Position

# The database takes no more. Past it the list is marked incomplete, and deliveries show as unknown.
MOST_EXCEPTIONS = 10_000
# With more work than this undone, the cursor waits. With less, a few slow objects do not hold back the rest.
_MOST_PENDING = 2000
# How long work in progress is given to finish, before it is reported as pending.
_PATIENCE_SECONDS = 1.0
# Under a stream of edits, one acknowledgement covers many.
_GAP_SECONDS = 0.05
# Well within the lease of 30 s.
HEARTBEAT_SECONDS = 10.0
_LOGGED = (State.FAILED, State.CONFLICT)

# The id that it is about, the state and a message.
Entry = tuple[str | None, str, str]


class Progress(Protocol):
    def undone(self, most: int) -> dict[Key, str | None] | None:
        """What is still to be tried, with the id that it is for. None if there is more than `most`."""

    @property
    def idle(self) -> bool: ...


class Acks:
    def __init__(self, feed: Feed) -> None:
        self.heartbeat = HEARTBEAT_SECONDS
        self._feed = feed
        self._position: Position | None = None
        self._exceptions: dict[Key, Entry] = {}
        self._changed = False
        self._wake = asyncio.Event()
        self._sent: dict[Key, Entry] = {}
        self._sent_position: Position | None = None

    def reach(self, position: Position) -> None:
        self._position = position
        self.nudge()

    def nudge(self) -> None:
        self._wake.set()

    def state(self, key: Key) -> str | None:
        entry = self._exceptions.get(key)
        return entry and entry[1]

    def keys(self) -> list[Key]:
        return list(self._exceptions)

    def put(self, key: Key, uid: str | None, standing: Standing) -> None:
        entry = (uid, standing.state.value, storable(standing.message)) if standing.state else None
        if entry == self._exceptions.get(key):
            return
        if entry is None:
            del self._exceptions[key]
        else:
            if standing.state in _LOGGED and standing.state != self.state(key):
                log.warning(standing.state.value, kind=key[0], namespace=key[1], name=key[2], error=entry[2])
            self._exceptions[key] = entry
        self._changed = True
        self.nudge()

    async def run(self, progress: Progress) -> None:
        beat_at = time.monotonic()
        while True:
            await wait(self._wake, beat_at - time.monotonic())
            patient_until = time.monotonic() + _PATIENCE_SECONDS
            while not progress.idle and (left := patient_until - time.monotonic()) > 0:
                self._wake.clear()
                await wait(self._wake, left)
            self._wake.clear()
            if await self._send(progress, time.monotonic() >= beat_at):
                # Jittered, so that leaves which started together do not stay in step.
                beat_at = time.monotonic() + self.heartbeat * random.uniform(0.8, 1.0)
                await asyncio.sleep(_GAP_SECONDS)

    async def _send(self, progress: Progress, due: bool) -> bool:
        position, undone = self._position, progress.undone(_MOST_PENDING)
        if undone != {}:
            self.nudge()
        if position is None or undone is None:
            if due:
                await self._feed.ack()
            return due
        # A new epoch may follow a failover that a pooler hid, and that lost the last report.
        replace = self._sent_position is None or self._sent_position[0] != position[0]
        told = self._sent
        if replace or undone or self._changed:
            pending = {key: (uid, State.PENDING.value, "") for key, uid in undone.items()}
            told = dict(itertools.islice((self._exceptions | pending).items(), MOST_EXCEPTIONS))
            self._changed = bool(undone)
            metrics.problems.set(sum(entry[1] in _LOGGED for entry in self._exceptions.values()))
        same = told is self._sent
        raised = () if same else tuple((*k, *e) for k, e in told.items() if replace or self._sent.get(k) != e)
        cleared = () if same else tuple(self._sent.keys() - told.keys())
        if not (due or raised or cleared or position != self._sent_position):
            return False
        complete = len(told) < MOST_EXCEPTIONS
        await self._feed.ack(position, complete=complete, replace=replace, raised=raised, cleared=cleared)
        self._sent, self._sent_position = told, position
        return True
