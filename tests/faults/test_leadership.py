"""Of two processes, one acts, and the other can do no harm."""

import psycopg
import pytest

from hubsync.sandbox.process import Process
from hubsync.sandbox.service import HUBSYNC, environment
from tests.faults.scene import GONE
from tests.support import eventually, never
from tests.support.fleet import sql


def test_a_standby_takes_over_from_a_frozen_cut_off_or_killed_leader(fleet, scene, proxy):
    def lease(column):
        return fleet.value(f"SELECT {column} FROM hubsync.lease")

    def stands_by(service, times):
        eventually(lambda: service.log.count("standing by"), times)

    link = proxy(fleet.postgres.port)
    scene.put({"web": 1, "old": 1})
    first = scene.start_hub()
    scene.start_leaf()
    scene.reach({"web": 1, "old": 1})
    scene.protected()
    second = scene.start_hub(env={"DATABASE_URL": link.url(fleet.database_url)})
    stands_by(second, 1)

    # It wakes to a watch that brings version 2 and a deletion, both overtaken by then.
    first.freeze()
    term = lease("term")
    scene.put({"web": 2})
    scene.put({"web": 3})
    scene.delete("old")
    # The partition below waits out a whole lease, so this one is cut short.
    fleet.sql("UPDATE hubsync.lease SET expires_at = now() WHERE term = %s", term)
    scene.reach({"web": 3})
    eventually(lambda: "old" not in scene.on_hub())
    scene.put({"old": 2})
    scene.reach({"web": 3, "old": 2})
    position = fleet.sql("SELECT epoch, revision FROM hubsync.feed")
    first.thaw()
    stands_by(first, 1)
    assert "no longer leading" in first.log
    assert fleet.sql("SELECT epoch, revision FROM hubsync.feed") == position
    with pytest.raises(psycopg.DatabaseError, match="no longer leading"):
        fleet.sql("SELECT hubsync.hub_fence(%s, serial, true) FROM hubsync.lease", term)

    # What it sent during the partition arrives after it.
    link.stall()
    scene.put({"web": 4})
    scene.put({"web": 5})
    scene.reach({"web": 5, "old": 2})
    link.heal()
    stands_by(second, 2)

    holder = lease("holder")
    first.kill()
    expiry = lease("expires_at")
    eventually(lambda: lease("holder") != holder)
    assert lease("now()") < expiry, "the end of its backend frees the lease"
    scene.put({"web": 6})
    scene.reach({"web": 6, "old": 2})
    scene.saw({"web": [1, 3, 5, 6], "old": [1, GONE, 2]})


def test_a_deposed_leafs_late_writes_fail_and_its_successor_removes_a_stale_create(fleet, scene, proxy):
    cluster = fleet.leaves["a"]
    wire = proxy(cluster.port)
    scene.start_hub()
    first, link = scene.linked_leaf(proxy, KUBECONFIG=cluster.kubeconfig_for(port=wire.port))
    eventually(lambda: "acting" in first.log)
    second = scene.start_leaf()
    eventually(lambda: "standing by" in second.log)
    # Several at once, which leaves it open connections for the writes that are to be late.
    bystanders = dict.fromkeys("klmnopqr", 1)
    scene.put({"web": 1, **bystanders})
    scene.reach({"web": 1, **bystanders})
    assert "acting" not in second.log

    wire.stall()
    scene.put({"web": 2, "brief": 1})
    eventually(scene.exceptions, {"web": "pending", "brief": "pending"})
    first.freeze()
    scene.put({"web": 3})
    scene.delete("brief")
    eventually(scene.rows, {"web": 3, **bystanders})
    holder = scene.state("holder")
    link.cut()
    scene.reach({"web": 3, **bystanders})
    with pytest.raises(psycopg.DatabaseError, match="another process now acts"):
        sql(fleet.leaf_urls["a"], "SELECT hubsync.leaf_pull(%s, NULL, NULL, true, '[]')", holder)

    writes = cluster.writes()["placementrules"]
    wire.heal()
    eventually(lambda: cluster.writes()["placementrules"], writes + 3)
    first.thaw()
    eventually(lambda: "standing by" in first.log)
    never(lambda: scene.state("holder") == holder, seconds=0.2)
    scene.saw({"web": [1, 3], "brief": [1, GONE]} | {name: [1] for name in bystanders})


def test_a_command_that_is_cut_off_while_it_holds_the_feed_does_not_stop_the_fleet(fleet, scene, proxy, box):
    link = proxy(fleet.postgres.port)
    scene.put({"web": 1})
    scene.start_hub()
    scene.start_leaf()
    scene.reach({"web": 1})

    env = environment(link.url(fleet.database_url), fleet.hub.kubeconfig)
    with psycopg.connect(fleet.database_url) as blocker:
        blocker.execute("SELECT FROM hubsync.feed FOR UPDATE")
        Process(box, "label", [*HUBSYNC, "leaf", "label", "a", "env=prod"], env=env).start()
        eventually(lambda: fleet.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        link.stall()
    scene.put({"web": 2})
    scene.reach({"web": 2})
    assert fleet.value("SELECT labels FROM hubsync.leaves") == {}
