import asyncio

from hubsync.store import fleet, listing
from hubsync.store.connection import connect
from hubsync.store.reading import Page
from tests.support.fleet import sql


def test_a_database_that_no_hub_has_led_says_so(migrated_url):
    assert sql(migrated_url, "SELECT cause FROM fleet.problems") == [("hub-never-seen",)]


def test_whatever_needs_a_person_is_a_problem(scene):
    scene.exception("a", "briefly", "deleting")
    scene.sql("UPDATE hubsync.leaf_states SET complete = false")
    assert scene.causes() == []
    scene.exception("a", "stuck", "deleting", age="1 hour")
    scene.owner("pause", "--leaf", "a")
    scene.sql("UPDATE hubsync.leaf_states SET waiting = true WHERE leaf = 'a'")
    scene.sql("UPDATE hubsync.lease SET synced_at = NULL")
    scene.sql(
        "INSERT INTO hubsync.exceptions "
        "SELECT 'b', 'ConfigMap', 'team', n, NULL, 'pending', '' FROM generate_series(1, 10000) n"
    )
    assert scene.causes() == ["deleting", "hub-syncing", "paused", "truncated", "waiting"]
    assert dict(scene.sql("SELECT name, paused FROM fleet.leaves")) == {"a": True, "b": False}
    scene.silence()
    scene.sql("UPDATE hubsync.lease SET expires_at = now()")
    assert {"hub-down", "disconnected"} <= set(scene.causes())


def test_as_of_gives_the_specs_as_they_stood(scene):
    times = []
    for step in (
        lambda: None,
        lambda: scene.put("web", v="1"),
        lambda: scene.put("web", v="2"),
        lambda: scene.delete("web"),
    ):
        step()
        times.append(scene.sql("SELECT now()")[0][0])
    found = [scene.sql("SELECT payload #>> '{data,v}' FROM fleet.as_of(%s)", at) for at in times]
    assert found == [[], [("1",)], [("2",)], []]


def test_everything_that_people_read_has_a_comment(scene):
    bare = scene.sql(
        """
        SELECT c.oid::regclass::text, a.attname FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.relnamespace::regnamespace::text IN ('fleet', 'status', 'spec', 'history')
            AND c.relkind IN ('r', 'p', 'v', 'm') AND a.attnum > 0 AND NOT a.attisdropped
            AND (col_description(c.oid, a.attnum) IS NULL OR obj_description(c.oid, 'pg_class') IS NULL)
        """
    )
    assert bare == []


def test_the_viewer_can_run_the_shared_queries_and_page_them(scene, login):
    scene.put("web")
    scene.delete("web")
    scene.put("web")
    scene.silence()
    web = fleet.Subject("ConfigMap", "team", "web")
    counts = {
        fleet.leaves(): 2,
        fleet.problems(): 2,
        fleet.why(web): 2,
        fleet.deliveries(subject=web): 2,
        fleet.changes(web): 3,
        listing.objects(leaf="a").named("WE"): 1,
    }

    async def ask():
        async with connect(login("hubsync_viewer")) as db:
            for query, count in counts.items():
                assert await query.count(db) == count
                assert await query.fetch(db, Page(1, 1)) == (await query.fetch(db))[1:2]

    asyncio.run(ask())
