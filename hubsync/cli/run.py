"""`hubsync run`: the two services. Each imports only its own side."""

from typing import Annotated

import typer

from hubsync.cli import options

app = typer.Typer()


@app.command()
def hub(
    database_url: options.DatabaseUrl = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    config_file: options.ConfigFile = None,
    watch_namespace: options.WatchNamespace = None,
    metrics_address: options.MetricsAddress = None,
) -> None:
    """Mirror the top hub's objects into Postgres."""
    from hubsync.hub import service
    from hubsync.model.config import load_config
    from hubsync.runtime.supervise import serve

    config = load_config(config_file, watch_namespace or "")
    serve(
        lambda: service.run(database_url or "", kubeconfig, context, config), metrics_address=metrics_address
    )


@app.command()
def leaf(
    database_url: options.DatabaseUrl = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    state_namespace: Annotated[
        str,
        typer.Option(
            envvar="HUBSYNC_STATE_NAMESPACE", metavar="NAME", help="Where the leaf records its cursor."
        ),
    ] = "kube-system",
    metrics_address: options.MetricsAddress = None,
) -> None:
    """Apply to this cluster what Postgres places on it, and report back."""
    from hubsync.leaf import service
    from hubsync.runtime.supervise import serve

    serve(
        lambda: service.run(database_url or "", kubeconfig, context, state_namespace),
        metrics_address=metrics_address,
    )
