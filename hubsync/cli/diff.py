"""`hubsync diff`. It changes nothing, and exits as `kubectl diff` does: 0 same, 1 differences, 2 error."""

from typing import Annotated

import typer

from hubsync.cli import options
from hubsync.cli.database import on_database
from hubsync.cli.output import note, say
from hubsync.cli.preview import Preview
from hubsync.cli.trials import read_manifests, try_all
from hubsync.kube import client
from hubsync.kube.errors import ApiError
from hubsync.model.errors import HubsyncError, UsageError
from hubsync.store import preview
from hubsync.store.connection import Database

# Names on a line, so that it stays readable at any fleet size.
_MOST_NAMES = 10


async def _require_hub(kube: client.Kube, hub_id: str | None) -> None:
    try:
        if hub_id and hub_id != await kube.cluster_id():
            raise UsageError("this cluster is not the top hub that the database mirrors: check --context")
    except ApiError as error:
        if error.status != 403:  # Someone with rights to one namespace cannot read kube-system.
            raise


def diff(
    filenames: Annotated[
        list[str],
        typer.Option("--filename", "-f", metavar="FILE|DIR|-", help="YAML or JSON. May be repeated."),
    ],
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", metavar="NAME", help="For objects that name none.")
    ] = None,
    recursive: Annotated[bool, typer.Option("--recursive", "-R", help="Read subdirectories too.")] = False,
    field_manager: Annotated[
        str | None, typer.Option(metavar="NAME", help="Try a server-side apply by this manager.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Name every leaf and cluster.")] = False,
    database_url: options.DatabaseUrl = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show what applying manifests to the hub would change there, and on which leaves. Nothing is changed."""

    async def work(db: Database) -> list[str]:
        registry = await preview.registry(db)
        if not registry.kinds:
            note("warning: no hub service has run on this database, so no kind counts as mirrored")
        async with client.connect(kubeconfig, context) as kube:
            await _require_hub(kube, await preview.hub_id(db))
            trials = await try_all(kube, manifests, namespace, field_manager)
        return await Preview(db, registry, None if everything else _MOST_NAMES).lines(trials)

    try:
        manifests = read_manifests(filenames, recursive)
        lines = on_database(database_url, work, writable=False)
    except HubsyncError as error:
        raise UsageError(str(error)) from None  # Status 1 means differences.
    for line in lines:
        say(line)
    raise typer.Exit(1 if lines else 0)
