"""status, get, why and history, as hubsync_reader."""

import json

import pytest
import yaml

from hubsync.model.errors import UsageError
from hubsync.model.naming import KnownKind, find_kind


def names(result):
    return [item["metadata"]["name"] for item in yaml.safe_load(result.out)["items"]]


def test_get_selects_by_namespace_label_field_and_leaf(scene, hubsync):
    scene.put("one", labels={"tier": "web", "a.b/c": "d"}, size="1", text="x,y'")
    scene.put("two", annotations={"hubsync.io/leaves": "b"}, size="2")
    scene.put("far", "other")
    for arguments, expected in {
        "cm -n team": ["one", "two"],
        "CONFIGMAPS -A": ["far", "one", "two"],
        "configmap.core": [],
        "cm -A -l tier=web": ["one"],
        "cm -A -l !tier": ["far", "two"],
        "cm -A --field-selector data.size=2": ["two"],
        "cm -A --field-selector data.size!=2,metadata.namespace==team": ["one"],
        r"cm -A --field-selector data.text=x\,y',metadata.labels.a\.b/c=d": ["one"],
        "cm -n team --leaf a": ["one"],
        "cm two one -n team": ["one", "two"],
    }.items():
        for output in ("json", "yaml"):
            assert names(hubsync("get", *arguments.split(), "-o", output)) == expected, arguments
    assert json.loads(hubsync("get", "cm/two", "-n", "team", "-ojson").out)["data"] == {"size": "2"}
    assert "-A" in hubsync("get", "cm").err


def test_a_long_list_has_one_heading_and_every_row(scene, hubsync):
    scene.sql(
        "INSERT INTO spec.objects (id, kind, namespace, name, directive, revision, feed_revision, payload) "
        "SELECT gen_random_uuid(), 'ConfigMap', 'team', n, 'team', 1, 1, '{}' FROM generate_series(1, 2500) n"
    )
    out = hubsync("get", "cm", "-A").out
    assert (out.count("NAMESPACE"), len(out.splitlines())) == (1, 2501)
    assert len(json.loads(hubsync("get", "cm", "-A", "-ojson").out)["items"]) == 2500


def test_mistakes_are_named(scene, hubsync):
    scene.put("web")
    scene.put("web", "other")
    for arguments, status, said in [
        ("get pods", 2, "configmaps"),
        ("get cm --field-selector size>1", 2, "not a field selector"),
        ("get cm -l a=b=c", 2, "error"),
        ("get cm --leaf z", 1, "no leaf 'z'"),
        ("get cm nope -n team", 1, "nope not found"),
        ("why web", 2, "KIND/NAME"),
        ("why cm/web", 2, "other, team"),
        ("history cm/nope", 1, "not mirrored"),
        ("wait --timeout 5", 2, "give a unit"),
    ]:
        assert said in hubsync(*arguments.split(), status=status).err, arguments


def test_a_name_that_two_groups_share_needs_the_group():
    known = [
        KnownKind("Policy", group, "Policy", "policies") for group in ("kyverno.io", "policy.example.com")
    ]
    assert find_kind(known, "Policies.kyverno") is known[0]
    with pytest.raises(UsageError, match=r"policies\.kyverno\.io or policies\.policy"):
        find_kind(known, "policy")


def test_why_tells_each_leaf_apart(scene, hubsync):
    scene.place("env=prod")
    scene.put("web")
    scene.ack("a", "b")
    scene.exception("a", "web", "failed", "denied \x1b[2J")
    rows = json.loads(hubsync("why", "cm", "web", "-ojson").out)
    assert [(row["leaf"], row["selected"], row["reason"], row["state"]) for row in rows] == [
        ("a", True, "selected by NamespacePlacement team", "failed"),
        ("b", False, "its labels do not match NamespacePlacement team", None),
    ]
    assert r"denied \x1b[2J" in hubsync("why", "cm/web").out


def test_history_shows_each_version_with_its_diff(scene, hubsync):
    scene.put("web", size="1")
    scene.put("web", size="2")
    scene.delete("web")
    scene.put("web", size="3")
    versions = json.loads(hubsync("history", "cm/web", "-ojson").out)
    assert [version["change"] for version in versions] == ["created", "changed", "deleted", "created"]
    out = hubsync("history", "cm/web", "--limit", "3").out
    assert "-  size: '1'\n  +  size: '2'" in out
    assert "+  size: '1'" not in out


def test_commands_work_through_pgbouncer(scene, hubsync, pgbouncer, reader, monkeypatch):
    scene.put("web")
    scene.ack("a", "b")
    scene.exception("b", "web", "failed", "quota exceeded")
    monkeypatch.setenv("DATABASE_URL", pgbouncer.url(reader))
    for _ in range(2):
        out = hubsync("status").out
        assert all(text in out for text in ("2 connected", "1 ConfigMap", "quota exceeded"))
        assert names(hubsync("get", "cm", "-A", "-oyaml")) == ["web"]
        assert "quota exceeded" in hubsync("why", "cm/web").out
        assert "created" in hubsync("history", "cm/web").out


@pytest.mark.parametrize(
    ("line", "expected"), [("get configm", ["configmaps"]), ("why cm/x --leaf ", ["a", "b"])]
)
def test_the_shell_completes_kinds_and_leaves(scene, hubsync, monkeypatch, line, expected):
    monkeypatch.setenv("_HUBSYNC_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"hubsync {line}")
    monkeypatch.setenv("COMP_CWORD", str(len(line.split(" "))))
    assert hubsync().out.split() == expected
