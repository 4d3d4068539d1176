"""Approvals, undo, freezes and edits of the directive: no ceiling goes where it would cost a leaf its objects."""

import psycopg
import pytest

from tests.rollout.bench import NS, stage


def refused(call, cause):
    with pytest.raises(psycopg.Error, match=cause) as raised:
        call()
    assert raised.value.sqlstate == "HS002"


def rolled(bench, *values, **rollout):
    """The rule r has had each value everywhere, in turn. Returns the good revisions."""
    bench.put("r", values[0])
    bench.direct(stage("canary"), stage("prod"), **rollout)
    bench.ack()
    revisions = [bench.value("SELECT good_revision FROM fleet.rollouts")]
    for value in values[1:]:
        revisions.append(bench.put("r", value))
        assert bench.run() == "complete"
    return revisions


def test_an_approval_is_for_one_stage_and_one_revision(bench):
    bench.put("r", 1)
    bench.direct(stage("canary"), stage("prod", approval=True), stage("other", approval=True))
    refused(lambda: bench.do("approve"), "nothing in team waits")
    second = bench.put("r", 2)
    assert bench.run() == "awaiting_approval"
    assert bench.value("SELECT cause FROM fleet.problems WHERE source = 'rollout'") == "awaiting-approval"
    third = bench.put("r", 3)
    refused(lambda: bench.do("approve", third), f"would approve revision {second}")
    assert bench.do("approve") == bench.do("approve", second) == second
    assert (bench.run(), bench.sees()) == ("awaiting_approval", [2, 2, 1])
    bench.do("approve")
    assert (bench.run(), bench.sees()) == ("awaiting_approval", [3, 2, 2])
    assert bench.sql("SELECT DISTINCT who, action, subject FROM history.actions") == [
        ("ann", "approve", "rollout/team")
    ]


def test_undo_steps_back_through_good_revisions_and_no_further_than_the_rollout(bench):
    before = bench.put("r", 0)
    first, second, third = rolled(bench, 1, 2, 3)
    unproven = bench.put("r", 4)
    bench.step()
    refused(lambda: bench.do("undo", unproven), "has not been through its stages")
    refused(lambda: bench.do("undo", before), f"can return to is {first}")
    bench.put("r", 5)
    assert [bench.do("undo") for _ in range(3)] == [third, second, first]
    refused(lambda: bench.do("undo"), "no earlier revision")
    assert (bench.run(), bench.sees()) == ("undone", [1, 1, 1]), "an edit from before the undo starts nothing"
    bench.put("r", 6)
    assert bench.run() == "complete"
    assert bench.do("undo") == first
    bench.do("undo", third)
    assert bench.sees() == [3, 3, 3]


def test_pruning_keeps_what_a_stage_or_an_undo_needs_and_an_undo_past_it_is_refused(bench):
    first, second, _ = rolled(bench, 1, 2, 3)
    bench.put("r", 4)
    bench.step()
    bench.delete("r")
    bench.sql("UPDATE hubsync.settings SET history_retention = '0'")
    bench.sql("SELECT hubsync.hub_prune(100)")
    assert bench.sql("SELECT payload -> 'spec' FROM history.objects ORDER BY 1") == [(2,), (3,), (4,)]
    assert bench.sees() == [4, 3, 3]
    refused(lambda: bench.do("undo", first), "pruned")
    bench.do("undo", second)
    assert bench.sees() == [2, 2, 2]


def test_a_rollout_that_is_stored_before_its_objects_starts_where_the_hub_has_synced(bench):
    bench.sql("UPDATE hubsync.lease SET synced_at = NULL")
    bench.direct(stage("canary"), onFailure="Rollback")
    early = bench.put("r", 1)
    assert (bench.run(), bench.sees()) == ("starting", [1, 1, 1])
    refused(lambda: bench.do("promote"), "starts once")
    bench.put("s", 1)
    bench.sql("UPDATE hubsync.lease SET synced_at = now()")
    assert bench.run() == "complete"
    refused(lambda: bench.do("undo", early), "can return to is")
    bench.put("r", 2)
    bench.trouble("c1", "broken")
    assert (bench.run(), bench.sees(), bench.sees("s")) == ("rolled_back", [1, 1, 1], [1, 1, 1])


