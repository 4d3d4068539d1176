"""What `doctor` asks of Postgres. All of it only reads, and takes no lease."""

from typing import NamedTuple

from hubsync.model.json import Json
from hubsync.store.connection import Database

_SESSION = """
    select session_user::text, current_setting('server_version_num')::int / 10000,
        exists (select from pg_stat_ssl where pid = pg_backend_pid() and ssl)
"""
# By the catalogue and not by name, since a role that may not use a schema cannot name what is in it.
_UNGRANTED = r"""
    select 'schema ' || nspname from pg_namespace
    where nspname = any($1) and not has_schema_privilege(oid, 'usage')
    union all
    select nspname || '.' || proname || '()' from pg_proc p join pg_namespace n on n.oid = pronamespace
    where nspname = 'hubsync' and starts_with(proname, $2) and not has_function_privilege(p.oid, 'execute')
    union all
    select nspname || '.' || relname from pg_class c join pg_namespace n on n.oid = relnamespace
    where $2 = 'hub_' and nspname = any($1) and relkind in ('r', 'p', 'v') and not relispartition
        and not has_table_privilege(c.oid, 'select')
"""
_SCHEMAS = {"hub": ["hubsync", "spec", "history", "status", "fleet"], "leaf": ["hubsync"]}


class Session(NamedTuple):
    user: str
    major_version: int
    # Behind a pooler, this is about the pooler's own link.
    encrypted: bool


async def session(db: Database) -> Session:
    [row] = await db.fetch(_SESSION)
    return Session(*row)


async def ungranted(db: Database, role: str) -> list[str]:
    """What the service of this role ("hub" or "leaf") uses, and this session may not."""
    return [name for (name,) in await db.fetch(_UNGRANTED, _SCHEMAS[role], f"{role}_")]


async def top_hub(db: Database) -> str | None:
    found: str | None = await db.fetchval("select hub_id from hubsync.feed")
    return found


async def leaf(db: Database, cluster_id: str | None) -> Json | None:
    """See hubsync.leaf_checkup."""
    found: Json | None = await db.fetchval("select hubsync.leaf_checkup($1)", cluster_id)
    return found
