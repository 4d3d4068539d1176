"""The report functions and the views, under leaves' own roles and without clusters."""

import uuid
from contextlib import AsyncExitStack
from functools import partial

import orjson
import pytest

from hubsync.model.rollups import MOST_CLUSTERS, ROLLUPS
from hubsync.sandbox.service import HUBSYNC, environment
from hubsync.store import rollups
from hubsync.store.connection import connect
from hubsync.store.errors import BadData, Denied, Deposed, StoreError
from hubsync.store.reports import Lost, State
from hubsync.store.retention import prune
from tests.support.fleet import sql
from tests.support.reports import KINDS, Teller, condition, evaluated, managed_cluster

TAG = "ab" * 16
STATUSES = "SELECT leaf_hub_name, cluster_name, compliance, error FROM status.compliance ORDER BY 1, 2"
AUDIT = "SELECT compliance, revision FROM fleet.compliance_history WHERE cluster = %s AND during @> %s"


@pytest.fixture
def ask(migrated_url):
    return partial(sql, migrated_url)


@pytest.fixture
def cli(box, migrated_url):
    return lambda *args: box.run([*HUBSYNC, *args], env=environment(migrated_url, "/dev/null")).stdout.strip()


@pytest.fixture
async def leaf(ask, cli):
    ask(
        "UPDATE hubsync.settings SET reports = %s",
        orjson.dumps([k.to_json() for k in KINDS.values()]).decode(),
    )
    async with AsyncExitStack() as stack:

        async def add(name):
            return await Teller(await stack.enter_async_context(connect(cli("leaf", "add", name)))).join(name)

        yield add


@pytest.fixture
def origin(ask):
    """The id of the hub's Policy ns/p, at revision 7."""
    ask("SELECT hubsync.kinds_register('policy.open-cluster-management.io', 'Policy', 'policies')")
    [(uid,)] = ask(
        """
        INSERT INTO spec.objects (id, payload, kind, namespace, name, revision, feed_revision, digest, directive)
        VALUES (gen_random_uuid(), '{}', 'Policy', 'ns', 'p', 7, 7, decode(%s, 'hex'), 'ns') RETURNING id
        """,
        TAG,
    )
    return uid


def now(ask):
    return ask("SELECT now()")[0][0]


async def test_only_a_connected_leaf_that_has_listed_the_kind_is_believed(ask, leaf, origin):
    a, b = await leaf("a"), await leaf("b")
    await a.tell(evaluated("p", origin, TAG, x="Compliant", y="NonCompliant", z="Pending", w=None))
    await b.tell(evaluated("p", origin, TAG, x="Compliant"), evaluated("own", x="NonCompliant"))
    await b.tell(managed_cluster("x", status=condition("ManagedClusterConditionAvailable")))
    totals = "SELECT name, leaf, compliant, non_compliant, pending, unknown FROM fleet.policies ORDER BY 1"
    believed = [("own", "b", 0, 1, 0, 0), ("p", None, 2, 1, 1, 1)]
    doubted = [("own", "b", 0, 0, 0, 1), ("p", None, 1, 1, 1, 2)]
    assert ask(totals) == believed
    assert ask("SELECT state FROM fleet.clusters") == [("available",)]

    ask("UPDATE hubsync.leaf_states SET last_seen = now() - interval '61 s' WHERE leaf = 'b'")
    assert ask(totals) == doubted
    assert ask(STATUSES)[-2:] == [("b", "x", "unknown", "disconnected")] * 2
    assert ask("SELECT state, error FROM fleet.clusters, status.managed_clusters") == [
        ("unknown", "disconnected")
    ]
    assert ask("SELECT sum(compliant_clusters) FROM status.aggregated_compliance") == [(1,)]

    await b.feed.join("b")
    assert ask(totals) == doubted
    await b.reports.declare("Policy", State.CURRENT)
    assert ask(totals) == believed
    await b.reports.declare("Policy", State.FAILED, "forbidden")
    assert ask(totals) == doubted
    assert ask("SELECT leaf, kind, message FROM hubsync.report_problems") == [("b", "Policy", "forbidden")]


async def test_a_leaf_writes_only_its_own_status_and_within_limits(ask, leaf, origin):
    a, b = await leaf("a"), await leaf("b")
    await b.tell(evaluated("p", origin, TAG, x="NonCompliant"))
    specs = ask("SELECT xmin::text, * FROM spec.objects")
    await a.tell(evaluated("p", origin, TAG, x="Compliant"))
    await a.reports.send("Policy", {("ns", "p"): None})
    call = "select hubsync.leaf_report($1, $2, $3, $4, 'failed', '')"
    for holder in (b.feed.holder, None):
        with pytest.raises(Deposed):
            await a.db.execute(call, holder, "Policy", b"[]", b'[["ns", "p"]]')
    for table in (
        "hubsync.reported",
        "hubsync.policy_counts",
        "hubsync.report_kinds",
        "history.policy_states",
    ):
        with pytest.raises(Denied):
            await a.db.execute(f"delete from {table}")
    with pytest.raises(Denied):
        await a.db.execute("select hubsync.silence_remember('b', '2000-01-01')")
    with pytest.raises(StoreError, match="does not ask"):
        await a.db.execute(call, a.feed.holder, "Secret", b"[]", b"[]")
    for changed, gone in ((b" " * (2 << 20) + b"[]", b"[]"), (b"[]", orjson.dumps([["", "x"]] * 1001))):
        with pytest.raises(BadData, match="limit"):
            await a.db.execute(call, a.feed.holder, "Policy", changed, gone)
    with pytest.raises(BadData, match="limit"):
        await a.tell(evaluated("p", **{f"c{n}": None for n in range(20_001)}))
    ask("UPDATE hubsync.report_kinds SET objects = 100000 WHERE leaf = 'a'")
    with pytest.raises(BadData, match="limit"):
        await a.tell(managed_cluster("one-too-many"))
    assert ask(STATUSES) == [("b", "x", "non_compliant", "none")]
    assert ask("SELECT xmin::text, * FROM spec.objects") == specs


