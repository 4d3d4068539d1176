"""`hubsync get`: mirrored specs, and what the leaves report."""

from contextlib import aclosing
from typing import Annotated

import typer

from hubsync.cli import options, subjects
from hubsync.cli.database import on_database
from hubsync.cli.output import Format, note, print_document
from hubsync.cli.streaming import Stream
from hubsync.model.errors import HubsyncError, UsageError
from hubsync.model.fields import parse_fields
from hubsync.model.json import Json
from hubsync.model.naming import KnownKind, find_kind
from hubsync.model.selectors import Selector, SelectorError
from hubsync.store import listing
from hubsync.store.connection import Database


def _document(row: Json) -> Json:
    """The object, with what the row knows of it among its metadata."""
    metadata = dict(row["payload"].get("metadata") or {})
    if "id" in row:
        metadata["uid"] = str(row["id"])
    told = {f"hubsync.io/{key}": str(row[key]).lower() for key in ("leaf", "stale", "state") if key in row}
    if told:
        metadata["annotations"] = (metadata.get("annotations") or {}) | told
    return {"kind": row["kind"], **row["payload"], "metadata": metadata}


def _columns(kind: KnownKind, leaf: str | None, every_namespace: bool) -> list[str]:
    name = ["namespace", "name"] if every_namespace and kind.namespaced is not False else ["name"]
    if kind.reported:
        return ["leaf", *name, "local", "stale", "updated_at"]
    return [*name, "generation", "revision", "updated_at", *(["state", "message"] if leaf else [])]


def get(
    named: Annotated[
        list[str],
        typer.Argument(
            metavar="KIND [NAME]...", help="Or KIND/NAME.", autocompletion=subjects.complete_kinds
        ),
    ],
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace.")
    ] = "default",
    every_namespace: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Every namespace.")] = False,
    leaf: subjects.Leaf = None,
    labels: Annotated[
        str,
        typer.Option("--selector", "-l", metavar="SELECTOR", help="By label, as in 'env in (prod,qa),!old'."),
    ] = "",
    field_selector: Annotated[
        str, typer.Option(metavar="SELECTOR", help="By any path, as in spec.clusterReplicas=1.")
    ] = "",
    reported: Annotated[
        bool, typer.Option("--reported", help="What leaves report of a kind that is also mirrored.")
    ] = False,
    show_labels: Annotated[bool, typer.Option("--show-labels", help="Add a column of labels.")] = False,
    output: options.Output = Format.TABLE,
    database_url: options.DatabaseUrl = None,
) -> None:
    """List the objects of a mirrored or reported kind, across the fleet."""
    try:
        selector, fields = Selector.parse(labels), parse_fields(field_selector)
    except SelectorError as error:
        raise UsageError(str(error)) from None
    pairs = subjects.pairs(named) if len(named) > 1 or "/" in named[0] else []
    names = [name for _, name in pairs]
    scope = None if every_namespace else namespace or "default"

    async def work(db: Database) -> None:
        known = [kind for kind in await listing.known_kinds(db) if kind.reported or not reported]
        kind, *others = {find_kind(known, typed) for typed, _ in pairs} or [find_kind(known, named[0])]
        if others:
            raise UsageError("name objects of one kind")
        await subjects.require_leaf(db, leaf)
        whole = output is not Format.TABLE
        if kind.reported:
            query = listing.reported(kind, leaf=leaf, payloads=whole)
        else:
            query = listing.objects(kind.label, leaf=leaf, payloads=whole)
        listing.narrowed(query, namespace=scope, names=names, selector=selector, fields=fields)

        single = whole and len(names) == 1 and scope is not None and (leaf is not None or not kind.reported)
        stream = Stream(output, _columns(kind, leaf, every_namespace) + ["labels"] * show_labels, _document)
        missing = set(names)
        async with aclosing(query.stream(db)) as rows:
            async for row in rows:
                missing.discard(row["name"])
                if single:
                    print_document(_document(row), output)
                else:
                    stream.add(row)
        if not single:
            stream.close()
        where = (
            f" in the namespace {scope} (-A looks in all)" if scope and kind.namespaced is not False else ""
        )
        if missing:
            raise HubsyncError(f"{kind.name} {', '.join(sorted(missing))} not found{where}")
        if not (stream.count or whole):
            note(f"No {kind.plural} found{where}.")

    on_database(database_url, work, writable=False)
