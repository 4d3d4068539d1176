"""/healthz, /readyz and /metrics. They are answered on the service's own loop, so a stuck loop fails them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from hubsync.model.errors import UsageError
from hubsync.runtime import metrics


def parse_address(address: str) -> tuple[str | None, int]:
    """The host (None for every interface) and the port of ":8384", "host:8384" or "[::1]:8384"."""
    host, colon, port = address.strip().rpartition(":")
    if not (colon and port.isdecimal() and len(port) <= 5 and 0 < int(port) < 65536):
        raise UsageError(f'--metrics-address {address!r} is not ":PORT" or "HOST:PORT"')
    return host.strip("[]") or None, int(port)


@asynccontextmanager
async def listening(address: str) -> AsyncIterator[None]:
    host, port = parse_address(address)
    app = web.Application()
    app.add_routes(
        [web.get("/healthz", _healthz), web.get("/readyz", _readyz), web.get("/metrics", _metrics)]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            raise UsageError(f"cannot listen on --metrics-address {address!r}: {error}") from None
        yield
    finally:
        await runner.cleanup()


async def _healthz(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _readyz(_: web.Request) -> web.Response:
    return web.Response(text="ok\n") if metrics.is_ready() else web.Response(status=503, text="not ready\n")


async def _metrics(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})
