"""Each fault that the doctor knows, and that its fix works. test_install.py has the healthy case."""

import json

from tests.support import obj

RBAC = "rbac.authorization.k8s.io"


def test_the_rules_that_the_doctor_prints_are_all_that_a_bare_account_lacks(fleet, doctor, tmp_path):
    token = fleet.hub.service_account_token("bare", fleet.namespace)
    config = tmp_path / "config.yaml"
    config.write_text("kinds: [{apiVersion: example.com/v1, kind: Widget}]")
    settings = {"KUBECONFIG": fleet.hub.kubeconfig_for(token=token), "HUBSYNC_CONFIG": config}

    found = doctor(**settings)
    assert {result for result, _ in found["rbac"]} == {"FAIL"}
    assert any(
        f"{fleet.namespace}:bare may not get, list, patch, watch policies" in said
        for _, said in found["rbac"]
    )
    assert [(result, said.split(": ")[1]) for result, said in found["crds"]] == [
        ("warn", "Widget.example.com"),
        ("warn", "hubsync crds | kubectl apply -f -"),
    ]

    rules = [json.loads(said.partition("with the rule ")[2]) for _, said in found["rbac"]]
    fleet.hub.apply(obj(f"{RBAC}/v1", "ClusterRole", "mended", rules=rules))
    subjects = [{"kind": "ServiceAccount", "name": "bare", "namespace": fleet.namespace}]
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "mended"}
    fleet.hub.apply(obj(f"{RBAC}/v1", "ClusterRoleBinding", "mended", roleRef=role, subjects=subjects))
    assert [result for result, _ in doctor(**settings)["rbac"]] == ["ok"]


def test_a_server_that_cannot_be_reached_does_not_hide_the_other_ones_faults(fleet, doctor):
    closed = fleet.box.port()
    found = doctor(DATABASE_URL=f"postgres://u:hunter2@127.0.0.1:{closed}/d")
    assert (found["database"][0][0], found["rbac"][0][0]) == ("FAIL", "ok")
    assert "hunter2" not in str(found)

    empty = fleet.postgres.create_database()
    found = doctor(DATABASE_URL=f"{empty}?sslmode=disable", KUBECONFIG=fleet.hub.kubeconfig_for(port=closed))
    fleet.postgres.drop_database(empty)
    assert found["cluster"][0][0] == "FAIL"
    assert found["tls"][0][0] == "warn"
    assert found["schema"] == [
        ("FAIL", 'this database has no hubsync schema: run "hubsync db migrate" as the database\'s owner')
    ]


def test_credentials_of_the_wrong_role_or_cluster_are_named(fleet, doctor):
    url = fleet.add_leaf("a")
    [(result, said)] = doctor("hub", DATABASE_URL=url)["grants"]
    assert result == "FAIL"
    assert 'GRANT hubsync_hub TO "hubsync_leaf_a_' in said
    assert "not a registered leaf" in doctor("leaf")["binding"][0][1]

    fleet.sql("UPDATE hubsync.feed SET hub_id = 'another'")
    fleet.sql("UPDATE hubsync.leaf_states SET cluster_id = 'former'")
    assert "mirrors the cluster another" in doctor()["binding"][0][1]
    assert '"hubsync leaf rebind a"' in doctor(DATABASE_URL=url)["binding"][0][1]

    fleet.sql(
        "UPDATE hubsync.feed SET hub_id = %s", fleet.hub.get("Namespace", "kube-system")["metadata"]["uid"]
    )
    assert "the top hub itself" in doctor(DATABASE_URL=url)["binding"][0][1]
