"""`hubsync verify`: are the tables equal to the hub?"""

import asyncio
from typing import Annotated

import typer

from hubsync.cli import options
from hubsync.cli.comparing import Comparison
from hubsync.cli.database import on_database
from hubsync.cli.output import Format, print_rows
from hubsync.kube.client import connect
from hubsync.model.errors import HubsyncError
from hubsync.store import stored
from hubsync.store.connection import Database

# A difference is looked at again after this long, so that an edit on its way is not taken for one.
_GRACE_SECONDS = 1.0


def verify(
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Only this namespace.")
    ] = None,
    output: options.Output = Format.TABLE,
    database_url: options.DatabaseUrl = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Read the hub and the tables afresh, and list every difference. Exits 1 if there is any."""

    async def work(db: Database) -> None:
        kinds = await stored.definitions(db)
        if not kinds:
            raise HubsyncError('nothing is mirrored into this database yet: start "hubsync run hub"')
        async with connect(kubeconfig, context) as kube:
            comparison = Comparison(db, kube, kinds, thorough=True)
            await comparison.require_same_hub()
            differing = await comparison.differences(comparison.everything(namespace or None))
            if differing:
                await asyncio.sleep(_GRACE_SECONDS)
                differing = await comparison.explained(
                    await comparison.remaining(differing, namespace or None)
                )
        rows = [subject._asdict() | {"difference": text} for subject, text in differing.items()]
        print_rows(
            rows, output, empty=f"The tables equal the hub: {len(comparison.seen)} object(s) compared."
        )
        if rows:
            raise HubsyncError(f"{len(rows)} of {len(comparison.seen)} object(s) differ")

    on_database(database_url, work, writable=False)
