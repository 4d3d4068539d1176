"""What looks like a mass deletion waits for a person, and stops waiting when its cause goes."""

from hubsync.sandbox import samples
from tests.faults.scene import CRD, GONE, RULE, RULES, numbered
from tests.support import eventually, never, rule
from tests.support.states import finalizers, problems

MISSING, CONFIG = "missing/PlacementRule", "config/PlacementRule"


def test_more_than_ten_inferred_deletions_are_held_and_ten_are_not(fleet, scene):
    few, many = numbered("few", 10), numbered("many", 12)
    back, by_hand, *rest = many
    scene.put(few | many)
    hub, leaf = scene.start_hub(), scene.start_leaf()
    scene.reach(few | many)
    scene.protected()

    hub.stop()
    scene.vanish(*few)
    hub.start()
    scene.reach(many)

    hub.stop()
    scene.vanish(*many)
    hub.start()
    eventually(scene.holds, {MISSING: 12})
    assert f'"hubsync holds confirm {MISSING}" deletes their copies' in problems(fleet, "held")[None]
    scene.reach(many)
    fleet.leaves["a"].delete(scene.rule(by_hand))
    hub.restart()
    scene.restart(leaf)

    scene.put({back: 2})
    scene.reach({back: 2} | dict.fromkeys(rest, 1))
    assert scene.holds() == {MISSING: 11}
    scene.confirm(MISSING)
    scene.reach({back: 2})
    assert scene.holds() == {}
    scene.saw({name: [1, GONE] for name in few | many} | {back: [1, 2]})


def test_removing_a_crd_on_the_hub_finishes_and_deletes_no_copy(fleet, scene):
    def remove():
        fleet.hub.delete(*CRD)
        eventually(lambda: fleet.hub.get(*CRD), None)

    def install():
        fleet.hub.install_crds(samples.crds())

    scene.put({"back": 1, "lost": 1})
    hub, leaf = scene.start_hub(), scene.start_leaf()
    scene.reach({"back": 1, "lost": 1})
    scene.protected()
    remove()
    eventually(scene.holds, {"crd/PlacementRule": 2})
    scene.restart(leaf)

    install()
    scene.put({"back": 2})
    scene.reach({"back": 2, "lost": 1})
    assert scene.holds() == {"crd/PlacementRule": 1}
    scene.confirm("crd/PlacementRule")
    scene.reach({"back": 2})
    scene.protected()

    # Removed and installed again, with no hub service to see it.
    hub.stop()
    fleet.cli("release", "--kind", "PlacementRule")
    remove()
    install()
    hub.start()
    eventually(scene.holds, {"crd/PlacementRule": 1})
    scene.confirm("--all", "--keep")
    eventually(lambda: "labels" not in scene.copy("back")["metadata"])
    scene.saw({"back": [1, 2], "lost": [1, GONE]})


def test_a_narrowed_config_holds_what_it_dropped_and_releases_its_finalizers(fleet, scene):
    def reconfigure(config, watched=""):
        hub.stop()
        hub.configure(config)
        hub.env["WATCH_NAMESPACE"] = watched
        hub.start()

    def protected():
        return {each["metadata"]["name"] for each in made if finalizers(fleet, each)}

    made = [
        fleet.hub.apply(scene.rule("chosen", labels={"fleet": "true"})),
        fleet.hub.apply(scene.rule("plain")),
        fleet.hub.apply(rule("elsewhere", "default", clusterReplicas=1, labels={"fleet": "true"})),
    ]
    everything = {"chosen": 1, "plain": 1, "elsewhere": 1}
    hub, leaf = scene.start_hub(), scene.start_leaf()
    scene.reach(everything)
    eventually(protected, set(everything))

    # Each step also lifts the hold of the one before.
    for config, watched, kept in [
        (RULES | {"kinds": [RULE | {"labelSelector": "fleet=true"}]}, "", {"chosen", "elsewhere"}),
        (RULES, scene.space, {"chosen", "plain"}),
        (RULES | {"kinds": [{"apiVersion": "v1", "kind": "ConfigMap"}]}, "", set()),
        (RULES, "", set(everything)),
        (RULES | {"excludeNamespaces": ["default"]}, "", {"chosen", "plain"}),
    ]:
        reconfigure(config, watched)
        eventually(protected, kept)
        eventually(scene.holds, {CONFIG: 3 - len(kept)} if len(kept) < 3 else {})
        scene.reach(everything)
    scene.restart(leaf)
    scene.confirm(CONFIG)
    scene.reach({"chosen": 1, "plain": 1})

    # A kind that the config no longer has can still be cleared from the leaves.
    reconfigure(RULES | {"kinds": [{"apiVersion": "v1", "kind": "ConfigMap"}]})
    eventually(scene.holds, {CONFIG: 2})
    scene.reach({"chosen": 1, "plain": 1})
    scene.confirm(CONFIG)
    scene.reach({})
    scene.saw({name: [1, GONE] for name in everything})


