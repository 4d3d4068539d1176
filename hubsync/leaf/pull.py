"""Following the feed. NOTIFY is only a hint: the leaf polls as well, and each pull is whole in itself."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from hubsync.leaf.acks import HEARTBEAT_SECONDS, Acks
from hubsync.model.delivery import Answer, Verdict, Wanted
from hubsync.model.errors import HubsyncError
from hubsync.model.json import Json
from hubsync.model.markers import Cursor
from hubsync.runtime.log import log
from hubsync.runtime.waiting import wait
from hubsync.store.feed import Feed, Key

# Behind a pooler no notification arrives, so this is the delay of every change.
_POOLED_POLL_SECONDS = 1.0
_RESYNC_POLL_SECONDS = 0.5


class Unvouched(HubsyncError):
    """The session must start over, and wait for a hub to sync."""

    def __init__(self) -> None:
        super().__init__(
            "this leaf has seen more of the feed than the database has: it is new, or lost commits"
        )


@dataclass(slots=True)
class Update:
    """One pull. With `setup`, `wanted` is all that is placed on the leaf, else what has changed."""

    cursor: Cursor
    paused: bool
    setup: Json | None
    wanted: dict[Key, Wanted] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    answers: dict[Key, Answer] = field(default_factory=dict)
    unasked: dict[Key, Answer] = field(default_factory=dict)


class Consumer(Protocol):
    # Set it to have `questions` called.
    wake: asyncio.Event

    def questions(self) -> list[tuple[Key, str | None]]:
        """Names to ask about, each with the id on its copy."""

    def receive(self, update: Update) -> None: ...


async def first_update(feed: Feed, cursor: Cursor | None, labels: Json | None) -> Update:
    """All that is placed on the leaf, from a database that is known to be no older than the cursor."""
    while (pulled := await feed.pull(cursor and cursor.position, True, [])) is None:
        assert cursor
        log.warning("the database cannot vouch for this leaf's cursor: waiting until a hub has synced it")
        since, position = await feed.resync(None, labels)
        while position is None:
            await asyncio.sleep(_RESYNC_POLL_SECONDS)
            await feed.ack()
            since, position = await feed.resync(since, labels)
        cursor = Cursor(cursor.era + 1, position[1], position[0])
    return _update(pulled, cursor.era if cursor else 0, [])


async def keep_pulling(
    feed: Feed, cursor: Cursor, consumer: Consumer, acks: Acks, prepare: Callable[[Update], Awaitable[None]]
) -> None:
    """`prepare` sees each update first. The acknowledged cursor moves only once the consumer has had it."""
    notified = True

    def notify() -> None:
        nonlocal notified
        notified = True
        consumer.wake.set()

    await feed.listen(notify)
    loop = asyncio.get_running_loop()
    poll_at = 0.0
    while True:
        consumer.wake.clear()
        asked = consumer.questions()
        if not (asked or notified or loop.time() >= poll_at):
            await wait(consumer.wake, poll_at - loop.time())
            continue
        notified = False
        pulled = await feed.pull(cursor.position, False, [[*key, about] for key, about in asked])
        if pulled is None:
            raise Unvouched
        update = _update(pulled, cursor.era, asked)
        await prepare(update)
        consumer.receive(update)
        if update.cursor != cursor:
            cursor = update.cursor
            acks.reach(cursor.position)
        interval = _POOLED_POLL_SECONDS if feed.db.pooled else HEARTBEAT_SECONDS
        poll_at = loop.time() + interval * random.uniform(0.5, 1.0)


def _update(pulled: Json, era: int, asked: list[tuple[Key, str | None]]) -> Update:
    cursor = Cursor(era, pulled["revision"], pulled["epoch"])
    update = Update(cursor, pulled["paused"] or pulled["held"], pulled["setup"])
    for entry in (*(pulled["changes"] or ()), *(pulled["replaced"] or ())):
        if len(entry) == 1:
            update.removed.append(entry[0])
            continue
        key = (entry[1], entry[2], entry[3])
        update.wanted[key] = Wanted(entry[0], *entry[4:7])
        if len(entry) > 7 and entry[7]:
            update.unasked[key] = _present(entry, None, False)
    for (key, about), answer in zip(asked, pulled["answers"] or (), strict=True):
        if entry := answer.get("entry"):
            update.answers[key] = _present(entry, about, bool(answer["seen"]))
        else:
            keep, delay = bool(answer.get("keep")), answer.get("wait") or 0.0
            update.answers[key] = Answer(Verdict(answer["verdict"]), about, keep=keep, wait=delay)
    return update


def _present(entry: list[Any], about: str | None, seen: bool) -> Answer:
    return Answer(
        Verdict.PRESENT,
        about,
        Wanted(entry[0], *entry[4:7]),
        entry[7],
        entry[8],
        seen,
        pulled_at=time.monotonic(),
    )
