"""Progress on stderr: a bar on a terminal, and a line now and then in a pipeline's log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hubsync.cli.output import note

# Often enough to show life in a log, and no line at all for a quick wait.
_LINE_SECONDS = 5.0

# What is going on, how much of it is done, and of how much.
Report = Callable[[str, int, int], None]


@contextmanager
def progress() -> Iterator[Report]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("reading the hub", total=None)
            yield lambda what, done, total: bar.update(task, description=what, completed=done, total=total)
        return
    last = time.monotonic()

    def report(what: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _LINE_SECONDS:
            last = time.monotonic()
            note(f"{what}: {done} of {total}")

    yield report
