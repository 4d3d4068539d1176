"""`hubsync run hub`. All state lives for one term: whatever ends it, the next starts from Postgres and a fresh list.

So nothing gathers while Postgres is down. Deletions wait on their finalizers, and the next list finds them.
"""

import asyncio
import uuid
from contextlib import suppress

from hubsync.hub.chores import run_chores
from hubsync.hub.context import Context
from hubsync.hub.foreign import Releaser
from hubsync.hub.leftovers import retire
from hubsync.hub.mirror import Mirror
from hubsync.kube import client
from hubsync.kube.errors import ApiError, KubeError, Unreachable
from hubsync.kube.identity import Guard
from hubsync.model.config import Config
from hubsync.model.errors import HubsyncError
from hubsync.model.json import Json
from hubsync.runtime import metrics
from hubsync.runtime.log import log
from hubsync.runtime.supervise import forever, together
from hubsync.store.connection import connect
from hubsync.store.mirror import Standing, Term
from hubsync.store.schema import require_schema

# A standby must take over within 2 s of a kill.
_STANDBY_SECONDS = 0.5
# Well within the lease. It is also how long a leaf without a cursor waits to hear that the hub is alive.
_RENEW_SECONDS = 2.0
# A leader that misses the API server this often in a row makes way, in 15 s at most, for one that may reach it.
_TOUCH_SECONDS = 2.5
_MOST_MISSES = 3


class _Moved(HubsyncError):
    """This process's standing has changed."""


async def run(database_url: str | None, kubeconfig: str | None, context: str | None, config: Config) -> None:
    holder = uuid.uuid4()

    async def attempt() -> None:
        try:
            async with connect(database_url, name="hubsync hub") as db:
                metrics.database_up.set(1)
                await require_schema(db)
                term = Term(db)
                guard = await _await_lead(term, holder, kube, config)
                try:
                    metrics.leader.set(1)
                    await _lead(Context(guard, term, config.kinds), config, database_url)
                finally:
                    metrics.stand_down()
                    with suppress(HubsyncError):
                        await term.resign()
        finally:
            metrics.database_up.set(0)

    async with client.connect(kubeconfig, context) as kube:
        await forever("hub", attempt)


async def _await_lead(term: Term, holder: uuid.UUID, kube: client.Kube, config: Config) -> Guard:
    guard = Guard(kube, await kube.cluster_id())
    standing = await term.lead(holder, guard.cluster_id)
    metrics.set_ready(True)

    async def wait_while(current: Standing) -> None:
        nonlocal standing
        while standing is current:
            await asyncio.sleep(_STANDBY_SECONDS)
            if current is Standing.FOREIGN:
                await guard()
            standing = await term.lead(holder, guard.cluster_id)
        raise _Moved

    while standing is not Standing.LEADING:
        if standing is Standing.FOREIGN:
            log.warning(
                'this database mirrors another cluster, so nothing is written: see "hubsync holds list"'
            )
            releasers = [Releaser(kube, kind).run() for kind in config.kinds]
        else:
            log.info("standing by: another hub process leads")
            releasers = []
        with suppress(_Moved):
            await together(wait_while(standing), *releasers)
    log.info("leading")
    return guard


async def _lead(context: Context, config: Config, database_url: str | None) -> None:
    term = context.term
    stored = {(kind.group, kind.name): kind for kind in await term.configure(_settings(config), config.kinds)}
    rows = await term.versions()
    mirrors = []
    for kind in config.kinds:
        known = stored.pop((kind.group, kind.name), None)
        mirrors.append(Mirror(context, kind, known, rows.pop(known.label, {}) if known else {}))
    await together(
        _keep_lease(term),
        _keep_in_touch(context.guard),
        context.directives.run(),
        context.committer.run(),
        *(mirror.run() for mirror in mirrors),
        *(retire(context, kind, rows.pop(kind.label, {})) for kind in stored.values() if kind.former),
        context.finalizers.run(),
        context.problems.run(after=context.tally.quiet),
        _declare_synced(context, mirrors),
        run_chores(context, config, database_url),
    )


def _settings(config: Config) -> Json:
    spans = ("delete_after", "disconnected_after", "history_retention", "compliance_retention")
    return {
        **{name: f"{getattr(config, name):f} seconds" for name in spans},
        "reports": [report.to_json() for report in config.reports],
    }


async def _keep_lease(term: Term) -> None:
    while True:
        await asyncio.sleep(_RENEW_SECONDS)
        await term.renew()


async def _keep_in_touch(guard: Guard) -> None:
    misses = 0
    while misses < _MOST_MISSES:
        await asyncio.sleep(_TOUCH_SECONDS)
        try:
            # Any answer will do: the mirrors report what is refused.
            with suppress(ApiError):
                async with asyncio.timeout(_TOUCH_SECONDS):
                    await guard()
            misses = 0
        except (KubeError, TimeoutError):
            misses += 1
    raise Unreachable("the top hub's API server does not answer, so this process gives up the lead")


async def _declare_synced(context: Context, mirrors: list[Mirror]) -> None:
    for mirror in mirrors:
        await mirror.synced.wait()
    await context.directives.synced.wait()
    await context.problems.store()  # They tell a leaf which rows are not the hub's present word.
    context.term.synced = True
    await context.term.renew()
    log.info("synced")
