"""`hubsync history`: an object's versions, with diffs."""

from typing import Annotated

import typer

from hubsync.cli import options, subjects
from hubsync.cli.database import on_database
from hubsync.cli.output import Format, escape, print_document, say
from hubsync.store.connection import Database
from hubsync.store.reading import Found, Page
from hubsync.store.versions import versions

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def history(
    named: subjects.Named,
    namespace: subjects.Namespace = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the latest N versions.")
    ] = None,
    output: options.Output = Format.TABLE,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Show each retained version of an object, oldest first, with what it changed."""

    async def work(db: Database) -> list[Found]:
        return await versions(db, await subjects.find_subject(db, named, namespace), Page(limit))

    found = on_database(database_url, work, writable=False)[::-1]
    if output is not Format.TABLE:
        print_document(found, output)
        return
    for version in found:
        change = "oldest retained" if version["change"] == "retained" else version["change"]
        at = f"{version['at']:%Y-%m-%dT%H:%M:%SZ}"
        say(f"revision {version['revision']}, generation {version['generation']}, {at}: {change}")
        for line in version["diff"]:
            typer.secho(f"  {escape(line)}", fg=_COLOURS.get(line[0]))
