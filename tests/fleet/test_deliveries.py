import asyncio

import pytest

from hubsync.store import arrivals
from hubsync.store.connection import connect

CANARY = {"stages": [{"name": "canary", "selector": 'exists($."env" ? (@ == "dev"))'}]}


def lacking(scene):
    """The leaves that `wait` for everything would wait for. They must be those with a delivery not applied."""

    async def ask():
        async with connect(scene.url) as db:
            return await arrivals.of_everything(
                await db.fetchval("select revision from fleet.hub"), None
            ).fetch(db)

    found = {row["leaf"] for row in asyncio.run(ask()) if row["state"]}
    assert found == {
        leaf for (leaf,) in scene.sql("SELECT leaf FROM fleet.deliveries WHERE state <> 'applied'")
    }
    return found


def test_an_object_is_pending_until_the_cursor_passes_it(scene):
    scene.put("web")
    scene.ack("a")
    assert scene.states("web") == {"a": "applied", "b": "pending"}
    assert scene.sql("SELECT name, state, lag FROM fleet.leaves ORDER BY 1") == [
        ("a", "connected", 0),
        ("b", "connected", 1),
    ]
    assert lacking(scene) == {"b"}


@pytest.mark.parametrize(
    "change",
    [
        "last_seen = now() - interval '61 seconds'",
        "complete = false",
        "waiting = true",
        "epoch = gen_random_uuid()",
        "revision = revision + 1",
    ],
)
def test_a_leaf_whose_word_does_not_count_is_unknown(scene, change):
    scene.put("web")
    scene.ack("a", "b")
    scene.sql(f"UPDATE hubsync.leaf_states SET {change} WHERE leaf = 'a'")
    assert scene.states("web") == {"a": "unknown", "b": "applied"}
    assert lacking(scene) == {"a"}


def test_each_exception_has_its_state_and_message(scene):
    expected = {
        "failed": "failed",
        "conflict": "conflict",
        "pending": "pending",
        "paused": "paused",
        "suspended": "paused",
        "not_ready": "applied",
        "broken": "applied",
        "deleting": "deleting",
    }
    for state in expected:
        scene.put(state)
        scene.exception("a", state, state, "because")
    scene.ack("a", "b")
    assert (
        dict(scene.sql("SELECT name, state FROM fleet.deliveries WHERE message LIKE '%because'")) == expected
    )
    assert sorted(scene.sql("SELECT name FROM fleet.deliveries WHERE NOT healthy")) == [
        ("broken",),
        ("not_ready",),
    ]
    assert scene.causes() == ["broken", "conflict", "failed", "suspended"]
    assert dict(scene.sql("SELECT name, problems FROM fleet.leaves")) == {"a": 4, "b": 0}
    assert lacking(scene) == {"a"}


def test_an_unreadable_kind_is_unknown_on_that_leaf(scene):
    scene.put("web")
    scene.ack("a", "b")
    scene.exception("a", "", "unknown", "forbidden")
    assert scene.states("web") == {"a": "unknown", "b": "applied"}
    assert scene.message("web", "a") == "forbidden"
    assert lacking(scene) == {"a"}


def test_a_delete_waits_for_the_offline_leaves_that_could_have_a_copy(scene):
    scene.leaf("new", "env=prod")
    scene.place("env=prod")
    scene.put("web")
    scene.ack("a", "b")
    scene.silence()
    scene.delete("web")
    assert scene.states("web") == {"a": "deleting"}
    assert lacking(scene) == {"a"}
    scene.sql("DELETE FROM history.objects")
    assert scene.states("web") == {"a": "deleting"}
    scene.ack("a")
    assert scene.states("web") == {}
    scene.place("env")
    assert scene.states("web") == {}


def test_what_came_and_went_while_a_leaf_was_away_is_not_owed(scene):
    scene.sql("UPDATE hubsync.leaf_states SET last_seen = now() - interval '1 hour'")
    scene.put("web")
    scene.delete("web")
    assert scene.states("web") == {}


@pytest.mark.parametrize("how", ["placement", "annotation", "label", "recreation"])
def test_a_withdrawal_shows_until_it_is_acknowledged(scene, how):
    scene.put("web", annotations={"hubsync.io/leaf-selector": "env"})
    scene.put("elsewhere", annotations={"hubsync.io/leaf-selector": "env=prod"})
    scene.ack("a", "b")
    if how == "placement":
        scene.place("env=prod")
    elif how == "label":
        scene.owner("leaf", "label", "b", "env-", "--yes")
    else:
        if how == "recreation":
            scene.delete("web")
        scene.put("web", annotations={"hubsync.io/leaves": "a"})
    scene.ack("a")
    assert scene.states("web") == {"a": "applied", "b": "deleting"}
    assert scene.states("elsewhere") == {"a": "applied"}
    scene.ack("b")
    assert scene.states("web") == {"a": "applied"}


def test_a_held_row_says_so(scene):
    scene.put("web")
    scene.delete("web", hold="missing")
    assert scene.states("web") == {"a": "paused", "b": "paused"}
    assert "held" in scene.message("web", "a")


def test_edits_creations_and_deletions_above_a_ceiling_are_pending(scene):
    for name in ("edited", "deleted", "same"):
        scene.put(name)
    scene.place(rollout=CANARY)
    scene.put("edited", key="2")
    scene.put("created")
    scene.delete("deleted")
    scene.sql(
        "UPDATE hubsync.stages SET (ceiling, feed_revision) = (SELECT r, r FROM hubsync.feed_advance() r) "
        "WHERE name = 'canary'"
    )
    assert scene.states("deleted") == {"a": "pending", "b": "deleting"}
    scene.ack("a", "b")
    assert scene.states("same") == {"a": "applied", "b": "applied"}
    assert scene.states("edited") == scene.states("created") == {"a": "pending", "b": "applied"}
    assert scene.states("deleted") == {"a": "pending"}
    assert "stage (rest)" in scene.message("created", "a")
    assert lacking(scene) == {"a"}
