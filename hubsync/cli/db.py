"""`hubsync db`: the schema."""

from typing import Annotated

import typer

from hubsync.cli import options
from hubsync.cli.database import on_database
from hubsync.cli.output import Format, print_document, say
from hubsync.store import migrate as migration
from hubsync.store.schema import Schema, State, head

app = typer.Typer()


@app.command()
def migrate(
    sql: Annotated[
        bool, typer.Option("--sql", help="Print the SQL instead. With no URL, that for an empty database.")
    ] = False,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Create or upgrade the schema. Safe to repeat, and while the services run."""
    if sql:
        found = Schema()
        if database_url:
            found = on_database(database_url, migration.inspect, writable=False, checked=False)
        print(migration.wrap(migration.pending(found)), end="")
        return
    found = on_database(database_url, migration.migrate, checked=False)
    outcomes = {
        State.MISSING: f"created the schema, at revision {head()}",
        State.OLDER: f"upgraded the schema from revision {found.revision} to {head()}",
        State.STALE: f"renewed the schema's functions, views and grants, at revision {head()}",
    }
    say(outcomes.get(found.state, found.advice))


@app.command()
def status(output: options.Output = Format.TABLE, database_url: options.DatabaseUrl = None) -> None:
    """Say where the schema stands. Exits 1 unless it is up to date."""
    found = on_database(database_url, migration.inspect, writable=False, checked=False)
    if output is Format.TABLE:
        say(found.advice)
    else:
        facts = {"state": found.state, "revision": found.revision, "needed": head(), "release": found.release}
        print_document(facts | {"message": found.advice}, output)
    raise typer.Exit(0 if found.state is State.CURRENT else 1)