async def test_history_names_the_version_and_outlives_the_leaf_until_its_retention(
    ask, cli, leaf, origin, migrated_url
):
    a = await leaf("a")
    await a.tell(evaluated("p", origin, TAG, x="NonCompliant"))
    first = now(ask)
    ask("UPDATE spec.objects SET revision = 9, generation = 2, digest = decode(%s, 'hex')", "cd" * 16)
    assert ask("SELECT revision, current FROM fleet.policy_leaves") == [(7, False)]
    await a.tell(evaluated("p", origin, "cd" * 16, x="Compliant"))
    assert ask("SELECT revision, current FROM fleet.policy_leaves") == [(9, True)]
    second = now(ask)

    ask("UPDATE hubsync.settings SET disconnected_after = '1 ms'")
    await a.reports.declare("Policy", State.FAILED)
    silent = ask("SELECT clock_timestamp() FROM pg_sleep(0.01)")[0][0]
    assert ask(AUDIT, "x", silent) == [("unknown", 9)]
    await a.reports.declare("Policy", State.CURRENT)
    ask("UPDATE hubsync.settings SET disconnected_after = '60 s'")

    # x leaves, and y is given its slot.
    await a.tell(evaluated("p", origin, "cd" * 16))
    await a.tell(evaluated("p", origin, "cd" * 16, y="Pending"))
    third = now(ask)
    assert ask("SELECT DISTINCT slot FROM history.cluster_slots") == [(0,)]

    cli("leaf", "remove", "a")
    assert ask("SELECT * FROM hubsync.reported") == ask(STATUSES) == []
    async with connect(migrated_url) as db:
        assert not await prune(db)
        assert [ask(AUDIT, "x", at) for at in (first, second, silent, third)] == [
            [("non_compliant", 7)],
            [("compliant", 9)],
            [("unknown", 9)],
            [],
        ]
        assert [ask(AUDIT, "y", at) for at in (second, third, now(ask))] == [[], [("pending", 9)], []]
        ask("UPDATE hubsync.settings SET compliance_retention = '0'")
        assert await db.fetchval("select hubsync.hub_prune_compliance(3)")
        assert ask("SELECT count(*) FROM history.policy_states") == [(1,)]
        assert not await prune(db)
    for table in ("policy_states", "cluster_slots", "silences"):
        assert ask(f"SELECT * FROM history.{table}") == []


async def test_a_report_that_the_database_lost_is_noticed(ask, leaf):
    a = await leaf("a")
    await a.tell(managed_cluster("x"))
    await a.reports.verify()
    ask("UPDATE hubsync.report_kinds SET serial = serial - 1 WHERE serial > 0")
    with pytest.raises(Lost):
        await a.reports.verify()
    with pytest.raises(Lost):
        await a.tell(managed_cluster("y"))


async def test_a_policy_on_a_thousand_leaves_has_a_small_status_with_the_worst_first(
    ask, leaf, origin, migrated_url
):
    states = {f"c{n:02}": "Compliant" for n in range(30)} | {"zz": "NonCompliant"}
    await (await leaf("a")).tell(evaluated("p", origin, TAG, **states))
    await (await leaf("b")).tell(evaluated("p", origin, TAG, **states | {"zz": "Compliant"}))
    # Roles for 998 more would take minutes, so they are copies of b.
    ask("INSERT INTO hubsync.leaves SELECT 'b' || n, 'b' || n FROM generate_series(1, 998) n")
    ask(
        "INSERT INTO hubsync.leaf_states (leaf, last_seen) SELECT 'b' || n, now() FROM generate_series(1, 998) n"
    )
    for table in (
        "hubsync.report_kinds",
        "hubsync.policy_states",
        "hubsync.policy_counts",
        "history.cluster_slots",
    ):
        ask(f"""
            INSERT INTO {table} SELECT r.* FROM {table} t, generate_series(1, 998) n,
                jsonb_populate_record(t, jsonb_build_object('leaf', 'b' || n)) r WHERE t.leaf = 'b'
        """)
    assert ask("SELECT leaves, clusters, non_compliant FROM fleet.policies") == [(1000, 31_000, 1)]

    async def rolled_up():
        async with connect(migrated_url) as db:
            return ROLLUPS[0].status(await rollups.answer(db, ROLLUPS[0], str(origin)))

    status = await rolled_up()
    assert status["compliant"] == "NonCompliant"
    assert [each["clustername"] for each in status["status"][:3]] == ["zz", "c00", "c01"]
    assert len(status["status"]) == MOST_CLUSTERS
    assert len(orjson.dumps(status)) < 10_000

    ask("UPDATE spec.objects SET revision = 9, generation = 2, digest = %s", uuid.uuid4().bytes)
    assert [each.get("compliant") for each in (await rolled_up())["status"][:2]] == ["NonCompliant", None]
