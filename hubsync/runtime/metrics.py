"""What a service says of itself. No label names an object, so the number of series stays small."""

from prometheus_client import Counter, Gauge, Histogram

errors = Counter("hubsync_errors", "Failures that were or will be retried", ["cause"])
writes = Counter("hubsync_writes", "Objects or rows written", ["target"])
sync_lag = Histogram(
    "hubsync_sync_lag_seconds",
    "Time from seeing a change to having written it",
    # From an idle edit, which takes milliseconds, to an outage.
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300),
)
queue_depth = Gauge("hubsync_queue_depth", "Keys that wait or are being worked on", ["queue"])
problems = Gauge("hubsync_problems", "Problems that stand now")
holds = Gauge("hubsync_holds", "Holds that wait for confirmation")
disconnected_leaves = Gauge("hubsync_disconnected_leaves", "Leaves that have gone silent")
leader = Gauge("hubsync_leader", "1 if this process leads, else 0")
database_up = Gauge("hubsync_database_up", "1 if Postgres answers, else 0")

_ready = False


def stand_down() -> None:
    """A process that no longer acts says nothing of the work that it had."""
    leader.set(0)
    problems.set(0)
    queue_depth.clear()


def set_ready(ready: bool) -> None:
    """Decide what /readyz answers."""
    global _ready
    _ready = ready


def is_ready() -> bool:
    return _ready
