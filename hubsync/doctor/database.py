"""The checks on Postgres. One that an earlier failure has made pointless is not run."""

import uuid

from hubsync.doctor.findings import Findings
from hubsync.model.errors import RefusedError
from hubsync.model.json import Json
from hubsync.store import checkup
from hubsync.store.connection import Database
from hubsync.store.feed import PROTOCOL, Feed
from hubsync.store.schema import OLDEST_POSTGRES, State, read_schema
from hubsync.store.url import DatabaseUrl

# The end of a list says nothing that its start has not.
_MOST_NAMED = 3
_MIGRATE = 'run "hubsync db migrate" as the database\'s owner'


async def check_link(found: Findings, db: Database, url: DatabaseUrl) -> str:
    """Returns the user's name."""
    user, version, encrypted = await checkup.session(db)
    said = f"Postgres {version}, as {user}" + (", through a pooler" if db.pooled else "")
    if version < OLDEST_POSTGRES:
        found.fail("database", said, f"use Postgres {OLDEST_POSTGRES} or newer")
    else:
        found.ok("database", said)
    weak = [host for host in url.hosts if url.sslmode(host) != "verify-full"]
    if not weak:
        found.ok("tls", "encrypted, and the server's certificate and name are verified")
    elif all(host.local and url.sslmode(host) == "prefer" for host in weak):
        found.ok("tls", "not verified, as the server is on this machine")
    else:
        lack = "the server's name is not verified" if encrypted or db.pooled else "the link is not encrypted"
        fix = "set sslmode=verify-full, with the server's CA as sslrootcert or the chart's database.caSecret"
        found.warn("tls", f"sslmode={url.sslmode(weak[0])}: {lack}", fix)
    return user


async def check_hub(found: Findings, db: Database, user: str, cluster_id: str | None) -> None:
    if not await _granted(
        found, db, "hub", f'as the owner, run: GRANT hubsync_hub TO "{user}"; if it has that, {_MIGRATE}'
    ):
        return
    schema = await read_schema(db)
    if schema.state is not State.CURRENT:
        message, _, fix = schema.advice.rpartition(": ")
        found.fail("schema", message, fix)
        return
    found.ok("schema", schema.advice)
    if cluster_id is None:
        return
    mirrored = await checkup.top_hub(db)
    if mirrored in (None, cluster_id):
        found.ok(
            "binding",
            "the database mirrors this cluster" if mirrored else "the database mirrors no cluster yet",
        )
    else:
        found.fail(
            "binding",
            f"the database mirrors the cluster {mirrored}, and this is {cluster_id}",
            'correct KUBECONFIG or DATABASE_URL; for a rebuilt hub, start the service and see "hubsync holds list"',
        )


async def check_leaf(found: Findings, db: Database, cluster_id: str | None) -> Json | None:
    """Returns what hubsync.leaf_checkup says, if it can be asked."""
    if not await _granted(found, db, "leaf", _MIGRATE):
        return None
    try:
        await Feed(db, uuid.uuid4()).require_protocol()
    except RefusedError as error:
        message, _, fix = str(error).rpartition(": ")
        found.fail("schema", message, fix)
        return None
    found.ok("schema", f"the database speaks this leaf's protocol, {PROTOCOL}")
    leaf = await checkup.leaf(db, cluster_id)
    if leaf is None:
        found.fail(
            "binding", "this role is not a registered leaf", 'use the URL that "hubsync leaf add" prints'
        )
    elif leaf["top_hub"]:
        found.fail("binding", "this cluster is the top hub itself", "use the kubeconfig of a leaf hub")
    elif leaf["taken"]:
        fix = '"hubsync leaf remove" or "hubsync leaf rebind" that one first'
        found.fail("binding", "this cluster already runs as another leaf", fix)
    elif leaf["bound_elsewhere"]:
        fix = f'if that was rebuilt, run "hubsync leaf rebind {leaf["name"]}"'
        found.fail("binding", f"leaf {leaf['name']} is bound to another cluster", fix)
    else:
        found.ok("binding", f"registered as leaf {leaf['name']}")
    return leaf


async def _granted(found: Findings, db: Database, role: str, fix: str) -> bool:
    if missing := await checkup.ungranted(db, role):
        more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
        found.fail("grants", f"this role may not use {', '.join(missing[:_MOST_NAMED])}{more}", fix)
    else:
        found.ok("grants", f"this role lacks no right that a {role} needs")
    return not missing
