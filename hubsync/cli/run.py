"""`hubsync run`: the two services. Each imports only its own side."""

import gc
import sys

import typer

from hubsync.cli import options

app = typer.Typer()


def _import_quickly() -> None:
    gc.disable()  # Imports make no garbage. `serve` turns it on again.
    # structlog imports Rich wherever it is installed, for tracebacks that the services never print.
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]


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
    _import_quickly()
    from hubsync.hub.service import run
    from hubsync.model.config import load_config
    from hubsync.runtime.supervise import serve

    config = load_config(config_file, watch_namespace or "")
    serve(lambda: run(database_url or "", kubeconfig, context, config), metrics_address=metrics_address)


@app.command()
def leaf(
    database_url: options.DatabaseUrl = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    state_namespace: options.StateNamespace = options.STATE_NAMESPACE,
    metrics_address: options.MetricsAddress = None,
) -> None:
    """Apply to this cluster what Postgres places on it, and report back."""
    _import_quickly()
    from hubsync.leaf.service import run
    from hubsync.runtime.supervise import serve

    serve(
        lambda: run(database_url or "", kubeconfig, context, state_namespace),
        metrics_address=metrics_address,
    )
