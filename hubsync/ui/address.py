"""All that a page shows is decided by its address, so any view can be linked to. No list is read without a limit."""

import re
from dataclasses import dataclass
from urllib.parse import urlencode

from hubsync.model.errors import HubsyncError, UsageError
from hubsync.model.selectors import Selector, SelectorError
from hubsync.store.connection import Database
from hubsync.store.reading import Found, Page, Query

# About two screens.
ROWS = 50
# Every list on a page has a page number of its own, under a key that ends so.
_PAGE = "page"


class NotFound(HubsyncError):
    """The address names nothing."""


@dataclass(frozen=True)
class Sheet:
    """One page of a list."""

    rows: list[Found]
    total: int
    key: str
    number: int
    size: int

    @property
    def skipped(self) -> int:
        return (self.number - 1) * self.size

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))


@dataclass(frozen=True)
class Address:
    path: str
    query: dict[str, str]
    name: str = ""  # The last part of the path, where that names something.

    def get(self, key: str) -> str:
        return self.query.get(key, "").strip()

    def link(self, **changes: object) -> str:
        """This page with other parameters. None takes one away."""
        query = urlencode({key: value for key, value in (self.query | changes).items() if value})
        return f"{self.path}?{query}" if query else self.path

    def filtered(self, **changes: object) -> str:
        """As `link`, with every list back at its start."""
        return self.link(**{key: None for key in self.query if key.endswith(_PAGE)}, **changes)

    @property
    def selector(self) -> Selector:
        try:
            return Selector.parse(self.get("selector"))
        except SelectorError as error:
            raise UsageError(
                f"{error}. A label selector looks like env=prod,tier in (web,db),!legacy"
            ) from None

    def searched(self, query: Query, *, namespaced: bool = False) -> Query:
        return query.named(self.get("q"), namespaced=namespaced).labelled(self.selector)

    async def sheet(
        self, db: Database, query: Query, of: str = "", *, size: int = ROWS, total: int | None = None
    ) -> Sheet:
        """A list may shrink under a live page, so a number past its end gives the last page."""
        key = f"{of}-{_PAGE}" if of else _PAGE
        typed = self.get(key) or "1"
        if not re.fullmatch("[1-9][0-9]{0,8}", typed):
            raise UsageError(f"{key} must be a whole number from 1 to 999999999")
        offset = (int(typed) - 1) * size
        rows = await query.fetch(db, Page(size, offset))
        if total is None:
            at_end = len(rows) < size and (rows or not offset)
            total = offset + len(rows) if at_end else await query.count(db)
        if offset and not rows:
            offset = max(0, total - 1) // size * size
            rows = await query.fetch(db, Page(size, offset))
        return Sheet(rows, total, key, offset // size + 1, size)
