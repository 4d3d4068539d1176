"""A database that has gone back in time rolls no leaf back, brings nothing back, and deletes nothing."""

from hubsync.sandbox.postgres import database_of
from hubsync.sandbox.programs import program
from tests.faults.scene import GONE, numbered
from tests.support import eventually, never
from tests.support.fleet import sql
from tests.support.states import settled

BEFORE = {"same": 1, "edited": 1, "deleted": 1}
LOST = {"same": 1, "edited": 2, "added": 1, "brief": 1}
AFTER = {"same": 2, "edited": 2, "added": 1}
STORY = {"same": [1, 2], "edited": [1, 2], "deleted": [1, GONE], "added": [1], "brief": [1, GONE]}


def make_the_changes_that_will_be_lost(scene):
    scene.put(LOST)
    scene.delete("deleted")
    scene.reach(LOST)
    eventually(lambda: scene.on_hub().keys(), LOST.keys())
    scene.protected()


def make_changes_that_no_database_sees(scene):
    scene.put({"same": 2})
    scene.delete("brief")


def waiting(scene, *leaves):
    eventually(lambda: all(scene.state("waiting", leaf) for leaf in leaves))


def test_a_standby_that_lost_commits_is_promoted_behind_a_multi_host_url(fleet, scene, new_postgres, proxy):
    """Failure case 19: Postgres is killed."""
    primary = new_postgres()
    replication = proxy(primary.port)
    url = primary.create_database()
    standby = primary.standby(via_port=replication.port)
    on_standby = url.replace(f":{primary.port}/", f":{standby.port}/")
    fleet.database_url = url.replace(f":{primary.port}/", f":{primary.port},127.0.0.1:{standby.port}/")
    fleet.cli("db", "migrate")
    scene.put(BEFORE)
    hub, _, b = scene.start_hub(), scene.start_leaf("a"), scene.start_leaf("b")
    scene.reach(BEFORE)
    written = fleet.value("SELECT pg_current_wal_insert_lsn()::text")
    eventually(lambda: sql(on_standby, "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", written), [(True,)])

    replication.drop()
    make_the_changes_that_will_be_lost(scene)
    primary.kill()
    make_changes_that_no_database_sees(scene)
    b.kill()
    never(lambda: "brief" not in scene.on_hub())

    # So that the leaves meet the stale database first.
    hub.freeze()
    standby.promote()
    assert scene.rows() == BEFORE
    b.start()
    waiting(scene, "a", "b")
    hub.thaw()
    scene.reach(AFTER)
    eventually(lambda: scene.on_hub().keys(), AFTER.keys())

    standby.kill()
    scene.put({"added": 2})
    standby.start()
    scene.reach(AFTER | {"added": 2})
    assert (scene.rows(), scene.holds()) == (AFTER | {"added": 2}, {})
    scene.saw(STORY | {"added": [1, 2]})


def test_an_older_dump_is_restored_under_a_running_and_a_restarted_leaf(fleet, scene, proxy):
    def restore(dump):
        hub.stop()
        b.kill()
        link.drop()
        fleet.postgres.restore(dump, fleet.database_url)

    def let_the_leaves_in():
        link.heal()
        b.start()
        waiting(scene, "a", "b")

    many = numbered("many", 11)
    scene.put(BEFORE | many)
    hub, (_, link), b = scene.start_hub(), scene.linked_leaf(proxy, "a"), scene.start_leaf("b")
    scene.reach(BEFORE | many)
    dump = fleet.postgres.dump(fleet.database_url)
    scene.delete(*many)
    make_the_changes_that_will_be_lost(scene)
    restore(dump)
    make_changes_that_no_database_sees(scene)
    let_the_leaves_in()
    hub.start()
    scene.reach(AFTER)
    # This database did not see them deleted.
    assert scene.holds() == {"missing/PlacementRule": 12}
    scene.confirm("--all")
    scene.reach(AFTER)

    # Only an edit is lost, which the copy alone records, and other commits take its revision.
    dump = fleet.postgres.dump(fleet.database_url)
    scene.put({"edited": 3})
    scene.reach(AFTER | {"edited": 3})
    restore(dump)
    fleet.cli("pause")
    fleet.cli("resume")
    let_the_leaves_in()
    hub.start()
    scene.put({"added": 2})
    scene.reach(AFTER | {"edited": 3, "added": 2})
    scene.saw(STORY | {name: [1, GONE] for name in many} | {"edited": [1, 2, 3], "added": [1, 2]})


