"""Promise 6, with each role's own credentials in plain SQL."""

import json
import uuid

import psycopg
import pytest

from tests.support import config_map, eventually, rule
from tests.support.fleet import sql
from tests.support.states import annotate, live

SCHEMAS = ["spec", "history", "status", "fleet", "hubsync"]
RELATIONS = """
    SELECT relnamespace::regnamespace || '.' || relname FROM pg_class
    WHERE relnamespace::regnamespace::text = ANY (%s) AND relkind IN ('r', 'p', 'v', 'm')
"""


@pytest.fixture
def session(fleet):
    """Leaf a's own connection, which holds its lease. `visible` is placed on it, and `classified` is not."""
    fleet.add_leaf("b")
    url, holder = fleet.add_leaf("a"), uuid.uuid4()
    fleet.hub.apply(rule("visible", fleet.namespace))
    fleet.hub.apply(
        rule("classified", fleet.namespace, annotations={"hubsync.io/leaves": "b"}, secret="hunter2")
    )
    fleet.start_hub()
    eventually(lambda: live(fleet), ["classified", "visible"])
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SELECT hubsync.leaf_join(%s, 'cluster', '0', false)", [holder])
        yield connection, holder


def pull(session, cursor=(None, None), asked=()):
    connection, holder = session
    query = "SELECT hubsync.leaf_pull(%s, %s, %s, %s, %s)"
    return connection.execute(query, [holder, *cursor, cursor[0] is None, json.dumps(asked)]).fetchone()[0]


def test_a_leaf_can_touch_no_table_and_call_only_its_own_functions(fleet, session):
    connection, _ = session
    relations = [name for (name,) in fleet.sql(RELATIONS, SCHEMAS)]
    assert {"spec.placementrules", "history.objects", "hubsync.leaves"} <= set(relations)
    for relation in relations:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute(f"SELECT FROM {relation}")
    role = connection.info.user
    every = "SELECT, INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER"
    assert fleet.sql(f"{RELATIONS} AND has_table_privilege(%s, oid, %s)", SCHEMAS, role, every) == []
    callable_ = fleet.sql(
        "SELECT proname, prosecdef AND NOT coalesce(proconfig::text, '') LIKE '%%search_path%%' FROM pg_proc "
        "WHERE pronamespace::regnamespace::text = ANY (%s) AND has_function_privilege(%s, oid, 'EXECUTE')",
        *(SCHEMAS, role),
    )
    assert callable_
    assert [name for name, unpinned in callable_ if unpinned or not name.startswith("leaf_")] == []
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        connection.execute(
            f'SET ROLE "{fleet.value("SELECT role FROM hubsync.leaves WHERE name = %s", "b")}"'
        )


def test_a_leaf_learns_no_name_or_payload_that_is_not_placed_on_it(fleet, session):
    full = pull(session)
    since_the_start = pull(session, (full["epoch"], fleet.value("SELECT config_revision FROM hubsync.feed")))
    annotate(fleet.hub, rule("classified", fleet.namespace), {"edited": "hunter2"})
    eventually(lambda: fleet.sql("SELECT id FROM history.objects"))
    since_the_edit = pull(session, (full["epoch"], full["revision"]))
    assert since_the_edit["changes"] == [
        [fleet.value("SELECT id::text FROM spec.objects WHERE name = 'classified'")]
    ]

    visible_id = fleet.value("SELECT id::text FROM spec.objects WHERE name = 'visible'")
    asked = [
        ["PlacementRule", fleet.namespace, name, visible_id] for name in ("classified", "absent", "visible")
    ]
    probed = pull(session, asked=asked)
    assert probed["answers"][0] == probed["answers"][1] == {"verdict": "unknown"}
    assert probed["answers"][2]["verdict"] == "present"
    # Nor does its id, which the leaf has just been told, confirm a guess.
    [[hidden_id]] = since_the_edit["changes"]
    guesses = pull(
        session,
        asked=[["PlacementRule", fleet.namespace, name, hidden_id] for name in ("classified", "wrong")],
    )
    assert guesses["answers"][0] == guesses["answers"][1]
    heard = json.dumps([full, since_the_start, since_the_edit, probed, guesses])
    assert "classified" not in heard and "hunter2" not in heard


