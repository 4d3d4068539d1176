"""`hubsync demo`."""

import sys
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from hubsync.model.errors import UsageError


def demo(
    exit_after: Annotated[
        bool, typer.Option("--exit", help="End after the tour, even on a terminal.")
    ] = False,
) -> None:
    """Run a whole local fleet on real servers, with sample objects."""
    try:
        from hubsync.sandbox import Sandbox
        from hubsync.sandbox.demo import Demo
    except ModuleNotFoundError as error:
        raise UsageError(
            f"the demo needs {error.name}: install hubsync with its sandbox extra, as in pip install '.[sandbox]'"
        ) from None

    with Sandbox() as box:
        tour = Demo(box, partial(print, flush=True))
        tour.tell()
        if sys.stdin.isatty() and sys.stdout.isatty() and not exit_after:
            tour.invite()
            with suppress(KeyboardInterrupt):
                tour.follow_config()
