import json
import uuid

import pytest

from hubsync.model.digests import canonical, digest
from hubsync.model.kinds import Kind
from hubsync.model.rows import gone_row, live_row
from hubsync.model.selectors import Selector
from hubsync.sandbox.postgres import database_of
from tests.cli.conftest import hubsync as hubsync
from tests.support import config_map
from tests.support.fleet import sql

KIND = Kind("", "v1", "ConfigMap")
SERVED = {"version": "v1", "plural": "configmaps", "short_names": ["cm"], "namespaced": True}


class Scene:
    """A database in a chosen state: objects go in by the hub's own functions, and each leaf's report is set."""

    def __init__(self, url, hubsync):
        self.url, self.hubsync, self.ids = url, hubsync, {}
        term = uuid.uuid4()
        self.sql("SELECT hubsync.hub_lead(%s, %s, 'top')", term, term)
        self.sql("UPDATE hubsync.lease SET synced_at = now(), expires_at = now() + '1 hour'")
        self.sql(
            "SELECT hubsync.hub_kind_define('', 'ConfigMap', 'configmaps', %s, %s)",
            json.dumps(KIND.to_json()),
            json.dumps(SERVED),
        )

    def sql(self, query, *args):
        return sql(self.url, query, *args)

    def owner(self, *arguments):
        return self.hubsync(*arguments, "--database-url", self.url)

    def leaf(self, name, *labels):
        self.owner("leaf", "add", name, *(f"--label={label}" for label in labels))

    def put(self, name, namespace="team", **content):
        payload = config_map(name, namespace, **content)
        data = canonical(payload)
        uid = self.ids.setdefault((namespace, name), str(uuid.uuid4()))
        row = live_row(KIND, KIND.name, uid, payload, data, digest(data), True) | {"payload": payload}
        self.sql("SELECT hubsync.hub_write(%s, '[]')", json.dumps([row]))

    def delete(self, name, hold=None):
        row = gone_row(KIND, KIND.name, self.ids.pop(("team", name)), ("team", name), hold, None, True)
        self.sql("SELECT hubsync.hub_write('[]', %s)", json.dumps([row]))

    def place(self, selector=None, **fields):
        directive = {
            "namespace": "team",
            "selector": selector and Selector.parse(selector).jsonpath(),
        } | fields
        self.sql("SELECT hubsync.hub_placements_put(%s, '{}', 'removed')", json.dumps([directive]))

    def ack(self, *leaves):
        self.sql(
            "UPDATE hubsync.leaf_states SET (epoch, revision) = (SELECT epoch, revision FROM hubsync.feed), "
            "last_seen = now(), complete = true WHERE leaf = ANY (%s)",
            list(leaves),
        )

    def silence(self):
        self.sql("UPDATE hubsync.settings SET disconnected_after = '0'")

    def exception(self, leaf, name, state, message="", age="0"):
        self.sql(
            "INSERT INTO hubsync.exceptions VALUES (%s, 'ConfigMap', %s, %s, NULL, %s, %s, now() - %s::interval)",
            *(leaf, name and "team", name, state, message, age),
        )

    def states(self, name):
        rows = self.sql("SELECT leaf, state FROM fleet.deliveries WHERE name = %s", name)
        assert len(dict(rows)) == len(rows)
        return dict(rows)

    def message(self, name, leaf):
        return self.sql("SELECT message FROM fleet.deliveries WHERE name = %s AND leaf = %s", name, leaf)[0][
            0
        ]

    def causes(self):
        return sorted(cause for (cause,) in self.sql("SELECT cause FROM fleet.problems"))


@pytest.fixture
def login(postgres, migrated_url):
    """The URL of a new login that has only the given role."""

    # As `db migrate` does. A copy of a template database does not inherit it.
    sql(migrated_url, f"ALTER DATABASE {database_of(migrated_url)} SET jit = off")

    def make(role):
        name = f"user_{uuid.uuid4().hex[:8]}"
        sql(postgres.superuser_url, f"CREATE ROLE {name} LOGIN PASSWORD 'secret' IN ROLE {role}")
        return f"postgresql://{name}:secret@{migrated_url.partition('@')[2]}"

    return make


@pytest.fixture
def reader(hubsync, login, monkeypatch):
    """Commands run as hubsync_reader."""
    monkeypatch.setenv("DATABASE_URL", url := login("hubsync_reader"))
    return url


@pytest.fixture
def scene(migrated_url, hubsync, reader):
    """With the leaves a (env=prod) and b (env=dev), both connected."""
    scene = Scene(migrated_url, hubsync)
    scene.leaf("a", "env=prod")
    scene.leaf("b", "env=dev")
    scene.ack("a", "b")
    return scene
