"""Many leaves with no clusters: the real pull and acknowledgement code, each on its own role and connection."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from benchmarks import meters
from benchmarks.bare import each
from hubsync.leaf.acks import Acks
from hubsync.leaf.pull import Update, first_update, keep_pulling
from hubsync.store import registry
from hubsync.store.connection import connect
from hubsync.store.feed import Feed, Position
from hubsync.store.url import parse_url

# Logins at once. More would only queue for the processor, and run into their deadline.
LOGINS = 4


async def register(url: str, count: int) -> list[str]:
    """The URLs of new leaves. Their `ring` label is canary for 1%, early for 9% and main for the rest."""
    urls = []
    async with connect(url) as db:
        await db.execute("set synchronous_commit = off")
        for number in range(count):
            ring = "canary" if number % 100 == 0 else "early" if number % 100 < 10 else "main"
            login = await registry.add(db, leaf_name(number), {"ring": ring, "zone": f"z{number % 10}"})
            urls.append(parse_url(url).for_role(login.role, login.password, login.database))
    return urls


def leaf_name(number: int) -> str:
    return f"leaf-{number:04}"


async def head(url: str) -> Position:
    async with connect(url) as db:
        return tuple(await db.fetchrow("select epoch::text, revision from hubsync.feed"))


@asynccontextmanager
async def joined(url: str, kind: type[Feed] = Feed) -> AsyncIterator[Any]:
    async with connect(url) as db:
        feed = kind(db, uuid.uuid4())
        await feed.join(f"cluster-of-{await db.fetchval('select session_user::text')}"[-64:])
        yield feed
        await feed.leave()


class Countdown:
    """Times something that every leaf must do once, with no polling."""

    def __init__(self, count: int) -> None:
        self._count = count
        # Those that have ticked, in that order.
        self.order: dict[Any, None] = {}
        self._value: object = None
        self._done = asyncio.Event()

    def tick(self, who: object, value: object) -> None:
        if value == self._value:
            self.order.setdefault(who)
            if len(self.order) == self._count:
                self._done.set()

    async def milliseconds(self, value: object, start: Callable[[], Awaitable[Any]]) -> float:
        """From `start` until all have ticked with this value."""
        self._value, self.order = value, {}
        self._done.clear()
        async with asyncio.timeout(meters.PATIENCE):
            started = time.perf_counter()
            await start()
            await self._done.wait()
        return 1000 * (time.perf_counter() - started)


class _Leaf(Feed):
    """It is its own consumer. It applies nothing, and ticks with the last clusterReplicas that it acknowledged."""

    idle = True
    countdown: Countdown
    replicas: int | None = None
    since = 0

    def questions(self) -> list[Any]:
        asked, self._asked = self._asked, []
        return asked

    def receive(self, update: Update) -> None:
        answers = update.unasked | update.answers
        for answer in answers.values():
            self.replicas, self.since = answer.payload["spec"]["clusterReplicas"], update.cursor.revision
        # As a real leaf does, it asks for what has changed and did not come whole.
        self._asked = [(key, None) for key, wanted in update.wanted.items() if self._have.get(key) != wanted]
        self._asked = [question for question in self._asked if question[0] not in answers]
        self._have |= update.wanted
        self._acks.nudge()

    def undone(self, most: int) -> dict[Any, Any]:
        return {}

    async def ack(self, position: Position | None = None, **report: Any) -> None:
        await super().ack(position, **report)
        if position and position[1] >= self.since:
            self.countdown.tick(self, self.replicas)

    async def follow(self, first: Update) -> None:
        async def prepare(_: Update) -> None:
            pass

        self.wake, self._acks, self._asked, self._have = asyncio.Event(), Acks(self), [], first.wanted
        self.ring = first.setup["labels"]["ring"]
        self._acks.reach(first.cursor.position)
        await asyncio.gather(
            keep_pulling(self, first.cursor, self, self._acks, prepare), self._acks.run(self)
        )


@asynccontextmanager
async def following(urls: list[str]) -> AsyncIterator[Countdown]:
    countdown = Countdown(len(urls))
    running = []
    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:

        async def start(url: str) -> None:
            leaf = await stack.enter_async_context(joined(url, _Leaf))
            leaf.countdown = countdown
            running.append(tasks.create_task(leaf.follow(await first_update(leaf, None, None))))

        await each(urls, start, LOGINS)
        yield countdown
        for task in running:
            task.cancel()
