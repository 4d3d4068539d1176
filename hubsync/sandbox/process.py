"""A long-running program that can be stopped, killed, frozen and started again, with the same state."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import psutil

from hubsync.sandbox import warden
from hubsync.sandbox.scope import Command, Sandbox, SandboxError, wait_for


class Process:
    """Set `command` and `options` (for Popen), then `start()`. Output is appended to `log_path`."""

    stop_signal = signal.SIGTERM
    # The quickest way to end it that leaks nothing.
    halt_signal = signal.SIGKILL

    def __init__(self, box: Sandbox, name: str, command: Command = (), **options: Any) -> None:
        self.box = box
        self.name = name
        self.command = list(command)
        self.options = options
        self.directory = box.folder(name)
        self.log_path = self.directory / "log"
        self.log_path.touch()
        self._child: subprocess.Popen[bytes] | None = None
        box.defer(self.close)

    def start(self) -> Self:
        """Start it, unless it is running, and return once it is ready."""
        if not self.running:
            with self.log_path.open("ab") as log:
                self._child = self.box.spawn(
                    self.command, self.halt_signal, stdout=log, stderr=log, **self.options
                )
        wait_for(self._came_up, f"{self.name} to be ready")
        return self

    def ready(self) -> bool:
        return True

    def _came_up(self) -> bool:
        if self.ready():
            return True
        if not self.running:
            tail = "\n".join(self.log.splitlines()[-15:])
            raise SandboxError(f"{self.name} ended with status {self.returncode} while starting:\n{tail}")
        return False

    @property
    def _started(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            raise SandboxError(f"{self.name} has not been started")
        return self._child

    @property
    def pid(self) -> int:
        return self._started.pid

    @property
    def returncode(self) -> int | None:
        return self._started.poll()

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def log(self) -> str:
        return self.log_path.read_text(encoding="utf-8", errors="replace")

    def wait(self, timeout: float = 30) -> int:
        """Its exit status, once it has ended."""
        try:
            return self._started.wait(timeout)
        except subprocess.TimeoutExpired:
            raise SandboxError(f"{self.name} did not end within {timeout:g} s") from None

    def stop(self, timeout: float = 30) -> int:
        """Ask it to end, and return its exit status. Past the timeout it is killed, which is an error."""
        self.thaw()
        self._started.send_signal(self.stop_signal)
        try:
            return self.wait(timeout)
        finally:
            self.kill()

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def kill(self) -> None:
        """SIGKILL it and its children."""
        self._end(signal.SIGKILL)

    def close(self) -> None:
        self._end(self.halt_signal)

    def _end(self, number: int) -> None:
        if self.running:
            warden.end(psutil.Process(self.pid), number)
            self.wait()

    def freeze(self) -> None:
        """SIGSTOP it and its children: connections stay open and nothing answers."""
        if self.running:
            warden.freeze(psutil.Process(self.pid))

    def thaw(self) -> None:
        if self.running:
            warden.send(warden.family(psutil.Process(self.pid)), signal.SIGCONT)


def start_all(*processes: Process) -> None:
    """Start several at once."""
    with ThreadPoolExecutor(len(processes) or 1) as pool:
        list(pool.map(lambda process: process.start(), processes))
