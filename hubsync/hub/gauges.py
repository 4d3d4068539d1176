"""The fleet's counts as metrics. They are 0 unless this process leads and reads them, so no old count lingers."""

import asyncio

from hubsync.runtime import metrics
from hubsync.store.connection import Database
from hubsync.store.counts import counts

# Below the usual scrape interval, so that each scrape sees a new count.
_EVERY_SECONDS = 5.0
_GAUGES = (metrics.problems, metrics.holds, metrics.disconnected_leaves)


async def keep_gauges(db: Database) -> None:
    try:
        while True:
            for gauge, count in zip(_GAUGES, await counts(db), strict=True):
                gauge.set(count)
            await asyncio.sleep(_EVERY_SECONDS)
    finally:
        for gauge in _GAUGES:
            gauge.set(0)
