"""What is within a limit arrives whole. What is past one is one problem, and can still be deleted."""

import json
import uuid
from bisect import bisect

import psycopg
import pytest

from hubsync.leaf.acks import MOST_EXCEPTIONS
from hubsync.model.digests import MAX_DEPTH
from hubsync.sandbox import ApiError
from tests.support import eventually
from tests.support.states import problems

# What a copy's markers and their managedFields may add.
MARKER_BYTES = 2048


def nested(levels):
    value = "bottom"
    for _ in range(levels):
        value = {"in": value}
    return value


def test_the_largest_deepest_and_longest_named_objects_arrive_whole(fleet, scene):
    def refused(size):
        try:
            fleet.hub.apply(scene.rule("largest", padding="x" * size))
        except ApiError:
            return True
        scene.delete("largest")
        return False

    sizes = range(1_540_000, 1_580_000, 64)
    most = sizes[bisect(sizes, False, key=refused) - 1]
    assert sizes[0] < most < sizes[-1]
    whole = [
        scene.rule("large", padding="x" * (most - MARKER_BYTES)),
        scene.rule("deep", tree=nested(MAX_DEPTH - 2)),
        scene.rule("n" * 253),
    ]
    for each in [
        *whole,
        scene.rule("largest", padding="x" * most),
        scene.rule("deeper", tree=nested(MAX_DEPTH)),
    ]:
        fleet.hub.apply(each)
    scene.start_hub()
    scene.start_leaf()
    for each in whole:
        assert eventually(lambda each=each: fleet.leaves["a"].get(each))["spec"] == each["spec"]
    assert f"{MAX_DEPTH} levels" in eventually(lambda: problems(fleet, "refused")["deeper"])
    # It has a row, but the leaf's server has no room for our markers.
    assert "too large" in eventually(lambda: problems(fleet, "failed")["largest"])

    scene.delete(*scene.on_hub())
    scene.reach({})
    eventually(scene.on_hub, {})
    eventually(lambda: fleet.sql("SELECT message FROM fleet.problems"), [])


def test_text_that_jsonb_refuses_spoils_no_batch_and_its_object_can_be_deleted(fleet, scene):
    """Failure case 20."""
    scene.put({"a": 1, "turns-bad": 1, "z": 1})
    scene.put({"born-bad": 1}, text="\0")
    scene.start_hub()
    scene.start_leaf()
    scene.reach({"a": 1, "turns-bad": 1, "z": 1})
    scene.put({"turns-bad": 2}, text="\0")
    scene.put({"z": 2})
    scene.reach({"a": 1, "turns-bad": 1, "z": 2})
    eventually(lambda: problems(fleet, "refused").keys(), {"born-bad", "turns-bad"})

    scene.delete("born-bad", "turns-bad")
    scene.reach({"a": 1, "z": 2})
    eventually(lambda: scene.on_hub().keys(), {"a", "z"})
    eventually(lambda: problems(fleet, "refused"), {})


def test_a_report_of_too_many_exceptions_is_refused_and_the_last_one_stands(fleet):
    holder = uuid.uuid4()

    def report(count):
        raised = [["PlacementRule", "team", f"rule-{n}", None, "failed", "why"] for n in range(count)]
        leaf.execute(
            "SELECT hubsync.leaf_ack(%s, NULL, NULL, true, true, %s, '[]')", [holder, json.dumps(raised)]
        )

    with psycopg.connect(fleet.add_leaf("a"), autocommit=True) as leaf:
        leaf.execute("SELECT hubsync.leaf_join(%s, 'cluster', '1', false)", [holder])
        report(MOST_EXCEPTIONS)
        with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="at most 10000 exceptions"):
            report(MOST_EXCEPTIONS + 1)
    assert fleet.value("SELECT count(*) FROM hubsync.exceptions") == MOST_EXCEPTIONS
