"""`hubsync doctor`."""

import asyncio
from enum import StrEnum
from typing import Annotated

import typer

from hubsync.cli import options
from hubsync.cli.output import Format, print_document, say
from hubsync.doctor.examination import Setup, examine
from hubsync.doctor.findings import Result
from hubsync.model.config import load_config


class Role(StrEnum):
    HUB = "hub"
    LEAF = "leaf"


def doctor(
    role: Annotated[
        Role | None,
        typer.Argument(help="Which service to check. By default, the one that the database URL is for."),
    ] = None,
    output: options.Output = Format.TABLE,
    database_url: options.DatabaseUrl = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    config_file: options.ConfigFile = None,
    watch_namespace: options.WatchNamespace = None,
    state_namespace: options.StateNamespace = options.STATE_NAMESPACE,
) -> None:
    """Check a hub's or a leaf's set-up, and say how to fix each fault. Exits 1 if a check fails.

    Give it the service's own settings and credentials. It changes nothing.
    """
    setup = Setup(
        database_url,
        kubeconfig,
        context,
        state_namespace,
        lambda: load_config(config_file, watch_namespace or ""),
    )
    findings = asyncio.run(examine(setup, role))
    if output is Format.TABLE:
        for finding in findings:
            say(f"{finding.result:<6}{finding.check:<10}{finding.message}")
            if finding.fix:
                say(f"{'':<16}fix: {finding.fix}")
    else:
        print_document([finding._asdict() for finding in findings], output)
    raise typer.Exit(int(any(finding.result is Result.FAIL for finding in findings)))
