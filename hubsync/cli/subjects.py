"""The arguments that name kinds, objects and leaves, and their shell completion."""

import os
from collections.abc import Awaitable, Callable
from typing import Annotated

import typer

from hubsync.cli.database import on_database
from hubsync.model.errors import HubsyncError, UsageError
from hubsync.model.naming import KnownKind, find_kind
from hubsync.store import fleet, listing
from hubsync.store.connection import Database
from hubsync.store.fleet import Subject

NO_LEAVES = 'No leaves: "hubsync leaf add NAME" registers one.'


def _completing(words: Callable[[Database], Awaitable[list[str]]]) -> Callable[..., list[str]]:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        url = ctx.params.get("database_url") or os.environ.get("DATABASE_URL")
        try:
            found = on_database(url, words, writable=False, checked=False)
        except HubsyncError:  # A message would land in the middle of the user's line.
            return []
        return [word for word in found if word.startswith(incomplete)]

    return complete


async def _plurals(db: Database) -> list[str]:
    return sorted({kind.plural for kind in await listing.known_kinds(db)})


async def _leaves(db: Database) -> list[str]:
    return [leaf["name"] for leaf in await fleet.leaves().fetch(db)]


complete_kinds = _completing(_plurals)
complete_leaves = _completing(_leaves)

Named = Annotated[
    list[str], typer.Argument(metavar="KIND/NAME", help="Or KIND NAME.", autocompletion=complete_kinds)
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", metavar="NAME", help="Needed only if several have an object of that name."
    ),
]
Leaf = Annotated[
    str | None, typer.Option("--leaf", metavar="NAME", help="Only this leaf.", autocompletion=complete_leaves)
]


def pairs(words: list[str]) -> list[tuple[str, str]]:
    """Kinds and names, from `KIND/NAME...` or `KIND NAME...`."""
    if len(words) > 1 and not any("/" in word for word in words):
        words = [f"{words[0]}/{name}" for name in words[1:]]
    found = [word.strip().partition("/")[::2] for word in words]
    if not all(kind and name and "/" not in name for kind, name in found):
        raise UsageError("name an object as KIND/NAME, as in policy/audit, with its namespace after -n")
    return found


async def mirrored_kind(db: Database, typed: str) -> KnownKind:
    kind = find_kind(await listing.known_kinds(db), typed)
    if kind.reported:
        raise UsageError(
            f'{kind.plural} are reported by leaves, not mirrored: see "hubsync get {kind.plural} -A"'
        )
    return kind


async def find_subject(db: Database, words: list[str], namespace: str | None) -> Subject:
    """The one stored object, live or deleted, that the arguments name."""
    (typed, name), *more = pairs(words)
    if more:
        raise UsageError("name one object")
    kind = await mirrored_kind(db, typed)
    if namespace and kind.namespaced:
        subject = Subject(kind.label, namespace, name)
        if await fleet.changes(subject).count(db):
            return subject
    else:
        found = await fleet.namespaces_of(db, kind.label, name)
        if len(found) > 1:
            raise UsageError(f"{kind.name} {name} is in {', '.join(found[:10])}: choose a namespace with -n")
        if found:
            return Subject(kind.label, found[0], name)
        subject = Subject(kind.label, "", name)
    refusals = (
        await fleet.problems()
        .equal(kind=kind.label, name=name, namespace=subject.namespace or None)
        .fetch(db)
    )
    cause = refusals[0]["message"] if refusals else "it is not on the hub, or the config leaves it out"
    raise HubsyncError(f"{subject} is not mirrored: {cause}")


async def require_leaf(db: Database, leaf: str | None) -> None:
    if leaf is not None and not await fleet.leaves(name=leaf).count(db):
        raise HubsyncError(f'there is no leaf {leaf!r}: see "hubsync leaf list"')
