"""`hubsync diff`, against a real hub."""

import json

import yaml
from psycopg.types.json import Jsonb

from tests.rollout.bench import stage
from tests.support import config_map, eventually, namespace, obj, rule

CONFIG = {
    "profiles": [],
    "kinds": [
        {"apiVersion": "apps.open-cluster-management.io/v1", "kind": "PlacementRule"},
        {"apiVersion": "v1", "kind": "ConfigMap"},
    ],
    "report": [{"apiVersion": "cluster.open-cluster-management.io/v1", "kind": "ManagedCluster"}],
}


def managed(name, env):
    labels, spec = {"env": env}, {"hubAcceptsClient": True}
    return obj("cluster.open-cluster-management.io/v1", "ManagedCluster", name, labels=labels, spec=spec)


def test_a_preview_names_the_leaves_and_clusters_that_a_change_reaches_and_changes_nothing(staged, tmp_path):
    fleet, ns = staged, staged.namespace
    fleet.start_hub(CONFIG)
    fleet.start_leaf("a", {"ring": "canary", "region": "eu"})
    fleet.sql(
        "INSERT INTO hubsync.leaves (name, role, labels) VALUES ('b', 'b', %s), ('c', 'c', '{}')",
        Jsonb({"ring": "prod"}),
    )
    for name, env in {"d1": "dev", "p1": "prod", "p2": "prod", "p3": "prod"}.items():
        fleet.leaves["a"].apply(managed(name, env))
    file = tmp_path / "in.yaml"
    web = rule("web", ns, clusterSelector={"matchLabels": {"env": "dev"}})
    settings = config_map("settings", ns, colour="red", size="L")
    secret = obj("v1", "Secret", "key", ns, stringData={"password": "hunter2"})
    file.write_text(yaml.safe_dump_all([settings, secret]))
    fleet.hub.kubectl("apply", "-f", str(file))
    fleet.hub.apply(web)
    eventually(lambda: fleet.value("SELECT count(*) FROM fleet.clusters WHERE NOT stale"), 4)
    eventually(lambda: fleet.value("SELECT count(*) FROM spec.objects"), 2)
    eventually(lambda: fleet.value("SELECT synced_at IS NOT NULL FROM hubsync.lease"))
    revision = fleet.value("SELECT revision FROM hubsync.feed")

    def diff(*objects, args=()):
        file.write_text(yaml.safe_dump_all(objects))
        done = fleet.cli("diff", "-f", tmp_path, *args, check=False)
        return done.returncode, (done.stdout + done.stderr).splitlines()

    assert diff(web, settings, secret, fleet.hub.get(namespace(ns))) == (0, [])

    code, lines = diff(
        rule("web", None, clusterSelector={"matchLabels": {"env": "prod"}}, clusterReplicas=2),
        config_map("settings", None, colour="red", annotations={"hubsync.io/leaves": "a,b"}),
        obj("v1", "Secret", "key", stringData={"password": "hunter3"}),
        args=("-n", ns),
    )
    assert code == 1
    assert {
        "+  clusterReplicas: 2",
        "#   changes (3): a, b, c",
        "#   on a, 2 of these 3: p1, p2, p3",
        "#   clusters dropped (1): a/d1",
        "-  size: L",
        "#   changes (2): a, b",
        "#   loses (1): c",
        "+  password: '*** (after)'",
        f"# Secret/{ns}/key: not mirrored, so no leaf is affected",
    } <= set(lines), "\n".join(lines)
    assert not any("hunter" in line or "aHVudGVy" in line for line in lines)

    override = {"target": {"kind": "ConfigMap"}, "patch": {"data": {"colour": "${leaf.labels.region}"}}}
    spec = {"leaves": ["a", "b"], "overrides": [override], "rollout": {"stages": [stage("canary")]}}
    code, lines = diff(
        obj("hubsync.io/v1alpha1", "NamespacePlacement", ns, spec=spec),
        namespace("fresh"),
        config_map("new", "fresh"),
    )
    assert code == 1
    assert {
        "#   no longer selected (1): c",
        "#   stage canary (1): a",
        f"# PlacementRule/{ns}/web:",
        "#   loses (1): c",
        "#   changes in stage canary (1): a",
        f"+++ a/ConfigMap/{ns}/settings",
        "+  colour: eu",
        "#   gains (3): a, b, c",
    } <= set(lines), "\n".join(lines)
    assert any(line.startswith("#   fails on b: an override needs the label 'region'") for line in lines)

    for refused, cause in {
        json.dumps(config_map("x", ns, annotations={"hubsync.io/leaves": " "})): "would be refused",
        json.dumps(config_map("x", "absent")): "not found",
        json.dumps(obj("v1", "Confmap", "x")): "does not serve 'Confmap'",
    }.items():
        code, [line] = diff(json.loads(refused))
        assert code == 2
        assert cause in line
    assert fleet.value("SELECT revision FROM hubsync.feed") == revision
    assert fleet.hub.get(namespace("fresh")) is None
