"""A deletion is never lost, and happens once."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.faults.scene import GONE
from tests.support import eventually, rule
from tests.support.states import annotate

KEEP = {"hubsync.io/keep": "true"}


def test_a_leaf_that_was_long_away_keeps_its_objects_and_learns_of_every_deletion(fleet, scene, new_cluster):
    """Failure cases 2, 7 and 10."""
    fleet.hub = new_cluster(controllers=True)
    for name in (scene.space, "doomed"):
        fleet.hub.create_namespace(name)
    inside = fleet.hub.apply(rule("inside", "doomed", clusterReplicas=1))
    scene.put({"same": 1, "edited": 1, "unseen": 1})
    hub, leaf = scene.start_hub(historyRetention="1s", disconnectedAfter="2s"), scene.start_leaf()
    scene.reach({"same": 1, "edited": 1, "unseen": 1, "inside": 1})
    scene.protected()
    eventually(lambda: fleet.hub.get(inside)["metadata"].get("finalizers"))

    leaf.kill()
    fleet.hub.delete("Namespace", "doomed")
    hub.kill()
    scene.delete("unseen")
    scene.put({"edited": 2, "added": 1})
    assert "unseen" in scene.on_hub()
    hub.start()
    eventually(lambda: fleet.hub.get("Namespace", "doomed"), None)
    eventually(lambda: fleet.value("SELECT state FROM hubsync.presence"), "disconnected")
    pending = "SELECT name FROM fleet.deliveries WHERE leaf = 'a' AND state = 'deleting' ORDER BY 1"
    assert fleet.sql(pending) == [("inside",), ("unseen",)]

    def pruned():
        fleet.sql("SELECT hubsync.hub_prune(100)")
        return fleet.sql(
            "SELECT payload FROM spec.objects WHERE deleted UNION ALL SELECT payload FROM history.objects"
        )

    eventually(pruned, [(None,), (None,)])
    leaf.start()
    scene.reach({"same": 1, "edited": 2, "added": 1})
    assert fleet.sql(pending) == []
    assert "deletionTimestamp" not in fleet.leaves["a"].get("Namespace", "doomed")["metadata"]
    scene.saw({"same": [1], "edited": [1, 2], "added": [1], "unseen": [1, GONE], "inside": [1, GONE]})


def test_a_kept_copy_stays_and_an_old_tombstone_does_not_fire_again(fleet, scene):
    """Failure cases 5 and 6."""
    cluster, made = fleet.leaves["a"], dict.fromkeys(("kept", "kept-unseen", "remade", "pasted"), 1)
    scene.put(made)
    hub, leaf = scene.start_hub(), scene.start_leaf()
    scene.reach(made)
    scene.protected()
    saved = scene.copy("pasted")["metadata"]

    annotate(fleet.hub, scene.rule("kept"), KEEP)
    scene.delete("kept", "remade", "pasted")
    scene.reach({"kept": 1, "kept-unseen": 1})
    hub.kill()
    annotate(fleet.hub, scene.rule("kept-unseen"), KEEP)
    scene.delete("kept-unseen")
    hub.start()

    cluster.apply(scene.rule("remade", 7))
    # As from the output of kubectl get, with our markers.
    cluster.apply(scene.rule("pasted", 7, labels=saved["labels"], annotations=saved["annotations"]))
    for name in ("kept", "kept-unseen"):
        eventually(lambda name=name: "labels" not in scene.copy(name)["metadata"])
        assert scene.copy(name)["metadata"].get("annotations", KEEP) == KEEP
    scene.restart(leaf)
    scene.saw({"kept": [1], "kept-unseen": [1], "remade": [1, GONE, 7], "pasted": [1, GONE, 7]})


def test_a_copy_that_a_killed_leaf_never_reported_is_still_deleted(fleet, scene, proxy):
    """Failure case 8."""
    wire = proxy(fleet.leaves["a"].port)
    scene.put({"first": 1})
    scene.start_hub()
    leaf = scene.start_leaf(KUBECONFIG=fleet.leaves["a"].kubeconfig_for(port=wire.port))
    scene.reach({"first": 1})

    wire.stall()
    scene.put({"unreported": 1})
    eventually(scene.exceptions, {"unreported": "pending"})
    leaf.freeze()
    wire.heal()
    eventually(lambda: scene.copy("unreported"))
    leaf.kill()
    scene.delete("unreported")
    eventually(scene.rows, {"first": 1})
    leaf.start()
    scene.reach({"first": 1})
    eventually(scene.exceptions, {})


def test_pruning_spares_a_tombstone_that_comes_back_to_life_meanwhile(fleet, scene):
    scene.put({"web": 1})
    hub = scene.start_hub(historyRetention="1s")
    eventually(scene.rows, {"web": 1})
    hub.stop()
    fleet.sql("UPDATE spec.objects SET deleted = true, updated_at = now() - interval '1 day'")

    with ThreadPoolExecutor() as pool, psycopg.connect(fleet.database_url) as reviving:
        reviving.execute("UPDATE spec.objects SET deleted = false")
        pruning = pool.submit(fleet.sql, "SELECT hubsync.hub_prune(100)")
        eventually(lambda: fleet.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    pruning.result()
    assert scene.rows() == {"web": 1}
