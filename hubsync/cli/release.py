"""`hubsync release`. It succeeds only if nothing that it could see is left, or has come back."""

import asyncio
from typing import Annotated

import typer

from hubsync.cli import options
from hubsync.cli.output import note, say
from hubsync.kube.client import Kube, connect
from hubsync.kube.discovery import CONFIGMAPS
from hubsync.kube.errors import ApiError
from hubsync.kube.release import FINALIZERS, MARKERS, Sweep, choose
from hubsync.leaf import record
from hubsync.model.config import load_config
from hubsync.model.errors import HubsyncError


def release(
    leaf: Annotated[
        bool, typer.Option("--leaf", help="Take our markers off a leaf's copies, and leave finalizers alone.")
    ] = False,
    kind: Annotated[
        str | None, typer.Option("--kind", metavar="KIND[.GROUP]", help="Only this kind, by name or plural.")
    ] = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    config_file: options.ConfigFile = None,
    watch_namespace: options.WatchNamespace = None,
    state_namespace: options.StateNamespace = options.STATE_NAMESPACE,
) -> None:
    """Take our finalizers off a hub's objects, or our markers off a leaf's. It needs no database.

    Stop the service first. The objects stay, except those whose deletion waited for our finalizer.
    """
    config = None if leaf else load_config(config_file, watch_namespace or "")
    kinds, namespaces = (config.kinds, config.watch_namespaces) if config else ((), ())
    trace, what, role = (MARKERS, "markers", "leaf") if leaf else (FINALIZERS, "finalizers", "hub")

    async def run() -> None:
        async with connect(kubeconfig, context) as kube:
            resources = await choose(kube, kinds, kind)
            outcome = await Sweep(kube, trace, namespaces).run(resources)
            for resource in sorted(outcome.released, key=str):
                say(f"{resource}: released {outcome.released[resource]}")
            unusual = (error for error in outcome.unread.values() if error.status != 403)
            for error in (*unusual, *outcome.failed.values()):
                note(str(error))
            if outcome.unread.keys() == resources.keys():
                raise HubsyncError(f"this user may list no kind at all: use the {role} service's credentials")
            if outcome.unread:
                note(f"Skipped {len(outcome.unread)} kind(s) that this user cannot list.")
            if outcome.returned:
                raise HubsyncError(
                    f"a {role} service is putting our {what} back, on {outcome.returned} object(s) so far: "
                    "stop it, and run this again"
                )
            if outcome.failed:
                raise HubsyncError(f"our {what} may remain on {', '.join(sorted(map(str, outcome.failed)))}")
            if not outcome.released:
                note(f"Found none of our {what}.")
            if leaf and kind is None:
                await _forget_cursor(kube, state_namespace)

    asyncio.run(run())


async def _forget_cursor(kube: Kube, namespace: str) -> None:
    try:
        if found := await kube.get(CONFIGMAPS, namespace, record.NAME, metadata_only=True):
            uid = found["metadata"]["uid"]
            await kube.delete(CONFIGMAPS, namespace, record.NAME, uid=uid, resource_version=None)
    except ApiError as error:
        note(f"The leaf's record stays, and does no harm: {error}")
