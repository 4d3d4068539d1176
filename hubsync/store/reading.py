"""Queries that people ask: composed from fixed text, with whatever they typed passed as a parameter."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

from hubsync.model.selectors import Selector
from hubsync.store.connection import Database

# A person may well ask for a sort of all that a large fleet holds.
DEADLINE = 120.0

Found = dict[str, Any]

_in_snapshot: ContextVar[Database | None] = ContextVar("in_snapshot", default=None)


class Page(NamedTuple):
    limit: int | None = None
    offset: int = 0


EVERYTHING = Page()


class Query:
    """`select` ends with its FROM clause, in which $1 and so on are `args`."""

    def __init__(self, select: str, *args: object, order: str) -> None:
        self._select = select
        self._order = order
        self._args = list(args)
        self._conditions = ["true"]

    def where(self, condition: str, *values: object) -> Self:
        """Each {} in `condition` takes a value."""
        numbers = range(len(self._args) + 1, len(self._args) + len(values) + 1)
        self._conditions.append(f"({condition.format(*(f'${n}' for n in numbers))})")
        self._args += values
        return self

    def equal(self, **columns: object) -> Self:
        """None matches anything."""
        for column, value in columns.items():
            if value is not None:
                self.where(f"{column} = {{}}", value)
        return self

    def labelled(self, selector: Selector | None) -> Self:
        if selector and selector.requirements:
            self.where("labels @@ {}::text::jsonpath", selector.jsonpath())
        return self

    def named(self, part: str, *, namespaced: bool = False) -> Self:
        """Any part of the name, or of namespace/name, in either case."""
        whole = "namespace || '/' || name" if namespaced else "name"
        return self.where(f"strpos(lower({whole}), lower({{}})) > 0", part) if part else self

    def first_by(self, order: str) -> Self:
        self._order = f"{order}, {self._order}"
        return self

    @property
    def _filtered(self) -> str:
        return f"{self._select} where {' and '.join(self._conditions)}"

    async def fetch(self, db: Database, page: Page = EVERYTHING) -> list[Found]:
        n = len(self._args)
        sql = f"{self._filtered} order by {self._order} limit ${n + 1} offset ${n + 2}"
        return await fetch(db, sql, *self._args, *page)

    async def count(self, db: Database) -> int:
        return int((await fetch(db, f"select count(*) from ({self._filtered}) q", *self._args))[0]["count"])

    async def tally(self, db: Database, column: str) -> dict[Any, int]:
        """How many rows have each value."""
        sql = f"select {column} as value, count(*) from ({self._filtered}) q group by 1 order by 1"
        return {row["value"]: row["count"] for row in await fetch(db, sql, *self._args)}

    async def stream(self, db: Database) -> AsyncGenerator[Found, None]:
        sql = f"{self._filtered} order by {self._order}"
        async with _reading(db), aclosing(db.stream(sql, *self._args, timeout=DEADLINE)) as rows:
            async for row in rows:
                yield dict(row)


@asynccontextmanager
async def _reading(db: Database) -> AsyncIterator[None]:
    """The views' rare branches make them look costly, and compiling them takes longer than running them.

    Set for the transaction alone, since a pooler shares the session.
    """
    async with db.transaction():
        await db.execute("set local jit = off; set local plan_cache_mode = force_custom_plan")
        yield


@asynccontextmanager
async def snapshot(db: Database) -> AsyncIterator[None]:
    """The queries in the block see one moment, so that totals agree with lists, and can write nothing."""
    async with _reading(db):
        await db.execute("set transaction isolation level repeatable read, read only")
        outer = _in_snapshot.set(db)
        try:
            yield
        finally:
            _in_snapshot.reset(outer)


async def fetch(db: Database, sql: str, *args: object) -> list[Found]:
    async with nullcontext() if _in_snapshot.get() is db else _reading(db):
        return [dict(row) for row in await db.fetch(sql, *args, timeout=DEADLINE)]
