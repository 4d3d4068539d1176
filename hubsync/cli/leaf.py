"""`hubsync leaf`: the registry. Where a command prints credentials, they are all that is on stdout."""

import math
from base64 import b64encode
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hubsync.cli import options, subjects
from hubsync.cli.database import on_database
from hubsync.cli.labels import LeafName, read_labels
from hubsync.cli.output import Format, confirm, note, print_document, print_rows, say
from hubsync.store import registry
from hubsync.store.url import parse_url

app = typer.Typer()


class Wrapping(StrEnum):
    URL = "url"
    SECRET = "secret"


Credentials = Annotated[
    Wrapping, typer.Option("--output", "-o", help="The URL alone, or a Secret for kubectl apply.")
]


def _print_login(login: registry.Login, database_url: str | None, output: Wrapping) -> None:
    ours = parse_url(database_url)
    roots, data = ours.parameters.get("sslrootcert", "system"), {}
    if roots != "system" and output is Wrapping.URL:
        note("the URL names your sslrootcert file: the leaf needs a copy at that path")
    elif roots != "system" and ours.parameters.get("sslmode") != "disable":
        # A path on this machine means nothing in a Pod.
        data = {"data": {"ca.crt": b64encode(Path(ours.parameters.pop("sslrootcert")).read_bytes()).decode()}}
        note("the Secret holds your CA too: install the leaf with --set database.caSecret=hubsync-database")
    url = ours.for_role(login.role, login.password, login.database)
    if output is Wrapping.URL:
        print(url)
    else:
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hubsync-database"}}
        print_document(secret | {"stringData": {"DATABASE_URL": url}} | data, Format.YAML)


@app.command()
def add(
    name: LeafName,
    label: Annotated[
        list[str] | None, typer.Option("--label", "-l", metavar="KEY=VALUE", help="May be repeated.")
    ] = None,
    paused: Annotated[
        bool, typer.Option("--paused", help="A dry run: the leaf only reports, until it is resumed.")
    ] = False,
    output: Credentials = Wrapping.URL,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Register a leaf, and print its DATABASE_URL. The password is shown only this once."""
    labels = {key: value or "" for key, value in read_labels(label or [], removals=False).items()}
    login = on_database(database_url, lambda db: registry.add(db, name, labels, paused=paused))
    _print_login(login, database_url, output)


@app.command("list")
def list_(output: options.Output = Format.TABLE, database_url: options.DatabaseUrl = None) -> None:
    """List the registered leaves."""
    print_rows(
        on_database(database_url, registry.leaves, writable=False),
        output,
        ["name", "status", "paused", "last_seen", "version", "labels"],
        empty=subjects.NO_LEAVES,
    )


@app.command()
def label(
    name: LeafName,
    labels: Annotated[list[str], typer.Argument(metavar="KEY=VALUE|KEY-...", help="KEY- removes a label.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Allow a label's value to change.")] = False,
    yes: options.Yes = False,
    database_url: options.DatabaseUrl = None,
) -> None:
    """Set or remove a leaf's labels. Asks first if that would withdraw objects from it."""
    changes = read_labels(labels, removals=True)

    def attempt(most: float) -> registry.Relabelling:
        return on_database(
            database_url,
            lambda db: registry.relabel(db, name, changes, overwrite=overwrite, may_withdraw=most),
        )

    try:
        outcome = attempt(math.inf if yes else 0)
    except registry.WouldWithdraw as question:
        # Asked between transactions, so that nothing waits on the answer.
        confirm(f"{question}, deleting its copies of them", yes=False)
        outcome = attempt(question.count)
    if outcome.changed:
        say(f"leaf {name} labelled: {outcome.added} object(s) added, {outcome.withdrawn} withdrawn")
    else:
        say(f"leaf {name} has those labels already")


@app.command()
def rotate(
    name: LeafName, output: Credentials = Wrapping.URL, database_url: options.DatabaseUrl = None
) -> None:
    """Print a new DATABASE_URL for a leaf. The old one stops working, and its connections end."""
    _print_login(on_database(database_url, lambda db: registry.rotate(db, name)), database_url, output)


@app.command()
def rebind(name: LeafName, database_url: options.DatabaseUrl = None) -> None:
    """Let a rebuilt cluster run as this leaf. Stop the leaf service on the old cluster first."""
    on_database(database_url, lambda db: registry.rebind(db, name))
    say(f"leaf {name} will be bound to the next cluster that connects as it")


@app.command()
def remove(name: LeafName, database_url: options.DatabaseUrl = None) -> None:
    """Forget a leaf, its credentials and its status. Nothing changes on its cluster."""
    on_database(database_url, lambda db: registry.remove(db, name))
    say(f'leaf {name} removed: its copies stay, and "hubsync release --leaf" there takes our markers off')
