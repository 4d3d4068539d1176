"""A fleet without clusters: objects and rollouts go in by the hub's own SQL, and what leaves say is set."""

import json
import uuid

from psycopg.types.json import Jsonb

from hubsync.model.config import load_config
from hubsync.model.digests import canonical, digest
from hubsync.model.rows import gone_row, live_row
from hubsync.sandbox import Process
from hubsync.sandbox.service import HUBSYNC, environment
from tests.rollout.bench import NS, Bench, stage
from tests.support import eventually, policy, rule

KINDS = {kind.name: kind for kind in load_config(None).kinds}
# Leaves text, an attribute and a template, and would run if it could.
MARKUP = """"'></pre><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}&amp;"""


class Scene(Bench):
    def __init__(self, url):
        super().__init__(url)
        term = uuid.uuid4()
        self.sql("SELECT hubsync.hub_lead(%s, %s, 'top')", term, term)
        self.sql("UPDATE hubsync.lease SET synced_at = now(), expires_at = now() + '1 day'")
        self.sql("UPDATE hubsync.settings SET disconnected_after = '59 minutes'")
        for name, table in (("PlacementRule", "placementrules"), ("Policy", "policies")):
            kind = KINDS[name]
            self.sql(
                "SELECT hubsync.hub_kind_define(%s, %s, %s, %s, NULL)",
                kind.group,
                name,
                table,
                Jsonb(kind.to_json()),
            )

    def store(self, *objects):
        rows = []
        for each in objects:
            uid = self.ids.setdefault(each["metadata"]["name"], str(uuid.uuid4()))
            data = canonical(each)
            rows.append(
                live_row(KINDS[each["kind"]], each["kind"], uid, each, data, digest(data), True)
                | {"payload": each}
            )
        self.sql("SELECT hubsync.hub_write(%s, '[]')", json.dumps(rows))

    def lose(self, name, namespace, hold=None):
        row = gone_row(
            KINDS["PlacementRule"], "PlacementRule", self.ids[name], (namespace, name), hold, None, not hold
        )
        self.sql("SELECT hubsync.hub_write('[]', %s)", json.dumps([row]))

    def refuse(self, leaf, kind, namespace, name, message):
        query = "INSERT INTO hubsync.exceptions VALUES (%s, %s, %s, %s, NULL, 'failed', %s)"
        self.sql(query, leaf, kind, namespace, name, message)

    def report(self, clusters):
        """Each connected leaf has this many clusters, all available and compliant with the policies that it holds."""
        status = {
            "conditions": [{"type": "ManagedClusterConditionAvailable", "status": "True"}],
            "version": {"kubernetes": "v1.34.0"},
        }
        self.sql(
            "INSERT INTO hubsync.report_kinds (kind, leaf, api_group, state, doubted_at) "
            "SELECT kind, leaf, '', 'current', NULL FROM hubsync.leaf_states, "
            "unnest('{Policy,ManagedCluster}'::text[]) kind WHERE last_seen IS NOT NULL"
        )
        self.sql(
            "INSERT INTO hubsync.reported (kind, leaf, namespace, name, digest, payload) "
            "SELECT kind, leaf, '', leaf || '-c' || n, decode(md5(''), 'hex'), %s "
            "FROM hubsync.report_kinds, generate_series(1, %s) n WHERE kind = 'ManagedCluster'",
            Jsonb({"metadata": {"labels": {"vendor": "OpenShift"}}, "status": status}),
            clusters,
        )
        self.sql(
            """
            WITH s AS (
                INSERT INTO hubsync.policy_states (leaf, namespace, name, id, local, tag, revision, states)
                SELECT v.leaf, v.namespace, v.name, v.id, false, v.tag, v.revision, ''
                FROM hubsync.verdicts v
                WHERE v.kind = 'Policy' AND v.verdict = 'present' AND v.leaf IN (SELECT leaf FROM hubsync.report_kinds)
                RETURNING *
            )
            INSERT INTO hubsync.policy_counts SELECT id, %s, 0, 0, %s, local, leaf, revision, 1, namespace, name FROM s
            """,
            clusters,
            clusters,
        )

    def violate(self, leaf, name, clusters):
        self.sql(
            "UPDATE hubsync.policy_counts SET non_compliant = %s, compliant = clusters - %s "
            "WHERE leaf = %s AND name = %s",
            *(clusters, clusters, leaf, name),
        )

    def troubled(self):
        """east is well, west refuses a rule, north lags, south is silent and new has never connected."""
        for name, ring in {
            "east": "canary",
            "west": "main",
            "north": "main",
            "south": "main",
            "new": "main",
        }.items():
            self.add_leaf(name, ring=ring, env="dev" if name == "north" else "prod")
        seen = ("east", "west", "north", "south")
        self.store(
            policy("audit", "base"),
            policy("limits", "base"),
            rule("web", NS, clusterReplicas=1),
            rule("prod-only", "base", annotations={"hubsync.io/leaf-selector": "env=prod"}),
            rule("lost", "base"),
            rule("gone", "base"),
            rule(MARKUP.replace("/", ""), "base", labels={"note": MARKUP}, note=MARKUP),
            *(rule(f"bulk-{n:02}", "bulk", labels={"half": str(n % 2)}) for n in range(60)),
        )
        self.direct(stage("canary"), stage("main", approval=True))
        self.run(*seen)
        self.lose("lost", "base", "missing")
        self.lose("gone", "base")
        self.store(rule("web", NS, clusterReplicas=2))
        self.run(*seen)
        self.report(4)
        self.violate("west", "limits", 3)
        self.refuse("west", "PlacementRule", "base", "prod-only", MARKUP)
        self.sql("UPDATE hubsync.leaf_states SET revision = revision - 1 WHERE leaf = 'north'")
        self.silence("south")
        return self


def login(postgres, url, role):
    """The URL of a new login that has only this role."""
    name = f"user_{uuid.uuid4().hex[:8]}"
    postgres.psql(f"CREATE ROLE {name} LOGIN PASSWORD 'the-password' IN ROLE {role}")
    return f"postgresql://{name}:the-password@{url.partition('@')[2]}"


def serve(box, url):
    """`hubsync ui`, with its `address`."""
    env = environment(url, box.directory / "no-cluster")
    process = Process(box, f"ui-{uuid.uuid4().hex[:8]}", [*HUBSYNC, "ui", "--port=0"], env=env).start()
    eventually(lambda: "\n" in process.log)
    process.address = process.log.splitlines()[0]
    return process
