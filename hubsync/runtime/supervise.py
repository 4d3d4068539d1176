"""Lifetimes. A failure that may pass is retried for ever; bad usage, a refusal or a bug ends the process."""

import asyncio
import gc
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack
from typing import Any, NoReturn

import uvloop

from hubsync.model.errors import HubsyncError, RefusedError, UsageError
from hubsync.runtime import metrics
from hubsync.runtime.backoff import delay
from hubsync.runtime.log import log, setup

# Short, so that a service is back within moments of its server.
_MOST_DELAY = 2.0
# An attempt that lasted this long had recovered, and its failure starts the backoff anew.
_HEALTHY_SECONDS = 10.0
# An outage costs a line a minute, not a line per attempt.
_REPEAT_SECONDS = 60.0
# A service promises to end within 5 s of a signal, even if its clean-up hangs.
_GRACE_SECONDS = 4.0
# Parsing a page allocates this many containers and no cycle. The default, 700, scans them many times.
_GC_THRESHOLD = 50_000


class Failures:
    """Counts every failure of one activity, and logs each message at most once a minute."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._logged: dict[str, float] = {}

    def report(self, error: BaseException) -> None:
        metrics.errors.labels(cause=type(error).__name__).inc()
        now = time.monotonic()
        self._logged = {text: at for text, at in self._logged.items() if now - at < _REPEAT_SECONDS}
        if str(error) not in self._logged:
            self._logged[str(error)] = now
            log.warning("failed, will retry", task=self._name, error=str(error))


async def forever(name: str, attempt: Callable[[], Awaitable[None]]) -> NoReturn:
    """Call `attempt` again and again, whether it returns or fails in a way that may pass."""
    failures = Failures(name)
    tries = 0
    while True:
        started = time.monotonic()
        try:
            await attempt()
        except (HubsyncError, ExceptionGroup) as raised:
            error = _gravest(raised)
            if not _may_pass(error):
                raise error from error.__cause__
            failures.report(error)
        if time.monotonic() - started > _HEALTHY_SECONDS:
            tries = 0
        await asyncio.sleep(delay(tries, first=0.1, most=_MOST_DELAY))
        tries += 1


async def together(*coroutines: Coroutine[Any, Any, object]) -> None:
    """Run all to their end. If one fails, cancel the others and raise its error, bare."""
    # A TaskGroup drops a cancellation that meets an error, and a caller that retries would then never stop.
    errors: list[BaseException] = []

    def note(task: asyncio.Task[object]) -> None:
        if not task.cancelled() and (error := task.exception()):
            errors.append(error)

    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    if not tasks:
        return
    for task in tasks:
        task.add_done_callback(note)
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    if errors:
        raise _gravest(BaseExceptionGroup("", errors))


def calm_collector() -> None:
    """Once imports are done."""
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    gc.enable()


def serve(main: Callable[[], Awaitable[None]], *, metrics_address: str | None) -> None:
    """Run a service until it fails, or until SIGTERM or SIGINT, which are a success."""
    setup()
    calm_collector()
    # A thread, since what hangs may be the loop itself.
    last_resort = threading.Timer(_GRACE_SECONDS, os._exit, [0])
    last_resort.daemon = True
    try:
        uvloop.run(_until_signalled(main, metrics_address, last_resort))
    finally:
        last_resort.cancel()


async def _until_signalled(
    main: Callable[[], Awaitable[None]], metrics_address: str | None, last_resort: threading.Timer
) -> None:
    task = asyncio.current_task()
    assert task

    def stop(number: signal.Signals) -> None:
        if not last_resort.is_alive():
            last_resort.start()
            log.info("stopping", signal=number.name)
            metrics.set_ready(False)
            task.cancel()

    asyncio.get_running_loop().set_exception_handler(_on_loop_error)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        async with AsyncExitStack() as stack:
            if metrics_address:
                from hubsync.runtime.probes import listening  # A web server is slow to import.

                await stack.enter_async_context(listening(metrics_address))
            await main()
    except (asyncio.CancelledError, HubsyncError, ExceptionGroup) as raised:
        error = _gravest(raised)
        if not (last_resort.is_alive() and isinstance(error, asyncio.CancelledError | HubsyncError)):
            raise error from error.__cause__


def _on_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """uvloop calls it fatal when a request is cancelled just as its TLS handshake ends. Nothing is lost."""
    closed = str(context.get("exception")).endswith("the handler is closed")
    if not (closed and context["message"] == "Fatal error on SSL protocol"):
        loop.default_exception_handler(context)


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, HubsyncError) and not isinstance(error, UsageError | RefusedError)


def _gravest(raised: BaseException) -> BaseException:
    """The first error, except that one which may pass never hides one which will not."""
    return min(_flatten(raised), key=_may_pass)


def _flatten(raised: BaseException) -> Iterator[BaseException]:
    if isinstance(raised, BaseExceptionGroup):
        for inner in raised.exceptions:
            yield from _flatten(inner)
    else:
        yield raised
