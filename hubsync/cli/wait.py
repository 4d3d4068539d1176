"""`hubsync wait`: first for the mirror to store what the hub has, and only then for the leaves to apply it."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

import typer

from hubsync.cli import options, subjects
from hubsync.cli.comparing import PLACEMENT, Comparison, Scope
from hubsync.cli.output import Format, note, print_document, print_rows, say
from hubsync.cli.progress import Report, progress
from hubsync.kube import client
from hubsync.kube.client import Kube
from hubsync.model.durations import seconds
from hubsync.model.errors import HubsyncError, UsageError
from hubsync.runtime.backoff import delay
from hubsync.store import arrivals, fleet, stored
from hubsync.store.connection import Database, connect
from hubsync.store.errors import Unavailable
from hubsync.store.fleet import Subject
from hubsync.store.reading import Found, Query
from hubsync.store.schema import require_schema

# How long the one look of --timeout 0 may take.
_FIRST_LOOK_SECONDS = 30.0
_COLUMNS = ("leaf", "kind", "namespace", "name", "state", "message")


class _OutOfTime(Exception):
    pass


def _on_hub(message: str, subject: Subject | None = None) -> Found:
    about = subject._asdict() if subject else {}
    return dict.fromkeys(_COLUMNS) | about | {"state": "pending", "message": message}


@dataclass
class _Wait:
    named: list[tuple[str, str]]
    namespace: str | None
    only: list[str]
    deadline: float
    report: Report
    leaves: int = 0
    left: list[Found] = field(default_factory=lambda: [_on_hub("no answer from the hub or the database")])
    _rounds: "itertools.count[int]" = field(default_factory=itertools.count)

    async def run(self, url: str | None, kube: Kube) -> None:
        """A database that goes away in the middle, as in a failover, is waited for too."""
        reached = False
        while True:
            try:
                async with connect(url, writable=False) as db:
                    await require_schema(db)
                    reached = True
                    for leaf in self.only:
                        await subjects.require_leaf(db, leaf)
                    await self._for_leaves(db, await self._for_mirror(db, kube))
                    return
            except Unavailable as error:
                if not reached:
                    raise
                await self._pause([_on_hub(str(error))])

    async def _pause(self, left: list[Found]) -> None:
        self.left = left
        remaining = self.deadline - asyncio.get_running_loop().time()
        if remaining <= 0:
            raise _OutOfTime
        await asyncio.sleep(min(remaining, delay(next(self._rounds), first=0.05, most=1.0)))

    async def _for_mirror(self, db: Database, kube: Kube) -> list[Query]:
        # Until a hub service has synced, the tables may not even know of every kind.
        while (state := (await fleet.hub(db))["state"]) != "synced" and not await self._kinds_known(db):
            self.report("hub services in sync", 0, 1)
            await self._pause([_on_hub(f"the hub service is not in sync: it is {state.replace('_', ' ')}")])
        comparison = Comparison(db, kube, await stored.definitions(db), thorough=False)
        await comparison.require_same_hub()
        chosen, scopes = [], []
        for typed, name in self.named:
            kind = await subjects.mirrored_kind(db, typed)
            namespace = "" if kind.namespaced is False else self.namespace or kube.default_namespace
            chosen.append(Subject(kind.label, namespace, name))
            scopes.append(Scope(kind.label, namespace, name))
            definition = comparison.kinds.get(kind.label)
            if directive := name if definition and definition.placed_by_name else namespace:
                scopes.append(Scope(PLACEMENT, "", directive))
        differing = await comparison.differences(
            dict.fromkeys(scopes) or comparison.everything(self.namespace)
        )
        for subject in chosen:
            if subject not in comparison.seen and not await fleet.changes(subject).count(db):
                raise HubsyncError(f"{subject} is not on the hub, or the config leaves it out")
        while differing:
            self.report("objects mirrored", len(comparison.seen) - len(differing), len(comparison.seen))
            explained = await comparison.explained(differing)
            await self._pause([_on_hub(text, subject) for subject, text in explained.items()])
            differing = await comparison.remaining(differing, self.namespace)
        if chosen:
            return list(map(arrivals.of_object, chosen))
        return [arrivals.of_everything((await fleet.hub(db))["revision"], self.namespace)]

    async def _kinds_known(self, db: Database) -> bool:
        """A built-in kind has its table from the migration, and its definition only from a hub service."""
        try:
            named = {(await subjects.mirrored_kind(db, typed)).label for typed, _ in self.named}
        except UsageError:
            return False
        return bool(named) and named <= (await stored.definitions(db)).keys()

    async def _for_leaves(self, db: Database, queries: list[Query]) -> None:
        self._rounds = itertools.count()
        if self.only:
            queries = [query.where("leaf = any ({})", self.only) for query in queries]
        while True:
            rows = [row for query in queries for row in await query.fetch(db)]
            self.left = [row for row in rows if row["state"]]
            self.leaves = len({row["leaf"] for row in rows})
            if not self.left:
                return
            self.report("leaves done", self.leaves - len({row["leaf"] for row in self.left}), self.leaves)
            await self._pause(self.left)


def wait(
    named: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KIND/NAME]...", help="With none, everything.", autocompletion=subjects.complete_kinds
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            metavar="NAME",
            help="The objects' namespace, if not the context's. Alone: all in it.",
        ),
    ] = None,
    leaf: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Only this leaf. May be repeated.", autocompletion=subjects.complete_leaves
        ),
    ] = None,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="0 looks once.")] = "5m",
    output: options.Output = Format.TABLE,
    database_url: options.DatabaseUrl = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Wait until what the hub has now, deletions included, is applied on all its leaves. Exits 1 on timeout."""
    try:
        allowed = seconds(timeout)
    except ValueError as error:
        raise UsageError(f"--timeout: {error}") from None
    pairs = subjects.pairs(named or [])

    async def run(report: Report) -> _Wait:
        waiting = _Wait(
            pairs, namespace or None, leaf or [], asyncio.get_running_loop().time() + allowed, report
        )
        async with client.connect(kubeconfig, context) as kube:
            with suppress(_OutOfTime, TimeoutError):
                async with asyncio.timeout(allowed or _FIRST_LOOK_SECONDS):
                    await waiting.run(database_url, kube)
        return waiting

    with progress() as report:
        outcome = asyncio.run(run(report))
    if output is not Format.TABLE:
        print_document(
            {"applied": not outcome.left, "leaves": outcome.leaves, "waiting": outcome.left}, output
        )
    elif outcome.left:
        print_rows(outcome.left, output, _COLUMNS)
    elif outcome.leaves:
        say(f"applied on {outcome.leaves} {'leaf' if outcome.leaves == 1 else 'leaves'}")
    else:
        note("Nothing is left to do: no leaf should hold a copy, and none does.")
    if outcome.left:
        raise HubsyncError(f"not applied everywhere after {timeout}")
