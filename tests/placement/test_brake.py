"""Pauses, of a fleet, a leaf and one copy."""

from tests.support import eventually, rule
from tests.support.states import annotate, live, names, problems, settled


def would(fleet):
    return dict(fleet.sql("SELECT name, state || ': ' || left(message, 12) FROM hubsync.exceptions"))


def test_a_paused_leaf_changes_nothing_and_says_what_it_would(fleet):
    leaf, ns = fleet.leaves["a"], fleet.namespace
    fleet.leaf_urls["a"] = fleet.cli("leaf", "add", "a", "--paused").stdout.strip()
    edited, deleted, drifted = (
        fleet.hub.apply(rule(name, ns, clusterReplicas=1)) for name in ("e", "d", "drift")
    )
    before = leaf.writes()
    fleet.start_hub()
    fleet.start_leaf("a")
    eventually(lambda: would(fleet), dict.fromkeys(("e", "d", "drift"), "paused: would create"))
    assert leaf.writes() == before
    fleet.cli("resume", "--leaf", "a")
    eventually(lambda: (names(leaf), would(fleet)), (["d", "drift", "e"], {}))

    fleet.cli("pause", "--reason", "incident")
    settled(fleet, "a")
    leaf.create(rule("theirs", ns))
    leaf.patch(drifted, {"spec": {"clusterReplicas": 9}})
    before = leaf.writes()
    fleet.hub.patch(edited, {"spec": {"clusterReplicas": 2}})
    fleet.hub.delete(deleted)
    fleet.hub.apply(rule("theirs", ns))
    expected = {"e": "would change", "drift": "would change", "d": "would delete"}
    eventually(
        lambda: would(fleet),
        {name: f"paused: {verb}" for name, verb in expected.items()} | {"theirs": "conflict: the leaf has"},
    )
    assert leaf.writes() == before

    fleet.cli("resume")
    eventually(lambda: would(fleet), {"theirs": "conflict: the leaf has"})
    assert [each["spec"].get("clusterReplicas") for each in leaf.list("PlacementRule")] == [1, 2, None]


def test_a_suspended_copy_keeps_a_hand_edit_and_shows_as_a_problem(fleet):
    leaf = fleet.leaves["a"]
    fleet.start_hub()
    fleet.start_leaf("a")
    kept, doomed = (
        fleet.hub.apply(rule(name, fleet.namespace, clusterReplicas=1)) for name in ("kept", "doomed")
    )
    eventually(lambda: names(leaf), ["doomed", "kept"])
    for made in (kept, doomed):
        leaf.patch(
            made, {"metadata": {"annotations": {"hubsync.io/pause": "true"}}, "spec": {"clusterReplicas": 9}}
        )
    eventually(lambda: set(problems(fleet, "suspended")), {"kept", "doomed"})
    fleet.hub.patch(kept, {"spec": {"clusterReplicas": 2}})
    fleet.hub.delete(doomed)
    eventually(lambda: live(fleet), ["kept"])
    settled(fleet, "a")
    assert [each["spec"]["clusterReplicas"] for each in leaf.list("PlacementRule")] == [9, 9]

    for made in (kept, doomed):
        annotate(leaf, made, {"hubsync.io/pause": None})
    eventually(lambda: [each["spec"]["clusterReplicas"] for each in leaf.list("PlacementRule")], [2])
    eventually(lambda: problems(fleet, "suspended"), {})
