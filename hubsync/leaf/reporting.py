"""All of a leaf's reporting. Whenever the database may have lost some of it, every kind is compared in full."""

import asyncio
import time
from typing import NoReturn

from hubsync.kube.identity import Guard
from hubsync.leaf.acks import Progress
from hubsync.leaf.record import Record
from hubsync.leaf.reporter import Reporter
from hubsync.model.json import Json
from hubsync.model.reports import ReportedKind
from hubsync.runtime.log import log
from hubsync.runtime.supervise import together
from hubsync.store.feed import Feed
from hubsync.store.reports import Lost, Reports

# How soon a new epoch is acted on. Looking costs no request.
_EPOCH_SECONDS = 1.0
# A failover behind a pooler opens no epoch while the hub service is down.
_VERIFY_SECONDS = 60.0
# At a start, deliveries have the API server to themselves for so long. One list then costs less than their events.
_PATIENCE_SECONDS = 10.0
_LOOK_SECONDS = 0.1


async def keep_reporting(
    feed: Feed, guard: Guard, record: Record, definitions: list[Json], deliveries: Progress
) -> NoReturn:
    kinds = [ReportedKind.from_json(definition) for definition in definitions]
    while True:
        reports = Reports(feed)
        await reports.begin()
        patient_until = time.monotonic() + _PATIENCE_SECONDS
        while not deliveries.idle and time.monotonic() < patient_until:
            await asyncio.sleep(_LOOK_SECONDS)
        try:
            await together(
                _verify(reports, record), *(Reporter(guard, reports, kind).run() for kind in kinds)
            )
        except Lost as error:
            log.warning(f"{error}: reporting anew")


async def _verify(reports: Reports, record: Record) -> NoReturn:
    while True:
        epoch, due = record.cursor and record.cursor.epoch, time.monotonic() + _VERIFY_SECONDS
        await reports.verify()
        while epoch == (record.cursor and record.cursor.epoch) and time.monotonic() < due:
            await asyncio.sleep(_EPOCH_SECONDS)
