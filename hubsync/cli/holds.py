"""`hubsync holds`: whatever waits for a person's word."""

from typing import Annotated, Any

import typer

from hubsync.cli import options
from hubsync.cli.database import on_database
from hubsync.cli.output import Format, note, print_rows, say
from hubsync.cli.output import confirm as ask
from hubsync.model.errors import HubsyncError, UsageError
from hubsync.store import holds
from hubsync.store.connection import Database

app = typer.Typer()

# The causes whose confirmation deletes copies, and can leave them in place instead.
_KEEPABLE = ("missing", "crd", "config", "orphans")


@app.command("list")
def list_(output: options.Output = Format.TABLE, database_url: options.DatabaseUrl = None) -> None:
    """List the holds, with what confirming each would do."""
    found = on_database(database_url, holds.current, writable=False)
    print_rows(found, output, ["id", "objects", "since", "message", "effect"], empty="Nothing is held.")


@app.command()
def confirm(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="From holds list.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every hold there is now.")] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="Leave copies on the leaves, unmanaged, instead of deleting them.")
    ] = False,
    yes: options.Yes = False,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Let what is held go ahead. A hold that changes after it is shown is not confirmed."""
    if bool(ids) == everything:
        raise UsageError('give either IDs from "hubsync holds list", or --all')
    found = {hold["id"]: hold for hold in on_database(database_url, holds.current)}
    if unknown := [each for each in ids or [] if each not in found]:
        raise HubsyncError(f'there is no hold {", ".join(unknown)}: see "hubsync holds list"')
    chosen = [found[each] for each in dict.fromkeys(ids or found)]
    if not chosen:
        note("Nothing is held.")
        return
    effects = [_effect(hold, keep) for hold in chosen]
    for hold, effect in zip(chosen, effects, strict=True):
        note(f"{hold['id']}: {hold['message']}. Confirming {effect}.")
    ask(f"confirming {len(chosen)} hold(s) cannot be undone", yes=yes)

    async def work(db: Database) -> None:
        for hold in chosen:
            await holds.confirm(db, hold, keep=keep)
            say(f"{hold['id']} confirmed")

    on_database(database_url, work)


def _effect(hold: dict[str, Any], keep: bool) -> str:
    if keep and hold["cause"] not in _KEEPABLE:
        raise UsageError(f"--keep does not apply to {hold['id']}: confirm that one separately")
    return "leaves the copies where they are, without our markers" if keep else str(hold["effect"])
