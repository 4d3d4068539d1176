import asyncio
import http.client
import json
import signal
import subprocess
import sys
from contextlib import closing, suppress

import pytest
from prometheus_client import REGISTRY

from hubsync.model.errors import HubsyncError, RefusedError, UsageError
from hubsync.runtime import supervise
from hubsync.runtime.log import log, setup
from hubsync.runtime.probes import parse_address
from hubsync.runtime.supervise import forever, together
from tests.support import eventually

SERVICE = """
import asyncio, logging, sys, time
from hubsync.runtime import metrics, supervise

async def main():
    logging.getLogger("library").debug("a body")
    logging.getLogger("library").warning("a %s", "warning")
    await asyncio.to_thread(input)
    metrics.set_ready(True)
    try:
        await asyncio.Event().wait()
    finally:
        print("cleaning up", flush=True)
        time.sleep(float(sys.argv[2]))

supervise._GRACE_SECONDS = 0.5
supervise.serve(main, metrics_address=sys.argv[1])
"""


# The race cannot be had on demand, so this is uvloop's report of it.
LOOP_ERRORS = """
import asyncio
from hubsync.runtime import supervise

async def main():
    for cause in ("unable to perform operation on <TCPTransport closed=True>; the handler is closed", "a bug"):
        context = {"message": "Fatal error on SSL protocol", "exception": RuntimeError(cause)}
        asyncio.get_running_loop().call_exception_handler(context)

supervise.serve(main, metrics_address=None)
"""


def test_a_request_cancelled_as_its_handshake_ends_is_not_logged_as_a_bug_is():
    done = subprocess.run([sys.executable, "-c", LOOP_ERRORS], capture_output=True, text=True, check=True)
    (line,) = done.stderr.splitlines()
    assert "RuntimeError: a bug" in line


class Outage(HubsyncError):
    pass


@pytest.mark.parametrize("fatal", [UsageError("no"), RefusedError("no"), KeyError("bug")])
async def test_outages_are_retried_counted_and_logged_once_until_a_fatal_error(fatal, monkeypatch, capsys):
    def counted():
        return REGISTRY.get_sample_value("hubsync_errors_total", {"cause": "Outage"}) or 0

    async def attempt():
        if error := next(script):
            raise error

    monkeypatch.setattr(supervise, "_MOST_DELAY", 0.001)
    down, before = Outage("down"), counted()
    script = iter([down, None, ExceptionGroup("", [down]), ExceptionGroup("", [down, fatal])])
    with pytest.raises(type(fatal)):
        await forever("job", attempt)
    assert counted() - before == 2
    (line,) = map(json.loads, capsys.readouterr().err.splitlines())
    assert (line["task"], line["error"]) == ("job", "down")


async def test_together_ends_the_others_before_raising_a_bare_error():
    ended = []

    async def wait():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            ended.append(True)

    async def fail():
        raise Outage

    with pytest.raises(Outage):
        await together(wait(), asyncio.sleep(0), fail())
    assert ended


async def test_an_error_during_clean_up_does_not_swallow_a_cancellation():
    started = asyncio.Event()

    async def messy():
        started.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        raise Outage

    task = asyncio.create_task(forever("job", lambda: together(messy())))
    await started.wait()
    task.cancel()
    await asyncio.wait([task], timeout=10)
    assert task.cancelled()


@pytest.mark.parametrize(("number", "hang"), [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGTERM, 60)])
def test_a_service_answers_probes_and_ends_cleanly_on_a_signal(number, hang, box, monkeypatch):
    def get(path):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as link, suppress(OSError):
            link.request("GET", path)
            response = link.getresponse()
            return response.status, response.read().decode()

    monkeypatch.setenv("HUBSYNC_LOG_LEVEL", "DEBUG")
    port = box.port()
    command = [sys.executable, "-c", SERVICE, f"127.0.0.1:{port}", str(hang)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as service:
        try:
            eventually(lambda: get("/healthz")[0], 200)
            assert get("/readyz")[0] == 503
            print(file=service.stdin, flush=True)
            eventually(lambda: get("/readyz")[0], 200)
            assert "hubsync_sync_lag_seconds_bucket" in get("/metrics")[1]
            service.send_signal(number)
            out, err = service.communicate(timeout=20)
        finally:
            service.kill()
    assert (service.returncode, out) == (0, "cleaning up\n")
    assert [json.loads(line)["event"] for line in err.splitlines()] == ["a warning", "stopping"]


def test_addresses_and_levels_are_understood_or_named(monkeypatch):
    assert [parse_address(each) for each in (":8384", "[::1]:1")] == [(None, 8384), ("::1", 1)]
    for wrong in ("8384", "host", "host:", ":70000"):
        with pytest.raises(UsageError, match="--metrics-address"):
            parse_address(wrong)
    monkeypatch.setenv("HUBSYNC_LOG_LEVEL", "loud")
    with pytest.raises(UsageError, match="HUBSYNC_LOG_LEVEL"):
        setup()


@pytest.mark.parametrize("terminal", [False, True])
def test_no_text_can_break_a_log_line_or_drive_a_terminal(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    text = "a\n\x1b[2J\x9b\u202e%s"
    log.warning(text, name=text, exc_info=ValueError(text))
    out, err = capsys.readouterr()
    assert not out
    assert err.removesuffix("\n").isprintable()
    assert "name='a\\n" in err if terminal else json.loads(err)["name"] == text
