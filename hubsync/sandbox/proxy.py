"""A TCP proxy between two loopback ports that misbehaves on request. Bytes that pass keep their order."""

import math
import queue
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from hubsync.sandbox.scope import HOST

CHUNK = 256 * 1024
# At most 256 MB in flight each way: far above what any delay needs, yet bounded under a stall.
CHUNKS_IN_FLIGHT = 1024


class _Link:
    """One client's connection and ours to the server."""

    def __init__(self, client: socket.socket) -> None:
        self.client = client
        self.server = socket.socket()
        self.flowing = threading.Event()
        self.severed = False
        for end in (client, self.server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def sever(self) -> None:
        self.severed = True
        self.flowing.set()
        for end in (self.client, self.server):
            with suppress(OSError):
                # Closing then sends a reset, which also reaches a peer that is blocked in a write.
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.shutdown(socket.SHUT_RDWR)


def _thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


class Proxy:
    """Listens on `port` until closed. `latency` is in seconds each way, and may be changed at any time."""

    def __init__(self, target_port: int, *, latency: float = 0.0) -> None:
        self.target_port = target_port
        self.latency = latency
        self.accepted = 0
        self._listener = socket.create_server((HOST, 0), backlog=1024)
        self.port: int = self._listener.getsockname()[1]
        self._lock = threading.Lock()
        self._links: dict[_Link, threading.Thread] = {}
        self._dropping = self._stalling = self._closed = False
        self._allowance = {"server": math.inf, "client": math.inf}
        self._acceptor = _thread(self._accept)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def url(self, url: str) -> str:
        """The same URL, through this proxy."""
        direct = f"{HOST}:{self.target_port}"
        if direct not in url:
            raise ValueError(f"the URL does not name {direct}")
        return url.replace(direct, f"{HOST}:{self.port}")

    def cut(self) -> None:
        """Break the open connections. New ones work."""
        with self._lock:
            for link in self._links:
                link.sever()

    def cut_after(self, count: int, *, sent_by: str = "server") -> None:
        """Pass `count` more bytes from the "server" or the "client", then break the connection, once."""
        if sent_by not in self._allowance:
            raise ValueError('sent_by is "server" or "client"')
        with self._lock:
            self._allowance[sent_by] = count

    def drop(self) -> None:
        """Break the open connections, and each new one, until `heal()`."""
        self._dropping = True
        self.cut()

    def stall(self, *, new: bool = True) -> None:
        """Pass nothing, not even a close, until `heal()`. With `new=False`, new connections work."""
        with self._lock:
            self._stalling = new
            for link in self._links:
                if not link.severed:
                    link.flowing.clear()

    def heal(self) -> None:
        """End every fault but the latency. What a stall held back arrives now."""
        with self._lock:
            self._dropping = self._stalling = False
            self._allowance = dict.fromkeys(self._allowance, math.inf)
            for link in self._links:
                link.flowing.set()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        # Closing a listener does not wake a blocked accept; a last caller does.
        socket.create_connection((HOST, self.port)).close()
        self._acceptor.join()
        self._listener.close()
        self.cut()
        with self._lock:
            threads = list(self._links.values())
        for thread in threads:
            thread.join()

    def _accept(self) -> None:
        while True:
            client, _ = self._listener.accept()
            with self._lock:
                self.accepted += 1
                if self._closed or self._dropping:
                    client.close()
                else:
                    link = _Link(client)
                    if not self._stalling:
                        link.flowing.set()
                    self._links[link] = _thread(self._serve, link)
            if self._closed:
                return

    def _serve(self, link: _Link) -> None:
        with link.client, link.server, suppress(OSError):
            link.flowing.wait()
            if not link.severed:
                link.server.connect((HOST, self.target_port))
                upward = _thread(self._carry, link, link.client, link.server, "client")
                self._carry(link, link.server, link.client, "server")
                upward.join()
        with self._lock:
            del self._links[link]

    def _carry(self, link: _Link, source: socket.socket, sink: socket.socket, sender: str) -> None:
        # Reading runs ahead of writing, so that a delay is paid once and not for each chunk.
        chunks: queue.Queue[tuple[float, bytes]] = queue.Queue(CHUNKS_IN_FLIGHT)
        reader = _thread(self._read, link, source, chunks)
        while True:
            due, data = chunks.get()
            if (early := due - time.monotonic()) > 0 and not link.severed:
                time.sleep(early)
            link.flowing.wait()
            try:
                if not data:
                    sink.shutdown(socket.SHUT_WR)
                elif not link.severed:
                    allowed = self._allow(sender, len(data))
                    sink.sendall(data[:allowed])
                    if allowed < len(data):
                        link.sever()
            except OSError:
                link.sever()
            if not data:
                return reader.join()

    def _read(self, link: _Link, source: socket.socket, chunks: queue.Queue[tuple[float, bytes]]) -> None:
        with suppress(OSError):
            while not link.severed and (data := source.recv(CHUNK)):
                chunks.put((time.monotonic() + self.latency, data))
        chunks.put((time.monotonic() + self.latency, b""))

    def _allow(self, sender: str, size: int) -> int:
        with self._lock:
            allowed = int(min(size, self._allowance[sender]))
            self._allowance[sender] = self._allowance[sender] - size if allowed == size else math.inf
        return allowed
