"""Options that commands share, so that each has one name, one variable and one help text."""

from typing import Annotated

from typer import Option

from hubsync.cli.output import Format

DatabaseUrl = Annotated[
    str | None,
    Option("--database-url", envvar="DATABASE_URL", metavar="URL", help="Postgres, as a libpq URL."),
]
Kubeconfig = Annotated[
    str | None,
    Option(
        "--kubeconfig", envvar="KUBECONFIG", metavar="FILE", help="The cluster's kubeconfig, unless in a Pod."
    ),
]
Context = Annotated[
    str | None,
    Option("--context", metavar="NAME", help="A context of the kubeconfig, if not its current one."),
]
WatchNamespace = Annotated[
    str | None,
    Option(
        "--watch-namespace",
        envvar="WATCH_NAMESPACE",
        metavar="A,B",
        help="Mirror only these namespaces. Empty means all.",
    ),
]
ConfigFile = Annotated[
    str | None,
    Option(
        "--config",
        envvar="HUBSYNC_CONFIG",
        metavar="FILE",
        help="The kinds to mirror. Without it, the ocm profile.",
    ),
]
# Every cluster has it, and it outlives an uninstall.
STATE_NAMESPACE = "kube-system"
StateNamespace = Annotated[
    str,
    Option(
        "--state-namespace",
        envvar="HUBSYNC_STATE_NAMESPACE",
        metavar="NAME",
        help="Where the leaf records its cursor.",
    ),
]
MetricsAddress = Annotated[
    str | None,
    Option(
        "--metrics-address", metavar="[HOST]:PORT", help="Serve metrics and probes here. Off unless given."
    ),
]
Output = Annotated[Format, Option("--output", "-o", help="How to print the result.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")]
