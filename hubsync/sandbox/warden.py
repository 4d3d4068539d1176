"""Outlives a sandbox's owner just long enough to end its processes and remove its directory.

Run as a script, it reads "PID SIGNAL" lines from a pipe. The kernel closes that pipe when the owner ends,
by SIGKILL too. It signals only the processes that announced themselves there, and their descendants.
"""

import shutil
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

# Postgres needs a moment after SIGQUIT to give back its System V memory segment, which SIGKILL would leak.
GRACE = 3.0


def family(root: psutil.Process) -> list[psutil.Process]:
    """A process and its descendants. A process group would miss Postgres backends, which each have one."""
    try:
        return [root, *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def send(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def alive(process: psutil.Process) -> bool:
    try:
        # A zombie's other threads may still be on their way out, holding its sockets and locks.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.NoSuchProcess:
        return False


def freeze(root: psutil.Process) -> list[psutil.Process]:
    """Stop a whole family, the root first so that it forks no one whom we would miss."""
    send([root], signal.SIGSTOP)
    members = family(root)
    send(members, signal.SIGSTOP)
    return members


def end(root: psutil.Process, number: int) -> None:
    """Send the root a signal, then kill whatever is left of its family, frozen or not."""
    members = freeze(root)
    if number != signal.SIGKILL:
        send([root], number)
        send(members, signal.SIGCONT)
        _wait(members)
    send(members, signal.SIGKILL)
    _wait(members)


def _wait(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + GRACE
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.005)


def main(directory: str) -> None:
    wards = []
    for line in sys.stdin:
        pid, number = map(int, line.split())
        # psutil notes the start time, so a later process with the same id is never signalled.
        with suppress(psutil.NoSuchProcess):
            wards.append((psutil.Process(pid), number))
    for root, number in reversed(wards):
        end(root, number)
    shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
