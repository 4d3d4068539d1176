"""The demo, as a newcomer runs it."""

import os

import psutil

from hubsync.sandbox.service import HUBSYNC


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
