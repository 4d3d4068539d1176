import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from hubsync.sandbox import Process, SandboxError
from hubsync.sandbox.warden import alive
from tests.support import eventually

OWNER = """
from hubsync.sandbox import Etcd, Postgres, Sandbox, start_all
box = Sandbox()
postgres, etcd = Postgres(box, fsync=False), Etcd(box)
start_all(postgres, etcd)
postgres.freeze()
print(box.directory, flush=True)
input()
"""


def test_a_killed_owner_leaves_no_process_or_file_even_of_a_frozen_server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER], text=True, **pipes) as owner:
        directory = Path(owner.stdout.readline().strip())
        children = psutil.Process(owner.pid).children(recursive=True)
        assert {"postgres", "etcd"} <= {child.name() for child in children}
        owner.kill()
    eventually(lambda: list(filter(alive, children)), [])
    assert not directory.exists()


def test_a_server_that_dies_while_starting_is_reported_with_its_log(new_postgres):
    with pytest.raises(SandboxError, match=r"(?s)postgres ended with status 1.*no_such_setting"):
        new_postgres(settings={"no_such_setting": 1})


def test_a_process_can_be_frozen_stopped_and_started_again(box):
    process = Process(box, "sleeper", ["sleep", "60"]).start()
    first = process.pid
    process.freeze()
    eventually(psutil.Process(first).status, psutil.STATUS_STOPPED)
    assert process.stop() == -15
    assert process.start().running
    assert process.pid != first
