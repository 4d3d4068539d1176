import random
import socket
import socketserver
import threading
import time
from contextlib import ExitStack, suppress

import pytest

from tests.support import eventually


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            while data := self.request.recv(65536):
                self.request.sendall(data)


@pytest.fixture
def link(proxy):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        with proxy(server.server_address[1]) as link:
            yield link
        server.shutdown()


@pytest.fixture
def dial(link):
    with ExitStack() as calls:
        yield lambda: calls.enter_context(socket.create_connection(("127.0.0.1", link.port), timeout=30))


def echo(call, data=b"hello"):
    """What comes back before the connection ends."""
    heard = b""
    with suppress(ConnectionError):
        call.sendall(data)
        while len(heard) < len(data) and (more := call.recv(1 << 20)):
            heard += more
    return heard


def silent(call):
    call.settimeout(0.2)
    with pytest.raises(TimeoutError):
        echo(call)
    call.settimeout(30)


def test_a_cut_breaks_open_connections_only(link, dial):
    call = dial()
    assert echo(call) == b"hello"
    link.cut()
    assert echo(call) == b""
    assert echo(dial()) == b"hello"


def test_a_drop_breaks_new_connections_too_until_healed(link, dial):
    link.drop()
    assert echo(dial()) == b""
    link.heal()
    assert echo(dial()) == b"hello"


def test_a_cut_after_some_bytes_passes_exactly_those_once(link, dial):
    link.cut_after(7)
    call = dial()
    assert [echo(call), echo(call)] == [b"hello", b"he"]
    assert echo(dial(), b"more than seven") == b"more than seven"


def test_a_stall_keeps_connections_open_and_loses_nothing(link, dial):
    old = dial()
    assert echo(old) == b"hello"
    link.stall()
    new = dial()
    silent(old)
    silent(new)
    link.heal()
    assert [old.recv(5), new.recv(5)] == [b"hello", b"hello"]


def test_a_half_open_connection_stays_silent_while_new_ones_work(link, dial):
    old = dial()
    eventually(lambda: link.accepted, 1)
    link.stall(new=False)
    silent(old)
    assert echo(dial()) == b"hello"


def test_latency_delays_both_directions_and_keeps_a_large_stream_intact(link, dial):
    link.latency = 0.1
    data = random.Random(1).randbytes(8 << 20)
    call = dial()
    began = time.monotonic()
    assert echo(call) == b"hello"
    assert time.monotonic() - began >= 0.2
    assert echo(call, data) == data
