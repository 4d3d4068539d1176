"""The manual, from install to uninstall, with real Helm and only the rights that it hands out."""

import json
from urllib.parse import urlsplit

import yaml

from hubsync.sandbox import samples
from tests.deploy.manual import Terminal, blocks
from tests.deploy.workloads import NAMESPACE, Node
from tests.support import config_map, eventually, obj, rule
from tests.support.fleet import sql


def test_following_the_manual_installs_syncs_upgrades_and_uninstalls(box, new_postgres, borrow_cluster):
    postgres, hub, leaf = new_postgres(tls=True), borrow_cluster(), borrow_cluster()
    url = postgres.create_database()
    plain, password = url.partition("&sslrootcert")[0], "it's a $ecret"
    terminal = Terminal(
        box,
        plain,
        {"hub": hub, "leaf": leaf},
        IMAGE="hubsync:local",
        PGSSLROOTCERT=postgres.certificates.ca,
        HUB_PASSWORD=password,
        HUB_DATABASE_URL=plain.replace(
            f"hubsync:{urlsplit(url).password}", "hubsync_service:it's%20a%20$ecret"
        ),
    )
    hub_node, leaf_node = Node(box, hub), Node(box, leaf)

    for heading in ("The hub", "A leaf", "Give the hub its own database role"):
        terminal.follow("install.md", heading)
    assert [job.name for job in hub_node.finished] == ["hubsync-hub-migrate"] * 2
    assert hub_node.beside[0] == []
    assert hub.get("PodDisruptionBudget", "hubsync-hub", NAMESPACE)
    (terminal.folder / "fleet.yaml").write_text(blocks("install.md", "Choose the kinds", "yaml")[0])
    terminal.follow("install.md", "Choose the kinds")
    terminal.follow("security.md", "Postgres")

    wanted = [*samples.objects(), config_map("settings", "team-a", labels={"fleet": "true"}, colour="red")]
    wanted = [made for made in map(hub.apply, wanted) if made["kind"] != "Namespace"]
    hub.apply(obj("hubsync.io/v1alpha1", "NamespacePlacement", "team-a", spec={"leaves": ["east"]}))
    hubs, [leaf_service] = hub_node.roll(), leaf_node.roll()
    eventually(lambda: all(map(leaf.get, wanted)))
    eventually(lambda: all(hub.get(each)["metadata"].get("finalizers") for each in wanted))
    eventually(lambda: hub.get("NamespacePlacement", "team-a")["status"]["selected"], ["east"])
    assert sql(
        url, "SELECT DISTINCT usename FROM pg_stat_activity WHERE application_name = 'hubsync hub'"
    ) == [("hubsync_service",)]

    # The rights that a first delivery does not use: status both ways, Events, repairs and deletes.
    leaf.patch_status(wanted[0], {"decisions": [{"clusterName": "c1", "clusterNamespace": "c1"}]})
    eventually(lambda: hub.get(wanted[0])["status"]["decisions"][0]["clusterName"], "c1")
    refused = hub.apply(rule("refused", "team-a", text="\0"))
    eventually(lambda: "NotMirrored" in hub.kubectl("describe", "placementrule", "refused", "-n", "team-a"))
    hub.delete(refused)
    hub.delete(gone := wanted.pop(1))
    eventually(lambda: (hub.get(gone), leaf.get(gone)), (None, None))
    eventually(lambda: sql(url, "SELECT * FROM fleet.problems"), [])

    # With no kubelet, Helm cannot fetch a Pod's log.
    said = terminal.run(blocks("install.md", "Check both", "sh")[0].replace(" --logs", "")).stdout
    assert "connected" in said.split()
    for node in (hub_node, leaf_node):
        lines = node.finished[-1].log.splitlines()
        assert {line.split()[0] for line in lines} == {"ok"}
        assert {"tls", "grants", "schema", "binding", "crds", "rbac", "identity"} < {
            line.split()[1] for line in lines
        }
    terminal.follow("troubleshooting.md", "")
    for service in (*hubs, leaf_service):
        assert service.get("/readyz")[0] == 200
        found = service.metrics()
        assert bool(found["leader"]) == bool(found["sync_lag_seconds_count"])
        assert all(json.loads(line)["event"] for line in service.log.splitlines())
        assert not any(text in service.log for text in ("HTTP 403", "ecret", "clusterSelector"))

    terminal.env["IMAGE"] = "hubsync:newer"
    assert "up to date" in terminal.follow("upgrade.md", "Upgrade")
    copies = [leaf.get(each) for each in wanted]
    # The processes outlive their Deployments here, which is the worst that a slow kubelet could do.
    terminal.follow("upgrade.md", "Uninstall")
    assert (hub_node.finished[-1].name, hub_node.beside[-1]) == ("hubsync-hub-release", [])
    hub_node.stop()
    leaf_node.stop()
    assert not any(hub.get(each)["metadata"].get("finalizers") for each in wanted)
    assert [leaf.get(each) for each in wanted] == copies
    assert leaf.get("ConfigMap", "hubsync-leaf", "kube-system")
    assert hub.get("NamespacePlacement", "team-a")
    for cluster in (hub, leaf):
        for kind in ("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "ServiceAccount", "Job"):
            assert cluster.list(kind, labels="app.kubernetes.io/instance=hubsync") == []


def test_plain_manifests_apply_and_hold_no_job_that_would_release_finalizers(box, cluster):
    terminal = Terminal(box, "", {"hub": cluster}, IMAGE="hubsync:local")
    terminal.follow("install.md", "Plain manifests and Argo CD")
    cluster.create_namespace(NAMESPACE)
    for name in ("hub.yaml", "leaf.yaml"):
        for each in filter(None, yaml.safe_load_all((terminal.folder / name).read_text())):
            cluster.apply(each)
    assert [job["metadata"]["name"] for job in cluster.list("Job")] == ["hubsync-hub-migrate"]
    assert len(cluster.list("Deployment", NAMESPACE)) == 2
    assert cluster.list("Pod") == []
