"""Bringing a database up to this release, in one transaction: all of it, or nothing.

Alembic renders revisions as SQL and never connects, so `db migrate`, its --sql form and plain `alembic`
run the same script, through PgBouncer too.
"""

import asyncio
import io
import random
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files

from hubsync import __version__
from hubsync.model.assembly import likely_table
from hubsync.model.config import load_config
from hubsync.model.errors import RefusedError
from hubsync.store import roles
from hubsync.store.connection import Database
from hubsync.store.errors import Denied, StoreError, Unavailable
from hubsync.store.schema import OLDEST_POSTGRES, Schema, State, checksum, head, read_schema, sql_files

# How long to go on trying while other transactions are in the way.
PATIENCE = 60.0
# A revision may rewrite a large table.
SCRIPT_DEADLINE = 3600.0
# A lock timeout or a deadlock; or another run, in any database, made the same schema or role first.
_CONTENDED = ("55P03", "40P01", "23505", "42710", "42P06", "42P07")

_PREFLIGHT = f"""
do $$
declare
    foreign_table text;
begin
    if current_setting('server_version_num')::int < {OLDEST_POSTGRES} * 10000 then
        raise 'hubsync needs Postgres {OLDEST_POSTGRES} or later, and this is %', current_setting('server_version')
            using errcode = 'HS002';
    end if;
    if current_setting('server_encoding') <> 'UTF8' then
        raise 'this database is encoded as %: create one with ENCODING ''UTF8''',
            current_setting('server_encoding') using errcode = 'HS002';
    end if;
    select min(format('%I.%I', nspname, relname)) into foreign_table
    from pg_class join pg_namespace n on n.oid = relnamespace
    where nspname in ('spec', 'status', 'history', 'fleet', 'hubsync')
        and relkind in ('r', 'p', 'v', 'm', 'f')
    having not bool_or(nspname = 'hubsync' and relname = 'installed');
    if foreign_table is not null then
        raise '% was not made by hubsync, so nothing was changed: give hubsync a database of its own',
            foreign_table using errcode = 'HS002';
    end if;
end $$;
"""

# Any role can take an advisory lock, and can hold the weaker table locks by preparing a statement.
# Only the owner can take this mode, and it conflicts with none of those.
_LOCK = """
-- The hub's writes queue behind a lock that we wait for, so wait briefly.
set local lock_timeout = '1s';
set local statement_timeout = 0;
set local client_min_messages = warning;
create schema if not exists hubsync;
create table if not exists hubsync.installed (
    release text not null,
    checksum text not null,
    grants text[] not null
);
lock table hubsync.installed in share update exclusive mode;
"""

# Every right on our objects, by name. A restore to a new server loses some of those that were recorded.
_GRANTS = """array(
    select concat_ws(' ', name, privilege_type,
                     case when grantee = owner then 'owner' else grantee::regrole::text end)
    from pg_namespace n, lateral (
        select nspname::text, nspowner, coalesce(nspacl, acldefault('n', nspowner))
        union all
        select nspname || '.' || relname, relowner, coalesce(relacl, acldefault('r', relowner))
        from pg_class where relnamespace = n.oid and relkind in ('r', 'p', 'v')
        union all
        select nspname || '.' || proname || '()', proowner, coalesce(proacl, acldefault('f', proowner))
        from pg_proc where pronamespace = n.oid
    ) as objects (name, owner, acl), aclexplode(acl)
    where nspname in ('spec', 'status', 'history', 'fleet', 'hubsync')
)"""


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _revisions(schema: Schema) -> str:
    if schema.revision == head():
        return ""
    # Imported here because it takes longer than all the rest of a run that has nothing to do.
    from alembic import command
    from alembic.config import Config

    rendered = io.StringIO()
    config = Config(output_buffer=rendered)
    config.set_main_option("script_location", str(files("hubsync.migrations")).replace("%", "%%"))
    command.upgrade(config, f"{schema.revision or 'base'}:head", sql=True)
    return rendered.getvalue()


