"""Moves rollouts on. It looks only at those that were edited or are under way, and writes only a step that is due."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass

from hubsync.runtime.log import log
from hubsync.store import rollouts
from hubsync.store.connection import Database
from hubsync.store.mirror import Term

# One `kubectl apply` is many commits, and they should travel together.
_QUIET_SECONDS = 0.5
# Steady edits never fall quiet, and must not wait for that.
_MOST_GATHERING_SECONDS = 5.0
# How soon a gate notices a change. With no rollout set, only the first one's arrival is to be noticed.
_POLL_SECONDS = 0.25
_UNUSED_POLL_SECONDS = 2.0
# With many leaves or rollouts, gates are looked at less often, so as to take about a fifth of one backend.
_REST_PER_WORK = 4
# The work is that of the quickest of this many looks. One that met a stage's burst of pulls was slow only by waiting.
_LOOKS = 3


@dataclass(slots=True)
class _Edits:
    first: float
    last: float

    def settled(self, now: float) -> bool:
        return now - self.last >= _QUIET_SECONDS or now - self.first >= _MOST_GATHERING_SECONDS


async def keep_rolling(term: Term, db: Database) -> None:
    await rollouts.resume(db, term)
    seen = None
    took = deque[float](maxlen=_LOOKS)
    # With the edits that no rollout has taken yet, if any are known of.
    watched: dict[str, _Edits | None] = {}
    while True:
        now = time.monotonic()
        revision = await rollouts.feed_revision(db)
        if revision not in (None, seen):
            for namespace, edited in (await rollouts.stirred(db, seen)).items():
                edits = watched.setdefault(namespace, None)
                if edited:
                    watched[namespace] = _Edits(edits.first if edits else now, now)
        seen = revision
        for namespace, edits in list(watched.items()):
            while (step := await _step(term, db, namespace, not edits or edits.settled(now))) not in (
                None,
                "wait",
            ):
                if step == "begin":
                    watched[namespace] = None
            if step is None:
                del watched[namespace]
        poll = _UNUSED_POLL_SECONDS if revision is None else _POLL_SECONDS
        took.append(time.monotonic() - now)
        await asyncio.sleep(max(poll, min(min(took) * _REST_PER_WORK, _MOST_GATHERING_SECONDS)))


async def _step(term: Term, db: Database, namespace: str, settled: bool) -> str | None:
    step = await rollouts.due(db, namespace, settled)
    if step not in (None, "wait"):
        step = await rollouts.take_step(term, namespace, settled)
        if step == "fail":
            log.warning('a rollout failed: see "hubsync rollout status"', namespace=namespace)
    return step