def test_another_hub_writes_nothing_until_confirmed_and_copies_then_keep_their_uids(fleet, scene, cluster):
    """Failure case 4."""
    scene.put({"web": 1, "dropped": 1})
    right = scene.start_hub()
    scene.start_leaf()
    scene.reach({"web": 1, "dropped": 1})
    scene.protected()
    uid, ours = scene.copy("web")["metadata"]["uid"], finalizers(fleet, scene.rule("web"))

    cluster.create_namespace(scene.space)
    restored = cluster.apply(scene.rule("web", finalizers=ours))
    ending = cluster.apply(scene.rule("ending", finalizers=ours))
    hold = f"hub/{cluster.get('Namespace', 'kube-system')['metadata']['uid']}"
    other = scene.start_hub(env={"KUBECONFIG": cluster.kubeconfig})
    eventually(scene.holds, {hold: 2})
    cluster.delete(ending)
    eventually(lambda: cluster.get(ending), None)
    scene.put({"dropped": 2})
    scene.reach({"web": 1, "dropped": 2})

    other.stop()
    fleet.sql("UPDATE hubsync.claims SET seen_at = seen_at - interval '10 seconds'")
    assert scene.holds() == {}
    right.stop()
    other.start()
    eventually(scene.holds, {hold: 2})
    never(lambda: scene.rows() != {"web": 1, "dropped": 2}, seconds=0.5)

    scene.confirm(hold)
    # Its CRD is another too, so what it lacks is held in turn.
    eventually(scene.holds, {"crd/PlacementRule": 1})
    scene.confirm("--all")
    scene.reach({"web": 1})
    eventually(lambda: restored["metadata"]["uid"] in scene.copy("web")["metadata"]["annotations"].values())
    assert (scene.copy("web")["metadata"]["uid"], scene.holds()) == (uid, {})
    scene.saw({"web": [1], "dropped": [1, 2, GONE]})


def test_delete_after_delays_a_delete_and_an_object_that_returns_cancels_its_own(fleet, scene):
    scene.put({"pruned": 1, "meant": 1})
    scene.start_hub(deleteAfter="1h")
    leaf = scene.start_leaf()
    scene.reach({"pruned": 1, "meant": 1})
    scene.delete("pruned", "meant")
    eventually(scene.on_hub, {})
    eventually(scene.exceptions, {"pruned": "deleting", "meant": "deleting"})
    scene.restart(leaf)
    scene.put({"pruned": 2})
    scene.reach({"pruned": 2, "meant": 1})

    # The hour is up in three seconds, by the database's clock.
    fleet.sql("UPDATE spec.objects SET updated_at = now() - interval '3597 seconds' WHERE deleted")
    scene.restart(leaf)
    scene.reach({"pruned": 2})
    eventually(scene.exceptions, {})
    scene.saw({"pruned": [1, 2], "meant": [1, GONE]})
