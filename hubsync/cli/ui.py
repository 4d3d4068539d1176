"""`hubsync ui`: the fleet page. Its address is the first line of stdout, and the only one."""

import asyncio
import signal
from typing import Annotated

import typer
import uvloop

from hubsync.cli import options
from hubsync.cli.output import note
from hubsync.model.errors import HubsyncError
from hubsync.store.readers import Readers
from hubsync.ui.server import serving

# Next to the metrics ports that the Compose file publishes, 8384 and 8385.
_PORT = 8383


async def _warn_unless_reachable(readers: Readers) -> None:
    try:
        async with readers.snapshot():
            pass
    except HubsyncError as error:
        note(f"warning: {error}")


async def _serve(database_url: str | None, port: int) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with (
        Readers(database_url) as readers,
        serving(readers, port) as address,
        asyncio.TaskGroup() as tasks,
    ):
        print(address, flush=True)
        check = tasks.create_task(_warn_unless_reachable(readers))
        await stop.wait()
        check.cancel()


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = _PORT,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Serve a live, read-only page of the fleet on 127.0.0.1, with your database credentials, until interrupted."""
    uvloop.run(_serve(database_url, port))
