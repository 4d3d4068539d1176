"""Waiting for news, but no longer than a poll would."""

import asyncio
from contextlib import suppress


async def wait(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
