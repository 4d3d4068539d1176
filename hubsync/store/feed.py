"""A leaf's side of the store: the few functions that its role may call."""

import time
import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any

from hubsync import __version__
from hubsync.model.errors import RefusedError
from hubsync.model.json import Json
from hubsync.store.connection import GRACE, Database
from hubsync.store.errors import StoreError

# The version of the leaf_* functions that this release speaks.
PROTOCOL = 1
# The database gives the lease away 30 s after the last heartbeat. The rest is room for a request in flight.
_LEASE_SECONDS = 25.0
# A full answer for 100,000 objects, over a slow link.
_FULL_PULL_SECONDS = 60.0
_NO_SUCH_SCHEMA_OR_FUNCTION = ("3F000", "42883")

# An epoch and a revision.
Position = tuple[str, int]
# A kind (as the `kind` column has it), a namespace and a name: what delivery goes by.
Key = tuple[str, str, str]


class Feed:
    """Calls raise Deposed once another process acts for this leaf."""

    def __init__(self, db: Database, holder: uuid.UUID) -> None:
        self.db = db
        self.holder = holder
        self._leased_until = 0.0

    @property
    def leased(self) -> bool:
        """Whether no other process can have waited out this one's lease."""
        return time.monotonic() < self._leased_until

    async def require_protocol(self) -> None:
        try:
            oldest, newest = await self.db.fetchval(
                "select array[lower(spoken), upper(spoken) - 1] from hubsync.leaf_protocols() spoken"
            )
        except StoreError as error:
            if error.sqlstate not in _NO_SUCH_SCHEMA_OR_FUNCTION:
                raise
            raise RefusedError(
                'this database has no hubsync schema: run "hubsync db migrate" on the hub'
            ) from None
        if not oldest <= PROTOCOL <= newest:
            advice = (
                "upgrade this leaf" if oldest > PROTOCOL else 'upgrade the hub and run "hubsync db migrate"'
            )
            raise RefusedError(
                f"this leaf speaks protocol {PROTOCOL}, the database {oldest} to {newest}: {advice}"
            )

    async def join(self, cluster_id: str) -> str | None:
        """The leaf's name, or None while another process acts for it."""
        sql = "select hubsync.leaf_join($1, $2, $3, $4)"
        name: str | None = await self._renewing(sql, cluster_id, __version__, self.db.pooled)
        return name

    async def leave(self) -> None:
        await self.db.execute("select hubsync.leaf_leave($1)", self.holder, timeout=GRACE)

    async def listen(self, wake: Callable[[], None]) -> None:
        await self.db.listen("hubsync", wake)

    async def vouches(self, position: Position) -> bool:
        return bool(await self.db.fetchval("select hubsync.leaf_vouches($1, $2, $3)", self.holder, *position))

    async def resync(self, since: datetime | None, labels: Json | None) -> tuple[datetime, Position | None]:
        """A new position once a live hub has synced, and until then what to pass as `since`."""
        sql = "select asked_at, epoch::text, revision from hubsync.leaf_resync($1, $2, $3)"
        [(since, epoch, revision)] = await self.db.fetch(sql, self.holder, since, labels)
        return since, epoch and (epoch, revision)

    async def pull(
        self, position: Position | None, everything: bool, asked: list[list[str | None]]
    ) -> Json | None:
        """See hubsync.leaf_pull. None if the position is not vouched for."""
        epoch, revision = position or (None, None)
        answer: Json | None = await self.db.fetchval(
            "select hubsync.leaf_pull($1, $2, $3, $4, $5)",
            *(self.holder, epoch, revision, everything, asked),
            timeout=_FULL_PULL_SECONDS if everything else None,
        )
        return answer

    async def ack(
        self,
        position: Position | None = None,
        *,
        complete: bool | None = None,
        replace: bool = False,
        raised: tuple[tuple[str | None, ...], ...] = (),
        cleared: tuple[Key, ...] = (),
    ) -> None:
        """With no arguments, a bare heartbeat."""
        epoch, revision = position or (None, None)
        sql = "select hubsync.leaf_ack($1, $2, $3, $4, $5, $6, $7)"
        await self._renewing(sql, epoch, revision, complete, replace, raised, cleared)

    async def _renewing(self, sql: str, *args: object) -> Any:
        asked = time.monotonic()
        value = await self.db.fetchval(sql, self.holder, *args)
        self._leased_until = asked + _LEASE_SECONDS
        return value
