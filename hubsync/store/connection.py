"""One connection to Postgres, shared safely. Every call ends by its deadline, even on a dead link."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, Self, TypeVar

import asyncpg

from hubsync.store.dial import Connection, dial
from hubsync.store.errors import DRIVER_ERRORS, StoreError, Unavailable, translate
from hubsync.store.url import parse_url

# Far above any healthy statement of ours, and below the 20 s in which a cut-off hub must be replaced.
DEADLINE = 15.0
# How long a cancel, a rollback or a goodbye may take before the link counts as dead. SIGTERM allows 5 s.
GRACE = 1.0
# Rows in each round trip of a stream: few trips, and only megabytes in memory.
STREAM_ROWS = 2000

Row = asyncpg.Record
T = TypeVar("T")


class Database:
    """Callers take turns. A transaction is one turn, and belongs to the task that opened it."""

    def __init__(self, connection: Connection, pooled: bool) -> None:
        self.pooled = pooled
        self._connection = connection
        self._lock = asyncio.Lock()
        self._owner: asyncio.Task[Any] | None = None
        self._cursors = itertools.count()

    @property
    def closed(self) -> bool:
        return self._connection.is_closed()

    async def fetch(self, sql: str, *args: object, timeout: float | None = None) -> list[Row]:
        return await self._call(partial(self._connection.fetch, sql, *args), timeout)

    async def fetchrow(self, sql: str, *args: object, timeout: float | None = None) -> Row | None:
        return await self._call(partial(self._connection.fetchrow, sql, *args), timeout)

    async def fetchval(self, sql: str, *args: object, timeout: float | None = None) -> Any:
        return await self._call(partial(self._connection.fetchval, sql, *args), timeout)

    async def execute(self, sql: str, *args: object, timeout: float | None = None) -> str:
        """Returns the command tag. With no arguments, `sql` may be a whole script."""
        return await self._call(partial(self._connection.execute, sql, *args), timeout)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Self]:
        """This task's calls inside the block commit together. A nested block is a savepoint."""
        async with self._turn(DEADLINE), self._atomic():
            outer, self._owner = self._owner, asyncio.current_task()
            try:
                yield self
            finally:
                self._owner = outer

    async def stream(
        self, sql: str, *args: object, timeout: float | None = None
    ) -> AsyncGenerator[Row, None]:
        """A query's rows, from one snapshot, with a deadline for each batch.

        The stream holds the connection. To make other calls while reading it, open a transaction around it.
        """
        cursor = f"stream_{next(self._cursors)}"
        declare = partial(self._connection.fetch, f"declare {cursor} no scroll cursor for {sql}", *args)
        fetch = partial(self._connection.fetch, f"fetch {STREAM_ROWS} from {cursor}")
        # The caller's own transaction is left alone: an abandoned stream is closed later, by another task.
        joined = self._owner is asyncio.current_task()
        async with AsyncExitStack() as stack:
            if not joined:
                await stack.enter_async_context(self._turn(timeout or DEADLINE))
                await stack.enter_async_context(self._atomic())
            await self._run(declare, timeout or DEADLINE)
            while rows := await self._run(fetch, timeout or DEADLINE):
                for row in rows:
                    yield row

    async def listen(self, channel: str, callback: Callable[[], None]) -> None:
        """Call back on each NOTIFY, and when the connection is lost. Behind a pooler, callers must poll."""
        if not self.pooled:
            await self._call(partial(self._connection.add_listener, channel, lambda *_: callback()), None)
            self._connection.add_termination_listener(lambda _: callback())

    async def close(self) -> None:
        try:
            with suppress(*DRIVER_ERRORS):
                async with asyncio.timeout(GRACE):
                    await self._connection.close()
        finally:
            self._connection.terminate()

    async def _call(self, call: Callable[[], Awaitable[T]], timeout: float | None) -> T:
        async with self._turn(timeout or DEADLINE):
            return await self._run(call, timeout or DEADLINE)

    @asynccontextmanager
    async def _turn(self, timeout: float) -> AsyncIterator[None]:
        if self._owner is asyncio.current_task():
            yield
            return
        try:
            async with asyncio.timeout(timeout):
                await self._lock.acquire()
        except TimeoutError:
            raise Unavailable(f"the connection to Postgres stayed busy for {timeout:g} s") from None
        try:
            yield
        finally:
            self._lock.release()

    async def _run(self, call: Callable[[], Awaitable[T]], timeout: float) -> T:
        try:
            async with asyncio.timeout(timeout):
                return await call()
        except TimeoutError:
            # Closing first asks the server to cancel, so that the statement does not run on without us.
            await self.close()
            raise Unavailable(f"Postgres did not answer in {timeout:g} s") from None
        except asyncio.CancelledError:
            await self._settle("select")
            raise
        except DRIVER_ERRORS as error:
            raise translate(error) from None

    async def _settle(self, sql: str) -> None:
        """Keep the connection only if the server answers `sql` promptly."""
        answered = False
        try:
            with suppress(*DRIVER_ERRORS):
                async with asyncio.timeout(GRACE):
                    with suppress(asyncpg.InFailedSQLTransactionError):
                        await self._connection.execute(sql)
                answered = True
        finally:
            if not answered:
                self._connection.terminate()

    @asynccontextmanager
    async def _atomic(self) -> AsyncIterator[None]:
        # Our SQL counts on each statement seeing what was committed before it, whatever the server's default.
        begin, commit, rollback = "begin isolation level read committed", "commit", "rollback"
        if self._owner is asyncio.current_task():
            begin, commit, rollback = "savepoint s", "release s", "rollback to s; release s"
        try:
            await self._run(partial(self._connection.execute, begin), DEADLINE)
            yield
        except BaseException:
            await self._settle(rollback)
            raise
        try:
            outcome = await self._run(partial(self._connection.execute, commit), DEADLINE)
        except asyncio.CancelledError:
            # It may not have been sent, and the next caller must not land in this transaction.
            await self._settle("rollback" if commit == "commit" else "select")
            raise
        if outcome == "ROLLBACK":
            raise StoreError("the transaction was rolled back, because one of its statements failed")


@asynccontextmanager
async def connect(
    url: str | None, *, name: str = "hubsync", writable: bool = True, timeout: float | None = None
) -> AsyncIterator[Database]:
    """`name` shows in pg_stat_activity. `timeout` is for each host, by default the URL's connect_timeout."""
    parsed = parse_url(url)
    database = Database(*await dial(parsed, name, writable, timeout or parsed.connect_timeout))
    try:
        yield database
    finally:
        await database.close()
