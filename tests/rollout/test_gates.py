"""When a stage opens, and when it must not."""

import pytest

from tests.rollout.bench import NS, stage


def edited(bench, canary=None, prod=None, **rollout):
    """The rule r is at 1 everywhere, and 2 has just been given to the canaries."""
    bench.put("r", 1)
    bench.direct(stage("canary", **canary or {}), stage("prod", **prod or {}), **rollout)
    bench.ack()
    bench.put("r", 2)
    assert bench.sees() == [1, 1, 1]
    bench.step()
    assert bench.sees() == [2, 1, 1]


def test_each_stage_opens_when_all_of_the_one_before_has_applied_and_deletions_travel_too(bench):
    bench.put("old", 1)
    bench.ack()
    bench.direct(stage("canary"), stage("prod"))
    bench.put("r", 2)
    bench.delete("old")
    bench.run("c1")
    assert (bench.sees(), bench.sees("old")) == ([2, "withdrawn", "withdrawn"], ["deleted", 1, 1])
    bench.run("c2")
    assert (bench.sees(), bench.states) == ([2, 2, "withdrawn"], ["done", "progressing", "waiting"])
    assert bench.run("p1", "p2") == "progressing"
    assert bench.run() == "complete"
    assert (bench.sees(), bench.sees("old")) == ([2, 2, 2], ["deleted"] * 3)


def test_no_doubtful_leaf_counts_as_healthy(bench):
    edited(bench)
    doubts = [
        "UPDATE hubsync.leaf_states SET last_seen = now() - interval '2 minutes' WHERE leaf = 'c2'",
        "UPDATE hubsync.leaf_states SET complete = false WHERE leaf = 'c2'",
        "UPDATE hubsync.leaf_states SET waiting = true WHERE leaf = 'c2'",
        "UPDATE hubsync.leaf_states SET epoch = gen_random_uuid() WHERE leaf = 'c2'",
        "UPDATE hubsync.leaf_states SET recorded_labels = '{}' WHERE leaf = 'c2'",
        "INSERT INTO hubsync.pauses (leaf, paused_by) VALUES ('c2', 'ann')",
        "INSERT INTO hubsync.exceptions VALUES ('c2', 'PlacementRule', '', '', NULL, 'unknown', '')",
        *(
            f"INSERT INTO hubsync.exceptions VALUES ('c2', 'PlacementRule', '{NS}', 'r', NULL, '{state}', '')"
            for state in ("pending", "not_ready", "failed", "conflict", "deleting", "suspended")
        ),
    ]
    bench.ack()
    for doubt in doubts:
        with bench.db.transaction(force_rollback=True):
            bench.sql(doubt)
            assert (bench.step(), bench.sees()) == ("progressing", [2, 1, 1]), doubt
            assert bench.value("SELECT healthy FROM fleet.rollouts WHERE position = 1") == 1, doubt
    bench.trouble("c1", "broken", namespace="elsewhere")
    bench.trouble("c2", "unknown", name="", kind="Channel", namespace="")
    assert bench.run() == "complete"


def test_a_soak_starts_over_after_any_unhealthy_moment_or_unwatched_time(bench):
    edited(bench, {"soak": "10m"})
    bench.run()
    assert bench.states[0] == "soaking"
    bench.later("9 minutes")
    bench.trouble("c1", "not_ready")
    bench.step()
    bench.trouble("c1", None)
    bench.step()
    bench.later("9 minutes")
    bench.sql("SELECT hubsync.hub_rollouts_resume()")
    bench.step()
    bench.later("9 minutes")
    bench.run()
    assert bench.sees() == [2, 1, 1]
    bench.later("61 seconds")
    bench.sql("UPDATE hubsync.leaf_states SET last_seen = now() - interval '30 seconds' WHERE leaf = 'c2'")
    bench.step()
    assert bench.sees() == [2, 1, 1], "c2 was last heard before the soak's end"
    assert bench.run() == "complete"


def test_a_failure_halts_and_the_next_edit_starts_at_the_first_stage(bench):
    edited(bench)
    bench.trouble("p1", "failed")
    assert bench.run() == "progressing", "a refusal is retried first"
    bench.later("6 seconds")
    assert (bench.step(), bench.states) == ("halted", ["done", "halted", "waiting"])
    [(cause, message)] = bench.sql("SELECT cause, message FROM fleet.problems WHERE source = 'rollout'")
    assert cause == "halted"
    assert "stage prod: 1 of 2 leaves failed; p1: PlacementRule/r: it says no" in message
    bench.trouble("p1", None)
    assert (bench.run(), bench.sees()) == ("halted", [2, 2, 1])
    bench.put("r", 3)
    bench.step()
    assert bench.sees() == [3, 2, 1]
    assert (bench.run(), bench.sees()) == ("complete", [3, 3, 3])


