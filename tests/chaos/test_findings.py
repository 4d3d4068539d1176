"""What chaos runs have found, each cut down to its cause."""

import yaml

from tests.support import config_map, eventually, never, obj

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


def test_a_held_edit_does_not_pass_the_canary_untried(fleet):
    fleet.hub.install_crds(filter(None, yaml.safe_load_all(fleet.cli("crds").stdout)))
    hub, leaf = fleet.start_hub(CONFIG), fleet.start_leaf("a", {"ring": "canary"})
    made = [fleet.hub.create(config_map(f"n{number}", fleet.namespace, v="1")) for number in range(11)]
    eventually(lambda: len(fleet.leaves["a"].list("ConfigMap", fleet.namespace)), len(made))
    stages = [{"name": "canary", "leafSelector": {"matchLabels": {"ring": "canary"}}}]
    spec = {"rollout": {"stages": stages}}
    fleet.hub.apply(obj("hubsync.io/v1alpha1", "NamespacePlacement", fleet.namespace, spec=spec))
    phase = "SELECT phase FROM fleet.rollouts"
    eventually(lambda: fleet.value(phase), "complete")
    leaf.stop()

    fleet.hub.patch(made[0], {"data": {"v": "2"}})
    eventually(lambda: fleet.value(phase), "progressing")
    hub.stop()
    for each in made:
        fleet.hub.delete(each)
    hub.start()
    eventually(lambda: fleet.sql("SELECT id FROM fleet.holds"), [("missing/ConfigMap",)])

    leaf.start()
    caught_up = """SELECT s.complete AND s.revision = f.revision AND NOT EXISTS (SELECT FROM hubsync.exceptions)
                   FROM hubsync.leaf_states s, hubsync.feed f"""
    eventually(lambda: fleet.value(caught_up))
    never(lambda: fleet.value("SELECT health = 'healthy' FROM fleet.rollout_leaves"))
    fleet.cli("holds", "confirm", "--all", "--yes")
    eventually(lambda: fleet.leaves["a"].list("ConfigMap", fleet.namespace), [])
