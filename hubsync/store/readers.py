"""Connections for a long-lived reader. They are dialled when needed, so it outlasts any outage of Postgres."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Self

from hubsync.store import reading
from hubsync.store.connection import Database
from hubsync.store.dial import dial
from hubsync.store.errors import Denied
from hubsync.store.schema import require_schema
from hubsync.store.url import parse_url

# So that one slow question delays no other, and many cannot take the connections that the leaves need.
MOST_CONNECTIONS = 3


class Readers:
    def __init__(self, url: str | None) -> None:
        self._url = parse_url(url)
        self._turns = asyncio.Semaphore(MOST_CONNECTIONS)
        self._idle: list[Database] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(db.close() for db in self._idle))

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Database]:
        async with self._turns:
            self._idle = [db for db in self._idle if not db.closed]
            db = self._idle.pop() if self._idle else await self._dial()
            try:
                async with reading.snapshot(db):
                    yield db
            finally:
                self._idle.append(db)

    async def _dial(self) -> Database:
        db = Database(*await dial(self._url, "hubsync ui", False, self._url.connect_timeout))
        try:
            with suppress(Denied):  # hubsync_viewer cannot read the schema's version.
                await require_schema(db)
        except BaseException:
            await db.close()
            raise
        return db
