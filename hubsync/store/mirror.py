"""The hub service's side of the store. Every write passes the fence of one term, in the same transaction."""

import asyncio
import uuid
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.store.connection import GRACE, Database

# An object's namespace (empty if it has none) and name.
Name = tuple[str, str]
# What is kept in memory of a live row: its id and digest.
Version = tuple[str, bytes]
# A problem's kind, namespace, name and cause.
ProblemKey = tuple[str, str, str, str]


class Standing(StrEnum):
    LEADING = "leading"
    STANDBY = "standby"
    FOREIGN = "foreign"  # the database mirrors another cluster


@dataclass(frozen=True)
class StoredKind:
    label: str  # its value in the `kind` column
    group: str
    name: str
    table: str
    former: tuple[Kind, ...]
    retired: bool
    crd_uid: str | None

    @classmethod
    def from_row(cls, row: Json) -> "StoredKind":
        former = tuple(map(Kind.from_json, row["former"]))
        return cls(
            row["kind"],
            row["api_group"],
            row["kind_name"],
            row["table_name"],
            former,
            row["retired"],
            row["crd_uid"],
        )


class Term:
    """One spell of leadership. What the hub holds in memory is right only while its term lasts."""

    def __init__(self, db: Database) -> None:
        self.db = db
        # Set once every kind is mirrored in full. Leaves that lost their cursor wait for it.
        self.synced = False
        self._id = uuid.uuid4()
        self._serial = 0
        self._turn = asyncio.Lock()

    async def lead(self, holder: uuid.UUID, hub_id: str) -> Standing:
        return Standing(
            await self.db.fetchval("select hubsync.hub_lead($1, $2, $3)", holder, self._id, hub_id)
        )

    async def resign(self) -> None:
        await self.db.execute("select hubsync.hub_resign($1)", self._id, timeout=GRACE)

    async def fenced(self, call: str, *args: object) -> Any:
        """The value of a function call, whose arguments are $1 onwards. Raises Deposed after the term."""
        n = len(args)
        sql = f"select {call} from hubsync.hub_fence(${n + 1}, ${n + 2}, ${n + 3})"
        async with self._turn:
            value = await self.db.fetchval(sql, *args, self._id, self._serial, self.synced)
            self._serial += 1
            return value

    async def renew(self) -> None:
        await self.fenced("null")

    async def configure(self, settings: Json, kinds: tuple[Kind, ...]) -> list[StoredKind]:
        """Store the settings, retire the kinds that are not given, and return all that the database knows."""
        configured = [f"{kind.name}.{kind.group}" for kind in kinds]
        await self.fenced("hubsync.hub_configure($1, $2)", settings, configured)
        return [
            StoredKind.from_row(row[0])
            for row in await self.db.fetch("select to_jsonb(k) from hubsync.kinds k")
        ]

    async def define(self, kind: Kind, table: str, served: Json | None) -> StoredKind:
        call = "hubsync.hub_kind_define($1, $2, $3, $4, $5)"
        return StoredKind.from_row(
            await self.fenced(call, kind.group, kind.name, table, kind.to_json(), served)
        )

    async def note_crd(self, label: str, uid: str) -> None:
        await self.fenced("hubsync.hub_kind_settle($1, $2, null)", label, uid)

    async def forget_former(self, label: str) -> None:
        await self.fenced("hubsync.hub_kind_settle($1, null, '[]')", label)

    async def versions(self) -> dict[str, dict[Name, Version]]:
        """Live rows by kind. Held ones are left out: to the mirror they are gone, until their name returns."""
        found: dict[str, dict[Name, Version]] = {}
        sql = "select kind, namespace, name, id::text, digest from spec.objects where not deleted and hold is null"
        async for kind, namespace, name, uid, digest in self.db.stream(sql):
            found.setdefault(kind, {})[namespace, name] = (uid, digest)
        return found

    async def write(self, live: list[bytes], gone: list[bytes]) -> None:
        """Commit rows, each given as JSON, under one revision."""
        await self.fenced("hubsync.hub_write($1, $2)", b"[%b]" % b",".join(live), b"[%b]" % b",".join(gone))

    async def directives(self) -> dict[str, tuple[str, int] | None]:
        """The UID and generation of each directive in force, or None for one that is held."""
        sql = "select namespace, uid, generation, hold from hubsync.placements where not deleted"
        return {
            name: None if hold else (uid, generation)
            for name, uid, generation, hold in await self.db.fetch(sql)
        }

    async def put_directives(self, rows: list[Json], gone: list[str], hold: str) -> None:
        await self.fenced("hubsync.hub_placements_put($1, $2, $3)", rows, gone, hold)

    async def lift_directives(self) -> None:
        if await self.db.fetchval("select exists (select from hubsync.spent_placements)"):
            await self.fenced("hubsync.hub_placements_lift()")

    async def problems(self) -> dict[ProblemKey, str]:
        rows = await self.db.fetch("select kind, namespace, name, cause, message from hubsync.hub_problems")
        return {(kind, namespace, name, cause): message for kind, namespace, name, cause, message in rows}

    async def put_problems(self, problems: dict[ProblemKey, str]) -> None:
        columns = ("kind", "namespace", "name", "cause", "message")
        rows = [dict(zip(columns, (*key, message), strict=True)) for key, message in problems.items()]
        await self.fenced("hubsync.hub_problems_put($1)", rows)