def test_a_leaf_writes_only_its_own_state_and_its_open_transaction_holds_up_nothing(fleet, session):
    connection, holder = session
    others = uuid.uuid4()
    with psycopg.connect(fleet.leaf_urls["b"], autocommit=True) as other:
        other.execute("SELECT hubsync.leaf_join(%s, 'other', '0', false)", [others])
    ack = "SELECT hubsync.leaf_ack(%s, null, 1, true, true, %s, '[]')"
    raised = json.dumps([["PlacementRule", "ns", "name", None, "failed", "boom"]])
    with pytest.raises(psycopg.DatabaseError, match="another process now acts for leaf a"):
        connection.execute(ack, [others, raised])
    with pytest.raises(psycopg.DatabaseError, match="not a registered leaf"):
        fleet.sql("SELECT hubsync.leaf_pull(%s, null, null, true, '[]')", holder)

    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(n) FROM generate_series(0, 10) n")
        connection.execute("SELECT hubsync.leaf_join(%s, 'cluster', '0', false)", [holder])
        connection.execute(ack, [holder, raised])
        pull(session)
        fleet.hub.apply(rule("meanwhile", fleet.namespace))
        eventually(lambda: "meanwhile" in live(fleet))
        # A restart with a new kind makes a table, behind that same transaction.
        fleet.services[0].configure({"kinds": [{"apiVersion": "v1", "kind": "LimitRange"}]})
        fleet.services[0].restart()
        eventually(lambda: fleet.value("SELECT to_regclass('spec.limitranges') IS NOT NULL"))
    assert fleet.sql("SELECT leaf FROM hubsync.exceptions") == [("a",)]


def login(fleet, group):
    name = f"{group}_{uuid.uuid4().hex[:8]}"
    sql(fleet.postgres.superuser_url, f"CREATE ROLE {name} LOGIN PASSWORD 'secret' IN ROLE {group}")
    database = fleet.value("SELECT current_database()")
    return f"postgresql://{name}:secret@127.0.0.1:{fleet.postgres.port}/{database}"


def test_the_hub_role_mirrors_the_reader_reads_and_the_viewer_sees_no_payload(fleet):
    hub, reader, viewer = (login(fleet, f"hubsync_{role}") for role in ("hub", "reader", "viewer"))
    fleet.add_leaf("a")
    fleet.hub.apply(config_map("settings", fleet.namespace, password="hunter2"))
    fleet.start_hub({"kinds": [{"apiVersion": "v1", "kind": "ConfigMap"}]}, env={"DATABASE_URL": hub})
    eventually(lambda: live(fleet, "objects"), ["settings"])
    assert sql(reader, "SELECT payload #>> '{data,password}' FROM spec.configmaps") == [("hunter2",)]

    for url in (hub, reader, viewer):
        for statement in (
            "UPDATE spec.objects SET deleted = true",
            "SELECT hubsync.feed_advance()",
            "DELETE FROM hubsync.leaves",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                sql(url, statement)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql(reader, "SELECT hubsync.hub_write('[]', '[]')")

    readable = sql(
        viewer,
        "SELECT table_schema || '.' || table_name, string_agg(quote_ident(column_name), ', ') "
        "FROM information_schema.columns WHERE table_schema = ANY (%s) GROUP BY 1",
        SCHEMAS,
    )
    seen = {view: sql(viewer, f"SELECT {columns} FROM {view}") for view, columns in readable}
    assert {view for view in seen if not view.startswith("fleet.")} == {
        "hubsync.alembic_version",
        "hubsync.installed",
    }
    assert "settings" in str(seen["fleet.deliveries"])
    assert "hunter2" not in str(seen)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql(viewer, "SELECT * FROM fleet.as_of(now())")
