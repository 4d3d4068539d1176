"""The peer: a mirror of PlacementRules as kopf's manual would have it, with a finalizer and one upsert per change.

It uses change handlers, since kopf never retries an `on.event` handler and a failed upsert would be lost.
"""

import os

import asyncpg
import kopf

from benchmarks.floors import FINALIZER, payload_of

RULES = ("apps.open-cluster-management.io", "v1", "placementrules")
UPSERT = "insert into mirror (id, payload) values ($1, $2) on conflict (id) do update set payload = $2"


@kopf.on.login()
def login(**arguments):
    # The default would import a whole client library, only to read the same file.
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.startup()
async def start(settings, memo, **_):
    settings.posting.enabled = False  # Or each handler would also write an Event.
    settings.scanning.disabled = True
    settings.persistence.finalizer = FINALIZER
    memo.pool = await asyncpg.create_pool(os.environ["DATABASE_URL"])


# No resume handler: kopf finds what changed while it was down, and the rest then costs no upsert.
@kopf.on.create(*RULES)
@kopf.on.update(*RULES)
async def upsert(uid, body, memo, **_):
    await memo.pool.execute(UPSERT, uid, payload_of(dict(body)).decode())


@kopf.on.delete(*RULES)
async def tombstone(uid, memo, **_):
    await memo.pool.execute("update mirror set deleted = true where id = $1", uid)
