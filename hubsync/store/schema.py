"""Where a database's schema stands against this release. Light enough for the services: no Alembic."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from importlib.resources import files

from hubsync import __version__
from hubsync.model.errors import RefusedError
from hubsync.store.connection import Database

OLDEST_POSTGRES = 14


class State(StrEnum):
    CURRENT = "current"
    MISSING = "missing"
    OLDER = "older"
    NEWER = "newer"
    STALE = "stale"  # the tables are this release's, but the functions, views or grants are not


@cache
def head() -> str:
    """The newest revision. Revisions are numbers of four digits, and each file's name starts with its own."""
    names = (file.name for file in files("hubsync.migrations.versions").iterdir())
    return max(name[:4] for name in names if name[:4].isdigit() and name.endswith(".py"))


@cache
def sql_files() -> dict[str, str]:
    """The text of each file of sql/, in the order in which they are applied."""
    found = {file.name: file for file in files("hubsync.sql").iterdir() if file.name.endswith(".sql")}
    return {name: found[name].read_text(encoding="utf-8") for name in sorted(found)}


def checksum() -> str:
    return hashlib.sha256("\0".join(sql_files().values()).encode()).hexdigest()


def _order(release: str) -> list[int]:
    return [int(part) for part in release.split(".") if part.isdigit()]


@dataclass(frozen=True)
class Schema:
    revision: str | None = None
    release: str | None = None
    checksum: str | None = None

    @property
    def state(self) -> State:
        if self.revision is None:
            return State.MISSING
        if self.revision != head():
            return State.OLDER if self.revision < head() else State.NEWER
        if self.checksum == checksum():
            return State.CURRENT
        return State.NEWER if _order(self.release or "") > _order(__version__) else State.STALE

    @property
    def advice(self) -> str:
        migrate = 'run "hubsync db migrate" as the database\'s owner'
        return {
            State.CURRENT: f"the schema is up to date, at revision {self.revision}",
            State.MISSING: f"this database has no hubsync schema: {migrate}",
            State.OLDER: f"the schema is at revision {self.revision}, and {head()} is needed: {migrate}",
            State.STALE: f"the schema's functions, views or grants are not this release's: {migrate}",
            State.NEWER: f"the schema (revision {self.revision}, from hubsync {self.release}) is newer "
            f"than this hubsync {__version__} knows: upgrade hubsync",
        }[self.state]


async def read_schema(db: Database) -> Schema:
    tables = await db.fetchval(
        "select count(*) from pg_tables "
        "where schemaname = 'hubsync' and tablename in ('alembic_version', 'installed')"
    )
    row = tables == 2 and await db.fetchrow(
        "select version_num, release, checksum "
        "from hubsync.alembic_version left join hubsync.installed on true"
    )
    return Schema(*row) if row else Schema()


async def require_schema(db: Database) -> None:
    schema = await read_schema(db)
    if schema.state is not State.CURRENT:
        raise RefusedError(schema.advice)
