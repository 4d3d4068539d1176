"""Names on their way to a worker: first asked of the database, in batches, then answered and queued.

A payload counts until its work ends. There are only so many that workers never wait and memory stays small.
"""

import asyncio
from collections.abc import Callable

from hubsync.model.delivery import Answer
from hubsync.runtime.queue import Lane
from hubsync.store.feed import Key

# One pull's worth for each lane. The next is fetched when a lane's answers are down to half of this.
_BATCH = {Lane.URGENT: 500, Lane.BULK: 500, Lane.RETRY: 100}
_BATCH_BYTES = 4 << 20
# So many urgent names are asked about at once, however many answers wait: those may all be slow to fail.
_FEW = 16


class Backlog:
    def __init__(self) -> None:
        # Set when there may be something to ask.
        self.wake = asyncio.Event()
        # Namespaces and CRDs that are on their way. Nothing else is asked for meanwhile.
        self.first: set[Key] = set()
        self._lanes: dict[Key, Lane] = {}
        self._to_ask: dict[Lane, dict[Key, None]] = {lane: {} for lane in Lane}
        self._answers: dict[Key, tuple[Answer, Lane, int]] = {}
        self._ahead = dict.fromkeys(Lane, 0.0)
        self._retries = 0

    def __contains__(self, key: Key) -> bool:
        return key in self._lanes

    def __len__(self) -> int:
        """Names that have not been tried since they changed. Retries stand as they last ended."""
        return len(self._lanes) - self._retries

    def untried(self) -> list[Key]:
        return [key for key, lane in self._lanes.items() if lane is not Lane.RETRY]

    def ask(self, key: Key, lane: Lane, first: bool) -> None:
        self._enter(key, lane, first)
        self._to_ask[lane][key] = None
        self.wake.set()

    def questions(self, size_of: Callable[[Key], int], only_first: bool) -> list[Key]:
        keys = []
        for lane, waiting in self._to_ask.items():
            if not waiting or (self._ahead[lane] > 0.5 and (lane is not Lane.URGENT or len(waiting) > _FEW)):
                continue
            load, taken = 0.0, []
            for key in self.first & waiting.keys() if only_first or self.first else waiting:
                taken.append(key)
                if (load := load + _load(lane, size_of(key))) >= 1:
                    break
            for key in taken:
                del waiting[key]
            keys += taken
        return keys

    def answer(self, key: Key, answer: Answer, lane: Lane | None = None) -> Lane | None:
        """Returns the lane in which to work on it. Without `lane`, only a name that was asked for is taken."""
        if lane is not None:
            self._enter(key, lane, key in self.first)
        elif (lane := self._lanes.get(key)) is None:
            return None
        self._to_ask[lane].pop(key, None)
        self._drop_answer(key)
        size = answer.wanted.size if answer.wanted else 0
        self._answers[key] = (answer, lane, size)
        self._ahead[lane] += _load(lane, size)
        return lane

    def answer_for(self, key: Key) -> Answer | None:
        return self._answers[key][0] if key in self._answers else None

    def remove(self, key: Key) -> Lane | None:
        if (lane := self._lanes.pop(key, None)) is None:
            return None
        self._retries -= lane is Lane.RETRY
        self._to_ask[lane].pop(key, None)
        self._drop_answer(key)
        if key in self.first:
            self.first.remove(key)
            if not self.first:
                self.wake.set()
        return lane

    def _drop_answer(self, key: Key) -> None:
        if key in self._answers:
            _, lane, size = self._answers.pop(key)
            self._ahead[lane] -= _load(lane, size)
            if self._to_ask[lane] and self._ahead[lane] <= 0.5:
                self.wake.set()

    def _enter(self, key: Key, lane: Lane, first: bool) -> None:
        self.remove(key)
        self._lanes[key] = lane
        self._retries += lane is Lane.RETRY
        if first and lane is not Lane.RETRY:
            self.first.add(key)


def _load(lane: Lane, size: int) -> float:
    """The share of a batch that one answer is."""
    return max(1 / _BATCH[lane], size / _BATCH_BYTES)
