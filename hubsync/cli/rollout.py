"""`hubsync rollout`: watch a namespace's changes go through its stages, and steer them."""

import asyncio
import itertools
import sys
from typing import Annotated, Any

import typer

from hubsync.cli import options
from hubsync.cli.database import on_database
from hubsync.cli.output import Format, confirm, note, print_rows, say
from hubsync.model.errors import HubsyncError, UsageError
from hubsync.store import rollouts
from hubsync.store.connection import Database

app = typer.Typer()

_MOST_REVISION = 2**63 - 1
Namespace = Annotated[str, typer.Argument(metavar="NAMESPACE")]
Revision = Annotated[
    int | None,
    typer.Option(metavar="N", min=0, max=_MOST_REVISION, help="Refuse unless it is for this revision."),
]

_COLUMNS = (
    "stage",
    "state",
    "revision",
    "leaves",
    "healthy",
    "failed",
    "soak_until",
    "approved_by",
    "stage_message",
)
# Phases that only a person or a new edit ends.
_STOPPED = ("halted", "rolled_back", "undone", "frozen")
_WATCH_SECONDS = 0.5
# Enough to recognise what is meant, in one line.
_MOST_NAMED = 10


@app.command()
def status(
    namespace: Annotated[str | None, typer.Argument(metavar="[NAMESPACE]", help="Without it, all.")] = None,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Follow it to its end. Exit 1 unless it completes.")
    ] = False,
    output: options.Output = Format.TABLE,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Show each stage's revision and health."""
    if watch and namespace is None:
        raise UsageError("--watch follows one rollout: give its NAMESPACE")

    async def work(db: Database) -> None:
        if watch and namespace is not None:
            await _follow(db, namespace, output)
        else:
            _show(await rollouts.stages(db, namespace), output)

    on_database(database_url, work, writable=False)


async def _follow(db: Database, namespace: str, output: Format) -> None:
    shown = None
    while True:
        # Asked first: the next rollout may begin between the two reads.
        more = await rollouts.edits_wait(db, namespace)
        rows = await rollouts.stages(db, namespace)
        if rows != shown:
            if shown and output is not Format.JSON:
                print("" if output is Format.TABLE else "---")
            _show(shown := rows, output)
            sys.stdout.flush()
        phase = rows[0]["phase"]
        if phase == "complete" and not more:
            return
        if phase == "frozen" or (phase in _STOPPED and not more):
            raise HubsyncError(f"the rollout of {namespace} is {phase.replace('_', ' ')}")
        await asyncio.sleep(_WATCH_SECONDS)


def _show(rows: list[dict[str, Any]], output: Format) -> None:
    if output is not Format.TABLE or not rows:
        print_rows(rows, output, empty="No namespace has a rollout.")
        return
    for index, (namespace, group) in enumerate(itertools.groupby(rows, lambda row: row["namespace"])):
        stages = list(group)
        first = stages[0]
        if index:
            print()
        say(f"{namespace}: {first['message']}")
        if first["phase"] != "starting" and first["hub_revision"] > first["target_revision"]:
            say(f"The hub is at revision {first['hub_revision']}, which no stage has now.")
        print_rows(
            stages, output, [name for name in _COLUMNS if any(row[name] is not None for row in stages)]
        )


@app.command()
def history(
    namespace: Namespace,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1_000_000, help="Only the latest.")] = 50,
    output: options.Output = Format.TABLE,
    database_url: options.DatabaseUrl = None,
) -> None:
    """List a rollout's moves, with who made them and the revisions that undo can return to."""
    found = on_database(database_url, lambda db: rollouts.events(db, namespace, limit), writable=False)
    print_rows(found, output, empty=f"No rollout of {namespace} is on record.")


def _command(url: str | None, verb: rollouts.Command, namespace: str, revision: int | None) -> int:
    return on_database(url, lambda db: rollouts.command(db, verb, namespace, revision))


@app.command()
def approve(
    namespace: Namespace, revision: Revision = None, database_url: options.DatabaseUrl = None
) -> None:
    """Let the revision on its way into the next stage that asks for approval, or thaw a frozen namespace."""
    say(f"revision {_command(database_url, 'approve', namespace, revision)} of {namespace} is approved")


@app.command()
def promote(
    namespace: Namespace, revision: Revision = None, database_url: options.DatabaseUrl = None
) -> None:
    """Give every stage what the hub holds now, past all gates. For a hotfix."""
    promoted = _command(database_url, "promote", namespace, revision)
    say(f"revision {promoted} of {namespace} is promoted to every stage")


@app.command()
def restart(
    namespace: Namespace, revision: Revision = None, database_url: options.DatabaseUrl = None
) -> None:
    """Send what the hub holds now through the stages, from the first, in place of what is stuck or halted."""
    restarted = _command(database_url, "restart", namespace, revision)
    say(f"revision {restarted} of {namespace} starts at the first stage")


@app.command()
def undo(
    namespace: Namespace,
    to_revision: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, max=_MOST_REVISION, help="From rollout history. By default, one step back."
        ),
    ] = None,
    yes: options.Yes = False,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Return every stage to an earlier revision, and withdraw what was created since. The hub is not changed."""
    back, lost = on_database(database_url, lambda db: rollouts.undo_plan(db, namespace, to_revision))
    if lost:
        named = ", ".join(lost[:_MOST_NAMED]) + (", ..." if len(lost) > _MOST_NAMED else "")
        confirm(f"revision {back} lacks {len(lost)} object(s), whose copies are deleted: {named}", yes=yes)
    _command(database_url, "undo", namespace, back)
    say(f"every stage of {namespace} is back at revision {back}")
    note(
        "The hub still holds the newer spec. Correct it there: the next edit rolls out all that the hub holds."
    )
