"""Drift is undone at once, but a writer that keeps coming back is met less and less often."""

import time

from hubsync.store.feed import Key

# A person trying things out needs a few repairs in a row; a controller needs them without end.
_FREE_REPAIRS = 5
_MOST_SECONDS = 60.0
# A fight is over when the copy has been left alone for this long after it could next be repaired.
_PEACE_SECONDS = 30.0


class Fights:
    def __init__(self) -> None:
        self._repairs: dict[Key, tuple[int, float]] = {}

    def wait(self, key: Key) -> float:
        """Seconds until this copy may be repaired again. Zero counts as a repair."""
        now = time.monotonic()
        count, allowed_at = self._repairs.get(key, (0, now))
        if now < allowed_at:
            return allowed_at - now
        count = 1 if now - allowed_at > _PEACE_SECONDS else count + 1
        pause = min(2.0 ** min(count - _FREE_REPAIRS, 10), _MOST_SECONDS) if count >= _FREE_REPAIRS else 0.0
        self._repairs[key] = (count, now + pause)
        return 0.0

    def forget(self, key: Key) -> None:
        self._repairs.pop(key, None)
