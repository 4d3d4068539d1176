"""`hubsync status`: the fleet on one screen."""

from collections import Counter
from typing import Annotated

import typer

from hubsync.cli import options, subjects
from hubsync.cli.database import on_database
from hubsync.cli.output import Format, print_document, say, table
from hubsync.store import fleet
from hubsync.store.connection import Database
from hubsync.store.reading import Found, Page

# Of leaves, of rollouts and of problems: what fits on a screen.
_MOST_SHOWN = 20


async def _gather(db: Database, leaf: str | None, most: int | None) -> Found:
    await subjects.require_leaf(db, leaf)
    problems = fleet.problems(leaf=leaf)
    return {
        "hub": await fleet.hub(db),
        "objects": {row["kind"]: row["objects"] for row in await fleet.kinds().fetch(db)},
        "clusters": await fleet.clusters(leaf=leaf).tally(db, "state"),
        "compliance": await fleet.compliance_counts(db, leaf),
        "leaves": await fleet.leaves(name=leaf).fetch(db),
        "rollouts": await fleet.rollouts().fetch(db),
        "problem_count": await problems.count(db),
        "problems": await problems.fetch(db, Page(most)),
    }


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {what.replace('_', ' ')}" for what, count in counts.items() if count) or "none"


def _staged(rollout: Found) -> Found:
    stages = ", ".join("{stage} {healthy}/{leaves}".format(**stage) for stage in rollout["stages"])
    return rollout | {"rollout": rollout["namespace"], "healthy_by_stage": stages}


def _section(rows: list[Found], columns: list[str], total: int) -> None:
    if rows:
        print(f"\n{table(rows, columns)}")
    if total > len(rows):
        say(f"... and {total - len(rows)} more: --all shows them")


def status(
    leaf: subjects.Leaf = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every leaf, rollout and problem, however many.")
    ] = False,
    output: options.Output = Format.TABLE,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Show the hub service, the leaves, compliance, rollouts, and all that needs a person."""
    most = _MOST_SHOWN if output is Format.TABLE and not everything else None
    found = on_database(database_url, lambda db: _gather(db, leaf, most), writable=False)
    if output is not Format.TABLE:
        print_document(found, output)
        return
    leaves = found["leaves"]
    say(f"Hub:         {found['hub']['state'].replace('_', ' ')}, at revision {found['hub']['revision']}")
    say(f"Objects:     {_counted(found['objects'])}")
    say(f"Leaves:      {_counted(Counter(sorted(each['state'] for each in leaves)))}")
    say(f"Clusters:    {_counted(found['clusters'])}")
    say(f"Compliance:  {_counted(found['compliance'])}")
    say(f"Rollouts:    {_counted(Counter(each['phase'] for each in found['rollouts']))}")
    say(f"Problems:    {found['problem_count'] or 'none'}")
    leaves.sort(key=lambda each: (each["state"] == "connected", -each["problems"], -(each["lag"] or 0)))
    _section(
        leaves[:most], ["name", "state", "lag", "problems", "paused", "last_seen", "labels"], len(leaves)
    )
    moving = [_staged(each) for each in found["rollouts"] if everything or each["phase"] != "complete"]
    _section(moving[:most], ["rollout", "phase", "target_revision", "healthy_by_stage"], len(moving))
    _section(
        found["problems"], ["leaf", "kind", "namespace", "name", "cause", "message"], found["problem_count"]
    )
