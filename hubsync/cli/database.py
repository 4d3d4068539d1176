"""Running one piece of a command's work on a database whose schema is this release's."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from hubsync.store.connection import Database, connect
from hubsync.store.schema import require_schema

T = TypeVar("T")


def on_database(
    url: str | None, work: Callable[[Database], Awaitable[T]], *, writable: bool = True, checked: bool = True
) -> T:
    async def run() -> T:
        async with connect(url, writable=writable) as db:
            if checked:
                await require_schema(db)
            return await work(db)

    return asyncio.run(run())
