"""The leader's work beside the mirror. It has a connection of its own, so that no slow query delays a commit."""

import asyncio

from hubsync.hub.context import Context
from hubsync.hub.gauges import keep_gauges
from hubsync.hub.placement_status import keep_statuses
from hubsync.hub.rollouts import keep_rolling
from hubsync.hub.rollup import keep_rolling_up
from hubsync.model.config import Config
from hubsync.runtime.supervise import forever, together
from hubsync.store.connection import Database, connect
from hubsync.store.retention import prune

# Retention is counted in days, so this only keeps each round small.
_PRUNE_SECONDS = 60.0


async def run_chores(context: Context, config: Config, database_url: str | None) -> None:
    async def attempt() -> None:
        async with connect(database_url, name="hubsync hub chores") as db:
            await together(
                keep_statuses(context, db),
                keep_rolling(context.term, db),
                keep_rolling_up(context, config, db),
                keep_gauges(db),
                _keep_pruning(db),
            )

    await forever("chores", attempt)


async def _keep_pruning(db: Database) -> None:
    while True:
        if not await prune(db):
            await asyncio.sleep(_PRUNE_SECONDS)