def test_a_stage_that_has_passed_can_still_fail_and_roll_back_all_that_were_reached(bench):
    edited(bench, onFailure="Rollback")
    bench.run("c1", "c2")
    assert bench.sees() == [2, 2, 1]
    bench.trouble("c1", "broken")
    assert (bench.step(), bench.sees()) == ("rolled_back", [1, 1, 1])
    bench.trouble("c1", None)
    assert bench.run() == "rolled_back"
    bench.do("restart")
    assert (bench.run(), bench.sees()) == ("complete", [2, 2, 2])


def test_the_deadline_counts_only_time_that_is_unhealthy_and_not_paused(bench):
    edited(bench, {"soak": "1d"}, onFailure="Rollback", deadline="10m")
    bench.sql("INSERT INTO hubsync.pauses (leaf, paused_by) VALUES ('c2', 'ann')")
    bench.run()
    bench.later("1 hour")
    assert bench.step() == "progressing"
    bench.sql("UPDATE hubsync.pauses SET resumed_at = now()")
    bench.trouble("c2", "not_ready")
    bench.later("6 minutes")
    assert bench.step() == "progressing"
    bench.trouble("c2", None)
    bench.step()
    bench.later("1 hour")
    bench.silence("c2")
    assert bench.step() == "progressing"
    bench.later("3 minutes")
    assert bench.step() == "progressing"
    bench.later("2 minutes")
    assert (bench.step(), bench.sees()) == ("rolled_back", [1, 1, 1])
    assert "c2: the leaf is disconnected" in bench.value("SELECT message FROM fleet.rollouts")


@pytest.mark.parametrize(
    ("allowed", "broken", "phase"),
    [(1, ["c1"], "complete"), (1, ["c1", "c2"], "halted"), (9, ["c1", "c2"], "halted")],
)
def test_max_failures_excuses_that_many_leaves_but_never_all(bench, allowed, broken, phase):
    edited(bench, {"maxFailures": allowed})
    for leaf in broken:
        bench.trouble(leaf, "broken")
    assert bench.run() == phase


def test_an_absent_leaf_of_the_implicit_stage_does_not_hold_up_the_next_rollout(bench):
    edited(bench)
    bench.silence("r1")
    assert bench.run("c1", "c2", "p1", "p2") == "complete"
    assert bench.sql("SELECT leaves, healthy FROM fleet.rollouts WHERE stage = '(rest)'") == [(1, 0)]


def test_steady_edits_gather_and_do_not_starve_the_last_stage(bench):
    edited(bench)
    for value, expected in {3: [2, 2, 1], 4: [2, 2, 2], 5: [5, 2, 2]}.items():
        bench.put("r", value)
        bench.ack()
        bench.step()
        assert bench.sees() == expected


def test_without_a_deadline_a_newer_edit_replaces_a_rollout_that_has_stalled(bench):
    edited(bench)
    bench.trouble("c1", "not_ready")
    bench.put("r", 3)
    bench.run()
    assert bench.sees() == [2, 1, 1]
    bench.later("6 minutes")
    bench.step()
    assert bench.sees() == [3, 1, 1]


def test_a_held_edit_waits_until_the_canary_can_try_it(bench):
    edited(bench, deadline="1m")
    bench.sql("UPDATE spec.objects SET hold = 'missing'")
    bench.later("1 hour")
    assert (bench.run(), bench.states) == ("progressing", ["progressing", "waiting", "waiting"])
    assert "PlacementRule/r is held" in bench.value(
        "SELECT stage_message FROM fleet.rollouts WHERE position = 1"
    )
    bench.put("r", 2)
    assert (bench.step(), bench.sees()) == ("progressing", [2, 1, 1]), (
        "the canary has not heard of the lift yet"
    )
    assert bench.run() == "complete"


def test_nothing_moves_while_the_fleet_is_paused(bench):
    bench.put("r", 1)
    bench.direct(stage("canary"))
    bench.sql("INSERT INTO hubsync.pauses (paused_by) VALUES ('ann')")
    bench.put("r", 2)
    assert (bench.run(), bench.sees()) == ("complete", [1, 1, 1])


def test_an_empty_stage_is_passed_at_once_but_its_approval_is_still_asked_for(bench):
    bench.put("r", 1)
    bench.direct(stage("nobody", soak="1h", approval=True), stage("canary"))
    bench.put("r", 2)
    assert (bench.run(), bench.sees()) == ("awaiting_approval", [1, 1, 1])
    assert (
        bench.value("SELECT stage_message FROM fleet.rollouts WHERE position = 1")
        == "no leaf is in this stage"
    )
    bench.do("approve")
    assert bench.run() == "complete"
