"""A leaf's Postgres role: it may log in, and no more. Its password never reaches the server."""

import hashlib
import hmac
import secrets
from base64 import b64encode

from hubsync.store.connection import Database

LEAF_PREFIX = "hubsync_leaf_"
# Two processes of one leaf, a pooler's spare connections, and a few that a cut link has left behind.
CONNECTION_LIMIT = 8
# A live leaf speaks every few seconds. Without this, sessions left by cut links would use up the limit.
IDLE_TIMEOUT = "2min"
# Postgres's own default. The password is random, so more would only slow each login.
_SCRAM_ITERATIONS = 4096


def new_name(leaf: str) -> str:
    """Roles are server-wide, and other databases may have a leaf of this name. At most 63 bytes."""
    return f"{LEAF_PREFIX}{leaf[:41].replace('-', '_')}_{secrets.token_hex(4)}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _verifier(password: str) -> str:
    """What Postgres stores for SCRAM-SHA-256 (RFC 5803). Unlike a password, it is of no use in a log."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, _SCRAM_ITERATIONS)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    parts = (b64encode(part).decode() for part in (salt, stored_key, server_key))
    return "SCRAM-SHA-256${}:{}${}:{}".format(_SCRAM_ITERATIONS, *parts)


async def exists(db: Database, role: str) -> bool:
    return bool(await db.fetchval("select exists (select from pg_roles where rolname = $1)", role))


async def issue_password(db: Database, role: str) -> str:
    """Give the role a new password, and make the role if it is not there."""
    password, name = secrets.token_hex(24), _quoted(role)
    verb = "alter" if await exists(db, role) else "create"
    await db.execute(
        f"{verb} role {name} login connection limit {CONNECTION_LIMIT} password '{_verifier(password)}';"
        f"alter role {name} set idle_session_timeout = '{IDLE_TIMEOUT}';"
        f"alter role {name} set idle_in_transaction_session_timeout = '{IDLE_TIMEOUT}'"
    )
    # Only a database that was closed to PUBLIC needs the grant.
    if database := await db.fetchval(
        "select current_database() where not has_database_privilege($1, current_database(), 'connect')", role
    ):
        await db.execute(f"grant connect on database {_quoted(database)} to {name}")
    return password


async def lock_out(db: Database, role: str) -> None:
    if await exists(db, role):
        await db.execute(f"alter role {_quoted(role)} nologin")


async def end_sessions(db: Database, role: str) -> None:
    """Returns once they are gone, and their locks with them."""
    sessions = "from pg_stat_activity where usename = $1"
    if not await db.fetchval(f"select count(*) {sessions}", role):
        return
    async with db.transaction():
        # Only a member may end a role's sessions. Staying one, for a thousand leaves, would slow our logins.
        member = await db.fetchval("select pg_has_role($1, 'usage')", role)
        if not member:
            await db.execute(f"grant {_quoted(role)} to current_user")
        await db.execute(f"select pg_terminate_backend(pid, 5000) {sessions}", role)
        if not member:
            await db.execute(f"revoke {_quoted(role)} from current_user")


async def drop(db: Database, role: str) -> None:
    if await exists(db, role):
        # Any role can make a large object, which would keep it from being dropped.
        name = _quoted(role)
        await db.execute(f"grant {name} to current_user; drop owned by {name}; drop role {name}")