def test_frozen_stages_thaw_one_by_one_at_the_approved_revision_and_never_go_back(bench):
    first, _ = rolled(bench, 1, 2, onFailure="Rollback")
    bench.put("r", 3)
    bench.resync("c1", "c2", "p1", "p2", "r1")
    assert (bench.run(), bench.sees()) == ("frozen", ["held"] * 3)
    assert bench.value("SELECT sum(healthy) FROM fleet.rollouts") == 0
    assert bench.value("SELECT cause FROM fleet.problems WHERE source = 'rollout'") == "frozen"
    for verb in ("undo", "restart"):
        refused(lambda verb=verb: bench.do(verb), "is frozen")
    bench.do("approve")
    assert (bench.step(), bench.sees()) == ("progressing", [3, "held", "held"])
    bench.trouble("c1", "broken")
    assert (bench.run(), bench.sees()) == ("frozen", [3, "held", "held"])
    bench.trouble("c1", None)
    bench.put("r", 4)
    assert (bench.run(), bench.sees()) == ("frozen", [3, "held", "held"])
    bench.do("approve")
    assert (bench.run(), bench.sees()) == ("complete", [4, 4, 4])
    refused(lambda: bench.do("undo"), "no earlier revision")
    refused(lambda: bench.do("undo", first), "last freeze")


def test_a_leaf_that_resyncs_after_the_approval_is_not_thawed_by_it(bench):
    rolled(bench, 1)
    bench.resync("c1")
    bench.do("approve")
    bench.resync("p1")
    assert (bench.run(), bench.sees()) == ("frozen", [1, "held", 1])
    bench.do("promote")
    assert (bench.phase, bench.sees()) == ("complete", [1, 1, 1])


def test_widening_and_overrides_are_staged_but_narrowing_is_not(bench):
    stages = stage("canary"), stage("prod")
    bench.put("r", 1)
    bench.direct(*stages, spec={"leaves": ["c2", "p2", "r1"]})
    override = {"target": {"kind": "PlacementRule"}, "patch": {"spec": 9}}
    bench.direct(*stages, spec={"leaves": ["c1", "c2", "p1", "p2"], "overrides": [override]})
    patched = "SELECT leaf FROM hubsync.verdicts WHERE verdict = 'present' AND patches IS NOT NULL ORDER BY 1"
    assert (bench.sees(), bench.sql(patched)) == (["withdrawn"] * 3, [])
    bench.run("c2")
    assert (bench.sees(), bench.sql(patched)) == ([1, "withdrawn", "withdrawn"], [("c1",), ("c2",)])
    assert (bench.run(), bench.sees()) == ("complete", [1, 1, "withdrawn"])


def test_editing_the_stages_midway_puts_no_later_leaf_ahead_and_a_rename_takes_nothing_back(bench):
    rolled(bench, 1)
    bench.put("r", 2)
    bench.run("c1", "c2")
    bench.direct(stage("canary") | {"name": "first"}, stage("prod") | {"name": "second"})
    assert (bench.step(), bench.sees()) == ("progressing", [2, 2, 1])
    bench.direct(stage("canary"), {"name": "prod", "leafSelector": {}})
    assert (bench.step(), bench.sees()) == ("progressing", [2, 1, 1])
    bench.direct(spec={"leafSelector": {}})
    assert (bench.phase, bench.sees()) == (None, [2, 2, 2])


def test_new_gates_alone_start_no_rollout_but_retry_a_halted_one(bench):
    rolled(bench, 1)
    bench.direct(stage("canary", soak="0s"), stage("prod"), deadline="1h")
    assert bench.step() == "complete"
    bench.put("r", 2)
    bench.trouble("c1", "broken")
    assert bench.run() == "halted"
    bench.direct(stage("canary", maxFailures=1), stage("prod"))
    assert (bench.run(), bench.sees()) == ("complete", [2, 2, 2])


def test_a_viewer_reads_rollouts_and_cannot_move_them(bench, postgres):
    rolled(bench, 1)
    with psycopg.connect(postgres.superuser_url, dbname=bench.db.info.dbname, autocommit=True) as viewer:
        viewer.execute("SET ROLE hubsync_viewer")
        assert viewer.execute("SELECT sum(healthy) FROM fleet.rollouts").fetchone() == (5,)
        assert viewer.execute("SELECT count(*) FROM fleet.rollout_leaves").fetchone() == (5,)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            viewer.execute("SELECT hubsync.rollouts_promote(%s, 'ann')", [NS])
