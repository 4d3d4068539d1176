"""The least HTTP/1.1 that an API server will take, so that a floor spends its time in the server.

Floors import this as they start, so it imports nothing of hubsync.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any

import orjson

HOST = "127.0.0.1"
JSON = "application/json"
METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
# Few round trips, yet the server makes one page while the client works on the last.
PAGE = 1000
# Large reads keep a page from being paused and resumed every 64 KB.
BUFFER = 1 << 22

Link = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Refused(Exception):
    pass


class Bare:
    """Opens a connection for each request in flight, and keeps it."""

    def __init__(self, port: int, ca: str | None = None, token: str = "") -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca) if ca else None
        self._headers = f"Host: {HOST}\r\n" + (f"Authorization: Bearer {token}\r\n" if token else "")
        self._idle: list[Link] = []

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].transport.abort()

    async def _open(self, method: str, path: str, body: bytes, kind: str, accept: str) -> tuple[Link, bytes]:
        while self._idle and self._idle[-1][0].at_eof():  # The server closes what is idle for long.
            self._idle.pop()[1].transport.abort()
        if self._idle:
            link = self._idle.pop()
        else:
            link = await asyncio.open_connection(HOST, self._port, ssl=self._tls, limit=BUFFER)
        request = (
            f"{method} {path} HTTP/1.1\r\n{self._headers}Accept: {accept}\r\n"
            f"Content-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        link[1].write(request.encode() + body)
        head = await link[0].readuntil(b"\r\n\r\n")
        if head[9:10] != b"2":
            raise Refused(f"{method} {path}: {head[9:12].decode()} {(await self._body(link, head))[:400]!r}")
        return link, head

    async def _body(self, link: Link, head: bytes) -> bytes:
        if length := head.partition(b"Content-Length: ")[2].partition(b"\r")[0]:
            body = await link[0].readexactly(int(length))
        else:
            body = b"".join([chunk async for chunk in _chunks(link[0])])
        self._idle.append(link)
        return body

    async def send(
        self, method: str, path: str, body: Any = None, kind: str = JSON, accept: str = JSON
    ) -> bytes:
        data = b"" if body is None else orjson.dumps(body)
        return await self._body(*await self._open(method, path, data, kind, accept))

    async def apply(self, path: str, obj: Any) -> bytes:
        path += "?fieldManager=bench&force=true&fieldValidation=Ignore"
        return await self.send("PATCH", path, obj, "application/apply-patch+yaml", METADATA)

    async def merge(self, path: str, change: Any) -> bytes:
        return await self.send("PATCH", path, change, "application/merge-patch+json", METADATA)

    async def set_finalizers(self, path: str, finalizers: list[str]) -> bytes:
        patch = [{"op": "add", "path": "/metadata/finalizers", "value": finalizers}]
        return await self.send("PATCH", path, patch, "application/json-patch+json", METADATA)

    async def delete(self, path: str) -> bytes:
        return await self.send("DELETE", path)

    async def pages(self, path: str, accept: str = JSON) -> AsyncIterator[list[Any]]:
        def fetch(token: str) -> asyncio.Task[bytes]:
            return asyncio.create_task(
                self.send("GET", f"{path}?limit={PAGE}&continue={token}", accept=accept)
            )

        coming = fetch("")
        while coming:
            page = orjson.loads(await coming)
            if coming := (token := page["metadata"].get("continue")) and fetch(token):
                await asyncio.sleep(0)  # The request leaves before the caller gets busy.
            yield page["items"] or []

    async def list(self, path: str, accept: str = JSON) -> list[Any]:
        return [item async for page in self.pages(path, accept) for item in page]

    async def watch(self, path: str) -> AsyncIterator[Any]:
        """Returns once the server is watching, with the events from then on."""
        version = orjson.loads(await self.send("GET", f"{path}?limit=1"))["metadata"]["resourceVersion"]
        link, _ = await self._open("GET", f"{path}?watch=1&resourceVersion={version}", b"", JSON, JSON)
        return _events(link)


async def _chunks(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while size := int(await reader.readuntil(b"\r\n"), 16):
        yield (await reader.readexactly(size + 2))[:-2]
    await reader.readexactly(2)


async def _events(link: Link) -> AsyncIterator[Any]:
    rest = b""
    try:
        async for chunk in _chunks(link[0]):
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                yield orjson.loads(line)
    finally:
        link[1].transport.abort()


async def each(items: Iterable[Any], work: Callable[[Any], Awaitable[Any]], width: int) -> None:
    """Work on every item, `width` at once."""
    waiting = iter(items)

    async def worker() -> None:
        for item in waiting:
            await work(item)

    await asyncio.gather(*(worker() for _ in range(width)))


def path_in(collection: str, metadata: Any) -> str:
    """The path of a namespaced object, from that of its kind in all namespaces."""
    root, _, plural = collection.rpartition("/")
    return f"{root}/namespaces/{metadata['namespace']}/{plural}/{metadata['name']}"
