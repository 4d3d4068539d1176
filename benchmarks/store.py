"""A database filled by the hub service's own store code, for the paths that need no cluster."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import groupby

import orjson

from hubsync.model.config import load_config
from hubsync.model.digests import canonical, digest
from hubsync.model.json import Json
from hubsync.model.rows import live_row
from hubsync.sandbox import Postgres, Sandbox
from hubsync.sandbox.service import HUBSYNC, environment
from hubsync.store.connection import connect
from hubsync.store.mirror import Term


def migrated(box: Sandbox, postgres: Postgres) -> str:
    url = postgres.start().create_database()
    box.run([*HUBSYNC, "db", "migrate"], env=environment(url, box.directory / "no-cluster"))
    return url


def uid_of(obj: Json) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "{}/{namespace}/{name}".format(obj["kind"], **obj["metadata"])))


class Writer:
    def __init__(self, term: Term) -> None:
        self.term = term
        self.db = term.db
        self.kinds = {kind.name: kind for kind in load_config(None, "").kinds}

    async def put(self, *objects: Json) -> None:
        for _, batch in groupby(enumerate(objects), lambda pair: pair[0] // 1000):
            await self.term.write([orjson.dumps(self._row(obj)) for _, obj in batch], [])

    def _row(self, obj: Json) -> Json:
        data = canonical(obj)
        return live_row(self.kinds[obj["kind"]], obj["kind"], uid_of(obj), obj, data, digest(data), False)


@asynccontextmanager
async def writing(url: str) -> AsyncIterator[Writer]:
    async with connect(url) as db:
        writer = Writer(Term(db))
        await writer.term.lead(uuid.uuid4(), "the-top-hub")
        for name, table in (("PlacementRule", "placementrules"), ("Policy", "policies")):
            await writer.term.define(writer.kinds[name], table, None)
        yield writer