def test_after_a_total_loss_forgotten_labels_and_orphans_are_held(fleet, scene):
    def lose_everything():
        hub.stop()
        leaf.kill()
        fleet.postgres.drop_database(fleet.database_url)
        fleet.postgres.create_database(database_of(fleet.database_url))
        fleet.cli("db", "migrate")
        leaf.env["DATABASE_URL"] = fleet.add_leaf("a")
        leaf.start()
        waiting(scene, "a")

    scene.put({"web": 1, "orphan": 1, "returns": 1, "brief": 1})
    scene.put({"prod": 1}, annotations={"hubsync.io/leaf-selector": "env=prod"})
    had = {"web": 1, "orphan": 1, "returns": 1, "brief": 1, "prod": 1}
    hub, leaf = scene.start_hub(), scene.start_leaf("a", {"env": "prod"})
    scene.reach(had)
    scene.protected()

    lose_everything()
    scene.vanish("orphan", "returns")
    scene.delete("brief")
    scene.put({"web": 2})
    hub.start()
    eventually(lambda: scene.holds().keys(), {"labels/a", "orphans/a"})
    scene.restart(leaf)
    assert (scene.copies(), scene.holds().keys()) == (had, {"labels/a", "orphans/a"})

    fleet.cli("leaf", "label", "a", "env=prod")
    scene.reach({"web": 2, "orphan": 1, "returns": 1, "prod": 1})
    assert scene.holds() == {"orphans/a": 2}
    scene.put({"returns": 2})
    eventually(scene.holds, {"orphans/a": 1})
    scene.confirm("orphans/a")
    scene.reach({"web": 2, "returns": 2, "prod": 1})

    # This time the leaf is meant to have no labels.
    lose_everything()
    hub.start()
    eventually(scene.holds, {"labels/a": 1})
    scene.confirm("labels/a")
    scene.reach({"web": 2, "returns": 2})
    assert scene.holds() == {}
    scene.saw({name: [1, GONE] for name in had} | {"web": [1, 2], "returns": [1, 2]})


def test_all_works_through_pgbouncer_even_when_it_hides_a_restore(fleet, scene, pgbouncer):
    """Failure case 19: no notification ever arrives."""
    direct, fleet.database_url = fleet.database_url, pgbouncer.url(fleet.database_url)
    scene.put(BEFORE)
    hub, leaf = scene.start_hub(), scene.start_leaf()
    assert f":{pgbouncer.port}/" in fleet.leaf_urls["a"]
    scene.reach(BEFORE)
    dump = fleet.postgres.dump(direct)
    make_the_changes_that_will_be_lost(scene)

    # Their connections to PgBouncer stay open.
    hub.freeze()
    leaf.freeze()
    fleet.postgres.restore(dump, direct)
    make_changes_that_no_database_sees(scene)
    leaf.thaw()
    waiting(scene, "a")
    hub.thaw()
    scene.reach(AFTER)
    assert scene.rows() == AFTER
    assert "Nothing is held" in fleet.cli("holds", "list").stderr
    scene.saw(STORY)


def test_a_dump_is_restored_on_a_new_server_that_has_none_of_the_roles(fleet, scene, new_postgres, box):
    scene.put({"web": 1, "refused": 1})
    hub, leaf = scene.start_hub(), scene.start_leaf()
    scene.reach({"web": 1, "refused": 1})
    dump = fleet.postgres.dump(fleet.database_url)
    scene.put({"web": 2, "refused": 2})
    scene.reach({"web": 2, "refused": 2})
    # The hub cannot mirror it again, so its restored row stays older than its copy.
    scene.put({"refused": 3}, text="\0")
    hub.stop()
    leaf.stop()

    fleet.database_url = hub.env["DATABASE_URL"] = new_postgres().create_database()
    flags = ["--single-transaction", "--no-owner", "--no-privileges"]
    box.run([program("pg_restore"), *flags, "--dbname", fleet.database_url, dump])
    fleet.cli("db", "migrate")
    assert not fleet.value(
        "SELECT has_function_privilege('public', 'hubsync.hub_write(jsonb, jsonb)', 'execute')"
    )
    assert "needs-rotate" in fleet.cli("leaf", "list").stdout
    leaf.env["DATABASE_URL"] = fleet.cli("leaf", "rotate", "a").stdout.strip()
    leaf.start()
    waiting(scene, "a")
    hub.start()
    scene.put({"web": 3})
    eventually(lambda: scene.copies()["web"], 3)
    settled(fleet, "a")
    scene.put({"refused": 4})
    scene.reach({"web": 3, "refused": 4})
    scene.saw({"web": [1, 2, 3], "refused": [1, 2, 4]})
