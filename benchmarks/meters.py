"""What a process has used, and waits that end."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.results import WrongResult, check
from hubsync.sandbox import Process, Sandbox
from hubsync.sandbox.service import HUBSYNC

# Twice what the longest path takes on a slow machine.
PATIENCE = 900.0


def family(process: Process) -> list[psutil.Process]:
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(pid: int) -> float:
    """By the process's own clock, since /proc's 10 ms ticks would round away all that an idle backend does."""
    try:
        return time.clock_gettime((~pid << 3) | 2)  # The id that clock_getcpuclockid(3) gives on Linux.
    except OSError:
        return 0.0  # An autovacuum worker has finished.


@contextmanager
def cpu_spent(parts: dict[str, Sequence[Process]]) -> Iterator[dict[str, float]]:
    """Filled in when the block ends. A part with no processes stands for this one."""
    before = {name: _cpu_of(members) for name, members in parts.items()}
    spent: dict[str, float] = {}
    yield spent
    spent.update({name: _cpu_of(members) - before[name] for name, members in parts.items()})


def _cpu_of(processes: Sequence[Process]) -> float:
    """With their children, ended or not."""
    if not processes:
        return time.process_time()
    running = [each for each in processes if each.running]
    ended = sum(sum(psutil.Process(each.pid).cpu_times()[2:4]) for each in running)
    return ended + sum(cpu_seconds(member.pid) for each in running for member in family(each))


def peak_megabytes(process: Process) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


async def percent_of_a_core(process: Process, seconds: float) -> float:
    members = family(process)
    before = [cpu_seconds(member.pid) for member in members]
    await asyncio.sleep(seconds)
    used = (max(0, cpu_seconds(member.pid) - had) for member, had in zip(members, before, strict=True))
    return 100 * sum(used) / seconds


async def calm(*processes: Process) -> None:
    """Give these up to 5 s to finish what they are doing, so that the next step does not pay for it."""
    for _ in range(25):
        if sum(await asyncio.gather(*(percent_of_a_core(each, 0.2) for each in processes))) <= 15:
            return


def alive(process: Process) -> None:
    if not process.running:
        raise WrongResult(f"{process.name} ended with status {process.returncode}\n{process.log[-2000:]}")


async def until(
    probe: Callable[[], Awaitable[Any]], what: str, interval: float, worker: Process | None = None
) -> Any:
    """The first true value of `probe`. Fails at once if the worker ends."""
    deadline = time.monotonic() + PATIENCE
    while not (value := await probe()):
        if worker:
            alive(worker)
        if time.monotonic() > deadline:
            raise WrongResult(f"waited {PATIENCE:g} s for {what}\n{worker.log[-2000:] if worker else ''}")
        await asyncio.sleep(interval)
    return value


def p99(samples: Sequence[float]) -> float:
    """By nearest rank."""
    return sorted(samples)[-(-len(samples) * 99 // 100) - 1]


def shared_megabytes(process: Process) -> float:
    """With its children, each shared page counted once."""
    total = 0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            total += member.memory_full_info().pss
    return total / 1e6


async def milliseconds(work: Awaitable[Any]) -> float:
    started = time.perf_counter()
    await work
    return 1000 * (time.perf_counter() - started)


def command_milliseconds(box: Sandbox, env: dict[str, str], arguments: str, status: int = 0) -> float:
    """Of `hubsync ARGUMENTS`, run in the sandbox's directory, which must end with this status."""
    started = time.perf_counter()
    done = box.run([*HUBSYNC, *arguments.split()], env=env, cwd=box.directory, check=False)
    check(done.returncode == status, f"hubsync {arguments} ended with status {status}: {done.stderr}")
    return 1000 * (time.perf_counter() - started)
