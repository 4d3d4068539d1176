"""The table of commands. A command's module is imported only when that command is chosen."""

from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from hubsync import __version__

# name: ("module:attribute" in hubsync.cli, summary). The attribute is a function, or a Typer for a group.
COMMANDS = {
    "demo": ("demo:demo", "Run a whole local fleet on real servers, with sample objects."),
    "db": ("db:app", "Create, upgrade or check the schema."),
    "run": ("run:app", "Run the hub service or the leaf service."),
    "leaf": ("leaf:app", "Register leaves, label them and manage their credentials."),
    "status": ("status:status", "Show the fleet, and all that needs a person."),
    "ui": ("ui:ui", "Serve a live, read-only page of the fleet, on this machine only."),
    "get": ("get:get", "List mirrored or reported objects, across the fleet."),
    "why": ("why:why", "Say where an object is placed, why, and how it stands on each leaf."),
    "history": ("history:history", "Show an object's versions, with diffs."),
    "wait": ("wait:wait", "Wait until what the hub has now is applied on its leaves."),
    "verify": ("verify:verify", "Compare the hub and the tables afresh."),
    "pause": ("brake:pause", "Stop the fleet, or one leaf, from changing anything."),
    "resume": ("brake:resume", "Lift a pause."),
    "holds": ("holds:app", "List and confirm whatever waits for a person's word."),
    "release": ("release:release", "Take our finalizers or markers off a cluster, for uninstalling."),
    "doctor": ("doctor:doctor", "Check a hub's or a leaf's set-up, and say how to fix it."),
    "diff": ("diff:diff", "Show what applying manifests to the hub would change, and on which leaves."),
    "rollout": ("rollout:app", "Watch, approve, promote or undo a namespace's staged rollout."),
    "crds": ("crds:crds", "Print hubsync's CRDs, for kubectl apply."),
}

# Plain help and plain tracebacks: Rich is slow to import, and would print locals, which hold passwords.
_PLAIN: dict[str, Any] = {
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 110},
}


class LazyGroup(TyperGroup):
    """Help and completion see only the summaries. The real command is loaded when it is resolved."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, (_, summary) in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name = args[0]
        if name in COMMANDS:
            location, summary = COMMANDS[name]
            module, attribute = location.split(":")
            target = getattr(import_module(f"hubsync.cli.{module}"), attribute)
            holder = typer.Typer(**_PLAIN)
            if isinstance(target, typer.Typer):
                holder.add_typer(target, name=name, help=summary, no_args_is_help=True)
            else:
                holder.command(name)(target)
            self.add_command(typer.main.get_group(holder).commands[name])
        return super().resolve_command(ctx, args)


app = typer.Typer(cls=LazyGroup, no_args_is_help=True, **_PLAIN)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hubsync {__version__}")
        raise typer.Exit


@app.callback()
def hubsync(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Sync Kubernetes specs from a top hub to many leaf hubs, through Postgres."""
