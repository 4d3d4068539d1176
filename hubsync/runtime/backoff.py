"""How long to wait before trying again. Waits are spread, so that many failures do not return as one."""

import random

# Far past any cap, and small enough that the power is still a float.
_MOST_DOUBLINGS = 40


def delay(attempt: int, *, first: float = 0.25, most: float = 60.0) -> float:
    """Seconds to wait after failure number `attempt`, counted from 0. Never more than `most`."""
    return min(most, first * 2.0 ** min(attempt, _MOST_DOUBLINGS)) * random.uniform(0.5, 1.0)