def _kinds() -> str:
    """Tables for the default kinds, except where the hub's config has chosen other names."""
    kinds = ((kind.group, kind.name, likely_table(kind)) for kind in load_config(None).kinds)
    values = ",\n".join(f"    ({', '.join(map(_literal, kind))})" for kind in kinds)
    return (
        f"select hubsync.kinds_register(api_group, kind_name, name) from (values\n{values}\n"
        ") as wanted (api_group, kind_name, name)\n"
        "where (api_group, kind_name) not in (select api_group, kind_name from hubsync.kinds)\n"
        "    and to_regclass(format('spec.%I', name)) is null;\n"
    )


def finish() -> str:
    """What follows the revisions: the files of sql/, the default kinds' tables, and the record of both."""
    return "".join(f"\n-- sql/{name}\n{text}\n" for name, text in sql_files().items()) + (
        f"{_kinds()}"
        "grant select on hubsync.alembic_version, hubsync.installed\n"
        "    to hubsync_hub, hubsync_reader, hubsync_viewer;\n"
        "delete from hubsync.installed;\n"
        f"insert into hubsync.installed select {_literal(__version__)}, {_literal(checksum())}, {_GRANTS};\n"
    )


def wrap(steps: str) -> str:
    """A script for psql, with the checks and the lock of a real run."""
    return f"begin;\n{_PREFLIGHT}{_LOCK}\n{steps}commit;\n"


def pending(schema: Schema) -> str:
    """The SQL that takes a database from `schema` to this release."""
    if schema.state is State.NEWER:
        raise RefusedError(schema.advice)
    return _kinds() if schema.state is State.CURRENT else _revisions(schema) + finish()


async def inspect(db: Database) -> Schema:
    """Like `read_schema`, but also notices foreign tables, and grants or views that have gone missing."""
    await db.execute(_PREFLIGHT)
    schema = await read_schema(db)
    if schema.checksum and not await db.fetchval(f"select grants <@ {_GRANTS} from hubsync.installed"):
        return schema if schema.state is State.NEWER else replace(schema, checksum=None)
    return schema


async def migrate(
    db: Database, steps: Callable[[Schema], str] = pending, *, patience: float = PATIENCE
) -> Schema:
    """Returns the schema as it was found."""
    deadline = time.monotonic() + patience
    lingering: set[tuple[str, str]] = set()
    while True:
        try:
            async with db.transaction():
                await db.execute(_PREFLIGHT + _LOCK)
                found = await inspect(db)
                await db.execute(steps(found), timeout=SCRIPT_DEADLINE)
                return found
        except Denied as error:
            reason = str(error).partition(":")[0]
            raise Denied(f"{reason}: migrate as the database's owner, which needs CREATEROLE") from None
        except StoreError as error:
            if error.sqlstate not in _CONTENDED and "tuple concurrently updated" not in str(error):
                raise
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"nothing was migrated, as other transactions stayed in the way for {patience:g} s: "
                    f"find them in pg_stat_activity, end them and try again ({error})"
                ) from None
        lingering = await _evict_leaves(db, lingering)
        # Lets the writes that queued behind us through, and parts two runs that collided.
        await asyncio.sleep(random.uniform(0.1, 0.5))


async def _evict_leaves(db: Database, seen: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """End the leaves' transactions that outlasted a whole attempt. Returns those that are open now."""
    if not await db.fetchval("select to_regclass('hubsync.leaves') is not null"):
        return set()
    rows = await db.fetch(
        "select role, virtualtransaction from hubsync.leaves "
        "join pg_stat_activity on usename = role and datname = current_database() join pg_locks using (pid)"
    )
    now = {(role, transaction) for role, transaction in rows}
    for role, _ in now & seen:
        await roles.end_sessions(db, role)
    return now
