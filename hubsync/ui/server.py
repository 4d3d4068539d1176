"""The page's server. It lends the caller's credentials, so it answers only GETs that were addressed to loopback."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from hubsync.model.errors import HubsyncError, UsageError
from hubsync.store.errors import BadData, Denied, Unavailable
from hubsync.store.readers import Readers
from hubsync.ui.address import Address, NotFound
from hubsync.ui.pages import PAGES, View
from hubsync.ui.rendering import render

_LOOPBACK = "127.0.0.1"
# Any other name may be a site that has pointed its own at this machine. The port is free, for the sake of tunnels.
_OWN_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_ASSETS = {"page.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}
# The first that matches: status, heading, and what to do beyond what the error says.
_FAILURES: tuple[tuple[type[HubsyncError], int, str, str], ...] = (
    (NotFound, 404, "Not found", ""),
    (UsageError, 400, "This cannot be shown", ""),
    (BadData, 400, "This cannot be shown", "Take unusual characters out of the address or the search."),
    (
        Denied,
        503,
        "The database refuses this login",
        "The page needs a member of hubsync_viewer or hubsync_reader.",
    ),
    (
        Unavailable,
        503,
        "The database cannot be reached",
        "Check that Postgres is running, and that DATABASE_URL names it. Leaves keep what they have meanwhile.",
    ),
    (HubsyncError, 503, "The database is not ready", '"hubsync db status" says where its schema stands.'),
)


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
        raise web.HTTPForbidden(text="hubsync ui answers only to localhost, 127.0.0.1 and [::1].\n")
    if request.method != "GET":
        raise web.HTTPMethodNotAllowed(request.method, ["GET"], text="This page is read-only.\n")
    # Another site could not read an answer, but could time it, or keep the database busy.
    foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if foreign and request.headers.get("Sec-Fetch-Dest") != "document":
        raise web.HTTPForbidden(text="Other sites may link to this page, but not load it.\n")
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return _failure(Address(request.path, {}), NotFound("there is no page at this address"))


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _failure(address: Address, error: HubsyncError) -> web.Response:
    _, status, heading, advice = next(each for each in _FAILURES if isinstance(error, each[0]))
    found = {"heading": heading, "message": str(error), "advice": advice, "passing": status == 503}
    return web.Response(status=status, text=render("failure", address, found), content_type="text/html")


async def _page(readers: Readers, view: View, request: web.Request) -> web.Response:
    address = Address(request.path, dict(request.query), request.match_info.get("name", ""))
    try:
        async with readers.snapshot() as db:
            found = await view(db, address)
    except HubsyncError as error:
        return _failure(address, error)
    return web.Response(text=render(view.__name__, address, found), content_type="text/html")


async def _asset(name: str, _: web.Request) -> web.Response:
    body = (files("hubsync.ui") / "static" / name).read_bytes()
    return web.Response(body=body, content_type=_ASSETS[name], charset="utf-8")


@asynccontextmanager
async def serving(readers: Readers, port: int) -> AsyncIterator[str]:
    """Yields the page's address."""
    app = web.Application(middlewares=[_guard])
    app.on_response_prepare.append(_add_headers)
    app.add_routes(web.get(path, partial(_page, readers, view)) for path, view in PAGES.items())
    app.add_routes(web.get(f"/static/{name}", partial(_asset, name)) for name in _ASSETS)
    # Leaving a page cancels its query.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _LOOPBACK, port).start()
        except OSError as error:
            raise UsageError(f"{error.strerror}: choose another --port, or 0 for any free one") from None
        yield f"http://{_LOOPBACK}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()
