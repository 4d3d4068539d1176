"""A hub and leaves reduced to the SQL that they send, so that gates can be tried on real Postgres in milliseconds."""

import hashlib
import json
import uuid

import psycopg
from psycopg.types.json import Jsonb

from hubsync.model.directives import parse_directive

NS = "team"


def stage(name, **fields):
    return {"name": name, "leafSelector": {"matchLabels": {"ring": name}}} | fields


class Bench:
    def __init__(self, url):
        self.url = url
        self.db = psycopg.connect(url, autocommit=True)
        self.ids = {}
        self.sql("UPDATE hubsync.lease SET synced_at = now()")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.db.close()

    def sql(self, query, *args):
        cursor = self.db.execute(query, args or None)
        return cursor.fetchall() if cursor.description else []

    def value(self, query, *args):
        rows = self.sql(query, *args)
        return rows[0][0] if rows else None

    def add_leaf(self, name, **labels):
        self.sql(
            "INSERT INTO hubsync.leaves (name, role, labels) VALUES (%s, %s, %s)", name, name, Jsonb(labels)
        )
        self.sql("INSERT INTO hubsync.leaf_states (leaf) VALUES (%s)", name)

    def direct(self, *stages, spec=None, **rollout):
        spec = (spec or {}) | ({"rollout": {"stages": list(stages)} | rollout} if stages else {})
        row = parse_directive({"metadata": {"name": NS}, "spec": spec}).to_row()
        self.sql("SELECT hubsync.hub_placements_put(%s, '{}', 'removed')", Jsonb([row]))

    def _row(self, name, kind, namespace):
        uid = self.ids.setdefault(name, str(uuid.uuid4()))
        return {
            "id": uid,
            "kind": kind,
            "namespace": namespace,
            "name": name,
            "directive": namespace,
            "keep": False,
        }

    def put(self, name, value, kind="PlacementRule", namespace=NS):
        payload = {"metadata": {"name": name}, "spec": value}
        digest = hashlib.sha256(json.dumps(payload).encode()).hexdigest()
        row = self._row(name, kind, namespace) | {
            "payload": payload,
            "digest": digest,
            "size": 1,
            "new": True,
        }
        return self.value("SELECT hubsync.hub_write(%s, '[]')", Jsonb([row]))

    def delete(self, name):
        row = self._row(name, "PlacementRule", NS) | {"seen": True}
        del self.ids[name]
        return self.value("SELECT hubsync.hub_write('[]', %s)", Jsonb([row]))

    def ack(self, *leaves):
        """These leaves, by default all, report the feed's head."""
        self.sql(
            """
            UPDATE hubsync.leaf_states SET (epoch, revision) = (SELECT epoch, revision FROM hubsync.feed),
                complete = true, last_seen = now()
            WHERE %s OR leaf = ANY (%s)
            """,
            not leaves,
            list(leaves),
        )

    def trouble(self, leaf, state, name="r", kind="PlacementRule", namespace=NS):
        self.sql("DELETE FROM hubsync.exceptions WHERE leaf = %s", leaf)
        if state:
            query = "INSERT INTO hubsync.exceptions VALUES (%s, %s, %s, %s, NULL, %s, 'it says no')"
            self.sql(query, leaf, kind, namespace, name, state)

    def silence(self, leaf):
        self.sql("UPDATE hubsync.leaf_states SET last_seen = now() - interval '1 hour' WHERE leaf = %s", leaf)

    def resync(self, *leaves):
        self.sql("UPDATE hubsync.leaf_states SET resynced_at = now() WHERE leaf = ANY (%s)", list(leaves))

    def later(self, span):
        """Moves every clock that a gate reads back, but not the leaves' heartbeats."""
        for table, columns in {
            "rollouts": ("healthy_since", "deadline_from"),
            "stages": ("opened_at",),
            "exceptions": ("since",),
            "pauses": ("resumed_at",),
        }.items():
            self.sql(
                f"UPDATE hubsync.{table} SET " + ", ".join(f"{c} = {c} - interval '{span}'" for c in columns)
            )

    def step(self):
        while self.value("SELECT hubsync.hub_rollouts_step(%s, true)", NS) not in (None, "wait"):
            pass
        return self.phase

    def run(self, *leaves):
        """Steps and acknowledgements, in turn, until nothing more moves."""
        for _ in range(5):
            self.step()
            self.ack(*leaves)
        return self.step()

    def do(self, verb, revision=None):
        return self.value(f"SELECT hubsync.rollouts_{verb}(%s, 'ann', %s)", NS, revision)

    @property
    def phase(self):
        return self.value("SELECT phase FROM fleet.rollouts")

    @property
    def states(self):
        return [state for (state,) in self.sql("SELECT state FROM fleet.rollouts ORDER BY position")]

    def sees(self, name="r"):
        """What c1, p1 and r1 are served: the spec, or else the verdict."""
        query = """
            SELECT DISTINCT ON (leaf) CASE verdict WHEN 'present' THEN payload -> 'spec' ELSE to_jsonb(verdict) END
            FROM hubsync.verdicts WHERE name = %s AND leaf LIKE '_1' ORDER BY leaf, verdict = 'present' DESC
        """
        return [seen for (seen,) in self.sql(query, name)]
