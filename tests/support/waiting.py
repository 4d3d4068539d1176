"""Waits on conditions, so that no test sleeps for a guessed time."""

import asyncio
import inspect
import time

# Only a failing test pays this, so it can be generous enough for a busy machine.
DEADLINE = 45
INTERVAL = 0.05
TRUE = object()


def _shortfall(value, equals):
    if equals is TRUE:
        return None if value else f"last saw {value!r}"
    return None if value == equals else f"last saw {value!r}, expected {equals!r}"


def eventually(probe, equals=TRUE, *, timeout=DEADLINE):
    """Return probe()'s value once it is true, or equal to `equals`.

    A probe that fails an assertion or indexes something that is not there yet is tried again.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = probe()
            assert not (shortfall := _shortfall(value, equals)), f"after {timeout} s, {shortfall}"
            return value
        except (AssertionError, LookupError, TypeError):
            if time.monotonic() > deadline:
                raise
        time.sleep(INTERVAL)


async def eventually_async(probe, equals=TRUE, *, timeout=DEADLINE):
    """`eventually`, leaving the event loop free. The probe may return an awaitable."""
    loop = asyncio.get_running_loop()

    async def look():
        value = probe()
        return await value if inspect.isawaitable(value) else value

    def blocking():
        return asyncio.run_coroutine_threadsafe(look(), loop).result(timeout)

    return await asyncio.to_thread(eventually, blocking, equals, timeout=timeout)


def never(probe, *, seconds=1.0):
    """Fail if probe() is true at any time in the next `seconds`."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        last = time.monotonic() > deadline
        value = probe()
        assert not value, f"saw {value!r}"
        if last:
            return
        time.sleep(INTERVAL)
