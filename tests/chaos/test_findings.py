"""What chaos runs have found, each cut down to its cause."""

from tests.support import config_map, eventually

CONFIG = {"profiles": [], "kinds": [{"apiVersion": "v1", "kind": "ConfigMap", "finalizer": False}]}


def test_a_deleted_copy_goes_though_a_successor_placed_elsewhere_is_held(fleet):
    hub, leaf = fleet.start_hub(CONFIG), fleet.start_leaf("a")
    first = fleet.hub.create(config_map("shared", fleet.namespace))
    eventually(lambda: fleet.leaves["a"].get(first))
    leaf.stop()

    fleet.hub.delete(first)
    names = ["shared", *(f"other-{number}" for number in range(10))]
    for name in names:
        fleet.hub.create(config_map(name, fleet.namespace, annotations={"hubsync.io/leaves": "b"}))
    eventually(lambda: fleet.value("SELECT count(*) FROM spec.objects WHERE leaves = '{b}'"), len(names))
    hub.stop()
    for name in names:
        fleet.hub.delete("ConfigMap", name, fleet.namespace)
    hub.start()
    eventually(lambda: fleet.sql("SELECT id FROM fleet.holds"), [("missing/ConfigMap",)])

    leaf.start()
    eventually(lambda: fleet.leaves["a"].get(first) is None)
    assert fleet.sql("SELECT objects FROM fleet.holds") == [(len(names),)]
