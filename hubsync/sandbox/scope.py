"""The lifetime of a set of local servers: no process, port or file outlives its Sandbox."""

import os
import pwd
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

from hubsync.model.errors import HubsyncError

T = TypeVar("T")
Command = Sequence[str | Path]

HOST = "127.0.0.1"
# Servers are ready in seconds, but a busy CI machine can be ten times slower.
PATIENCE = 120.0


class SandboxError(HubsyncError):
    """A local server or program could not be fetched, started or used."""


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise SandboxError(f"waited {timeout:g} s for {what}")
        time.sleep(0.03)
    return value


def unprivileged() -> dict[str, Any]:
    """The Popen arguments for a program that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def write_private(path: Path, content: str) -> Path:
    path.touch(mode=0o600)
    path.write_text(content, encoding="utf-8")
    return path


def _temporary_root() -> Path:
    root = Path(tempfile.gettempdir()).resolve()
    if unprivileged() and not all(folder.stat().st_mode & stat.S_IXOTH for folder in (root, *root.parents)):
        return Path("/tmp")  # Postgres could not reach its data under a private TMPDIR.
    return root


class Sandbox:
    """A temporary directory, reserved ports, and a warden that cleans up even if we are killed."""

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="hubsync-", dir=_temporary_root()))
        if unprivileged():
            self.directory.chmod(0o711)
        self._serial = count(1)
        self._exits = ExitStack()
        self._warden = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("warden.py"), self.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.defer(self._warden.communicate)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._exits.close()

    def defer(self, action: Callable[[], object]) -> None:
        """Run `action` on closing, latest first."""
        self._exits.callback(action)

    def folder(self, name: str) -> Path:
        """A new private directory."""
        path = self.directory / f"{next(self._serial)}-{name}"
        path.mkdir(mode=0o700)
        return path

    def port(self) -> int:
        """A free loopback port, for a server that sets SO_REUSEADDR, as nearly all do."""
        holder = socket.socket()
        holder.bind((HOST, 0))
        port: int = holder.getsockname()[1]
        if sys.platform == "linux":
            # Bound but not listening: the server can bind too, and while it is down the kernel
            # gives the port to nobody else.
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.defer(holder.close)
        else:
            holder.close()
        return port

    def spawn(self, command: Command, halt: int = signal.SIGKILL, **options: Any) -> subprocess.Popen[Any]:
        """Start a process that the warden will end with `halt`."""
        # The child announces itself while it holds the pipe open: it is never both running and unknown.
        announce = f'echo $$ {int(halt)} >&0; exec "$@" </dev/null'
        return subprocess.Popen(
            ["/bin/sh", "-c", announce, "sh", *command],
            stdin=self._warden.stdin,
            start_new_session=True,
            **options,
        )

    def run(
        self, command: Command, *, check: bool = True, timeout: float = PATIENCE, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Run a program to its end and capture its output."""
        pipe = subprocess.PIPE
        name = Path(command[0]).name
        with self.spawn(command, stdout=pipe, stderr=pipe, encoding="utf-8", **options) as child:
            try:
                stdout, stderr = child.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                raise SandboxError(f"{name} did not end within {timeout:g} s") from None
            finally:
                child.kill()
        if check and child.returncode:
            raise SandboxError(f"{name} ended with status {child.returncode}: {stderr.strip()}")
        return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)
