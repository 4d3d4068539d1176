"""The one way to the server: each request has a deadline, honours Retry-After and fails as a KubeError."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from yarl import URL

from hubsync import __version__
from hubsync.kube import wire
from hubsync.kube.credentials import Credentials
from hubsync.kube.errors import ApiError, KubeError, Unreachable
from hubsync.model.json import Json

# As long as the server lets an admission webhook take.
DEADLINE_SECONDS = 30.0
# Room for a few lost packets, and no more, so that a dead address is soon reported.
_CONNECT_SECONDS = 10.0
# A healthy server answers for one object in milliseconds, on any link in a fraction of this.
_SLOW_SECONDS = 1.0
# The weight of one answer in the mean, such that a lone slow one does not count as congestion.
_WEIGHT = 0.1
# Longer than the usual Retry-After of 1 s, so that the signal outlasts the wait.
_CONGESTED_SECONDS = 2.0
# Large reads keep a page from being paused and resumed every 64 KB.
_BUFFER_BYTES = 1 << 20

_NETWORK_ERRORS = (aiohttp.ClientError, OSError)


class TooLarge(KubeError):
    """The answer outgrew the caller's bound, and was dropped."""


@dataclass(slots=True)
class Request:
    """`verb` and `target` are as RBAC names them, and `where` names the object or the namespace."""

    method: str
    path: str
    verb: str
    target: str
    where: str = ""
    accept: str = "application/json"
    body: bytes | None = None
    content_type: str = "application/json"
    etag: str = ""

    def __str__(self) -> str:
        return f"{self.verb} {self.target} {self.where}".rstrip()


class Transport:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._server = str(credentials.server).rstrip("/")
        self._deadline = aiohttp.ClientTimeout(total=DEADLINE_SECONDS, connect=_CONNECT_SECONDS)
        self._session = aiohttp.ClientSession(
            # The work queues bound concurrency. A limit here would let watches starve writes.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            # A service runs beside its API server, where gzip costs both more time than it saves.
            headers={"User-Agent": f"hubsync/{__version__}", "Accept-Encoding": "identity"},
            read_bufsize=_BUFFER_BYTES,
        )
        self._mean_seconds = 0.0
        self._congested_until = 0.0

    async def close(self) -> None:
        await self._session.close()

    def congested(self) -> bool:
        return time.monotonic() < self._congested_until

    async def send(self, request: Request, *, most_bytes: int | None = None) -> bytes:
        body, _ = await self.send_for_etag(request, most_bytes=most_bytes)
        return body

    async def send_for_etag(self, request: Request, *, most_bytes: int | None = None) -> tuple[bytes, str]:
        """The body and its ETag. The body is empty if the request's `etag` still holds."""
        try:
            async with await self._open(request, self._deadline) as response:
                chunks, size = [], 0
                while chunk := await response.content.readany():
                    chunks.append(chunk)
                    size += len(chunk)
                    if most_bytes and size > most_bytes:
                        raise TooLarge(f"cannot {request}: the answer is over {most_bytes} bytes")
                return b"".join(chunks), response.headers.get("ETag", "")
        except _NETWORK_ERRORS as error:
            raise self._unreachable(request, error) from None

    async def stream(self, request: Request, *, silence: float) -> AsyncGenerator[list[bytes], None]:
        """Whole lines of any length, as they come. It ends without an error only if the server ended it."""
        deadline = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=silence)
        unfinished: list[bytes] = []
        try:
            async with await self._open(request, deadline) as response:
                while chunk := await response.content.readany():
                    *lines, rest = chunk.split(b"\n")
                    if lines:
                        lines[0] = b"".join([*unfinished, lines[0]])
                        unfinished.clear()
                        yield lines
                    unfinished.append(rest)
        except _NETWORK_ERRORS as error:
            raise self._unreachable(request, error) from None
        if any(unfinished):
            raise Unreachable(f"cannot {request}: {self._server} ended its answer midway")

    async def _open(self, request: Request, deadline: aiohttp.ClientTimeout) -> aiohttp.ClientResponse:
        headers = [("Accept", request.accept)]
        if request.body is not None:
            headers.append(("Content-Type", request.content_type))
        if request.etag:
            headers.append(("If-None-Match", request.etag))
        identity = await self._credentials.current()
        renewed, waited = False, 0.0
        while True:
            started = time.monotonic()
            response = await self._session.request(
                request.method,
                URL(self._server + request.path, encoded=True),
                data=request.body,
                headers=headers + identity.headers,
                timeout=deadline,
                ssl=identity.tls,
                server_hostname=self._credentials.server_name,
                proxy=self._credentials.proxy,
                allow_redirects=False,
            )
            status = response.status
            if status < 300 or (status == 304 and request.etag):
                if request.verb != "list":  # A page is slow because it is large.
                    self._note_time(time.monotonic() - started)
                return response
            async with response:
                answer = _status_of(await response.read(), response.reason)
            if status == 401 and not renewed:
                identity, renewed = await self._credentials.current(refused=identity), True
                continue
            if status in (429, 504):
                self._note_congestion()
            asked = response.headers.get("Retry-After", "")
            if not (status == 429 or (status == 503 and asked)) or waited >= DEADLINE_SECONDS:
                raise ApiError(str(request), status, answer, _advice(request, status, answer))
            wait = min(max(float(asked) if asked.isdecimal() else 1, 1), DEADLINE_SECONDS)
            waited += wait
            await asyncio.sleep(wait * random.uniform(1, 1.25))

    def _note_time(self, seconds: float) -> None:
        self._mean_seconds += (min(seconds, 4 * _SLOW_SECONDS) - self._mean_seconds) * _WEIGHT
        if min(seconds, self._mean_seconds) > _SLOW_SECONDS:
            self._note_congestion()

    def _note_congestion(self) -> None:
        self._congested_until = time.monotonic() + _CONGESTED_SECONDS

    def _unreachable(self, request: Request, error: Exception) -> Unreachable:
        if isinstance(error, TimeoutError):
            self._note_congestion()
            why = "no answer in time"
        elif isinstance(error, aiohttp.ClientConnectorCertificateError):
            why = f"{error.certificate_error}: check the kubeconfig's certificate-authority"
        elif isinstance(error, aiohttp.ClientResponseError):
            why = f"{error.status} {error.message}"  # Its str() has a URL, with any password of a proxy.
        elif isinstance(error, OSError) and error.strerror:
            why = error.strerror
        else:
            why = "the connection was cut"
        return Unreachable(f"cannot {request}: {self._server} is unreachable: {' '.join(why.split())}")


def _status_of(body: bytes, phrase: str | None) -> Json:
    """The Status that the server sent. What a proxy sends instead is a page, and is not worth quoting."""
    with suppress(KubeError):
        answer = wire.decode(body)
        if isinstance(answer, dict) and answer.get("kind") == "Status":
            return answer
    return {"message": phrase}


def _advice(request: Request, status: int, answer: Json) -> str:
    if status == 401:
        return "the server does not accept our credentials: renew them"
    # Quotas, webhooks and namespaces that are ending answer 403 too, and no grant would help.
    if status == 403 and " cannot " in (message := answer.get("message") or "") and 'User "' in message:
        # An apply of an absent object needs a second verb, which only the server's message names.
        verb = message.partition('" cannot ')[2].partition(" ")[0] or request.verb
        return f'grant "{verb}" on {request.target} to this user'
    return ""
