"""The demo, as a newcomer runs it."""

import os
import pty
import re
import signal
from contextlib import suppress
from pathlib import Path

import psutil

from hubsync.sandbox.scope import wait_for
from hubsync.sandbox.service import HUBSYNC
from tests.support.fleet import sql


def test_without_a_terminal_the_demo_ends_by_itself_and_leaves_nothing_running(box):
    scratch = box.folder("tmp")
    scratch.chmod(0o711)
    ran = box.run([*HUBSYNC, "demo"], env=os.environ | {"TMPDIR": str(scratch)}, timeout=170)
    for shown in ("deleted=true", "simulated", "greater than or equal to 0", "Everything arrived."):
        assert shown in ran.stdout
    assert list(scratch.iterdir()) == []
    assert [
        p.info for p in psutil.process_iter(["cmdline"]) if str(scratch) in " ".join(p.info["cmdline"] or ())
    ] == []


def test_on_a_terminal_the_demo_follows_its_config_until_it_is_interrupted(box):
    screen, terminal = pty.openpty()
    box.defer(lambda: [os.close(screen), os.close(terminal)])
    os.set_blocking(screen, False)
    demo = box.spawn(["sh", "-c", 'exec "$@" <&1', "sh", *HUBSYNC, "demo"], signal.SIGINT, stdout=terminal)
    shown = bytearray()

    def shows(pattern):
        def found():
            with suppress(BlockingIOError):
                shown.extend(os.read(screen, 1 << 16))
            return re.search(pattern, shown.decode(errors="replace"))

        return wait_for(found, pattern, timeout=170)

    config = Path(shows(r"edit (\S+): saving")[1])
    good = config.read_text().replace("#", "")
    config.write_text("kind: []")
    shows("keeps its config: .*unknown key")
    config.write_text(good)
    url = shows(r"DATABASE_URL=(\S+)")[1]
    wait_for(lambda: ("ConfigMap",) in sql(url, "SELECT kind FROM fleet.kinds"), "the new kind")

    started = psutil.Process(demo.pid).children(recursive=True)
    demo.send_signal(signal.SIGINT)
    assert demo.wait(60) == 0
    assert psutil.wait_procs(started, 30)[1] == []
