"""The recipes, and the way over from the original."""

import yaml

from hubsync.sandbox import Service
from tests.deploy.manual import Terminal, blocks
from tests.support import crd, eventually, obj, rule
from tests.support.states import HOH, finalizers, live, names

TRACKING = "argocd.argoproj.io/tracking-id"


def test_a_busy_hub_opts_in_by_label_and_a_paused_leaf_then_adopts_what_argo_cd_left(fleet):
    hub, leaf = fleet.hub, fleet.leaves["east"]
    terminal = Terminal(fleet.box, fleet.database_url, {"hub": hub, "leaf": leaf})
    for cluster in (hub, leaf):
        cluster.create_namespace("team-a")
    argo = {"labels": {"app.kubernetes.io/instance": "shop"}, "annotations": {TRACKING: "shop"}}
    theirs = leaf.apply(rule("shop", "team-a", clusterReplicas=1, **argo), manager="argocd-controller")
    argo["annotations"]["hubsync.io/adopt"] = "true"
    hub.apply(rule("shop", "team-a", clusterReplicas=2, **argo))
    hub.apply(rule("new", "team-a"))
    private = hub.apply(rule("private", fleet.namespace))

    busy = "A first install on a busy hub"
    fleet.start_hub(yaml.safe_load(blocks("recipes.md", busy, "yaml")[0]))
    opt_in, review = blocks("recipes.md", busy, "sh")
    terminal.run(opt_in)
    url = (terminal.folder / "east.url").read_text()
    fleet.services.append(Service(fleet.box, "leaf", url, leaf.kubeconfig).start())
    eventually(lambda: fleet.value("SELECT count(*) FROM hubsync.exceptions WHERE state = 'paused'"), 2)
    assert (names(leaf), leaf.get(theirs)) == (["shop"], theirs)
    assert (live(fleet), finalizers(fleet, private)) == (["new", "shop"], [])

    assert "would adopt" in terminal.run(review).stdout
    eventually(lambda: (names(leaf), leaf.get(theirs)["spec"]), (["new", "shop"], {"clusterReplicas": 2}))
    terminal.follow("recipes.md", "Handing objects over from Argo CD")
    adopted = leaf.get(theirs)["metadata"]
    assert adopted["uid"] == theirs["metadata"]["uid"]
    assert TRACKING not in adopted["annotations"]
    assert "app.kubernetes.io/instance" not in adopted["labels"]


def test_the_originals_variables_and_queries_work_and_its_finalizers_are_released(fleet):
    own, shared = f"{HOH}/placementrule-cleanup", f"{HOH}/resource-cleanup"
    kept = fleet.hub.apply(rule("kept", fleet.namespace, finalizers=[shared]))
    stuck = [
        fleet.hub.apply(rule(f"stuck-{n}", fleet.namespace, finalizers=[f]))
        for n, f in enumerate((own, shared))
    ]
    for each in stuck:
        fleet.hub.delete(each)
    fleet.start_hub(
        env={
            "DATABASE_URL": f"{fleet.database_url}?pool_max_conns=10",
            "WATCH_NAMESPACE": "",
            "POD_NAMESPACE": "ocm",
        }
    )

    eventually(lambda: (names(fleet.hub), finalizers(fleet, kept)), (["kept"], [own]))
    assert fleet.sql(
        "SELECT id::text, payload -> 'metadata' ->> 'name', created_at <= updated_at "
        "FROM spec.placementrules WHERE deleted = false"
    ) == [(kept["metadata"]["uid"], "kept", True)]


def test_a_kind_from_the_values_syncs_in_one_watched_namespace_and_is_dropped_as_the_manual_says(
    fleet, render
):
    hub, leaf = fleet.hub, fleet.leaves["a"]
    config = yaml.safe_load(blocks("recipes.md", "Secrets", "yaml")[0])

    def grant(role, cluster, **values):
        """A kubeconfig of the chart's account."""
        cluster.create_namespace("hubsync")
        for each in render(role, config=config, **values):
            if "Role" in each["kind"] and "annotations" not in each["metadata"]:
                cluster.apply(each)
        return cluster.kubeconfig_for(token=cluster.service_account_token(f"hubsync-{role}", "hubsync"))

    def start_hub():
        kubeconfig = grant("hub", hub, watchNamespaces=[fleet.namespace])
        return fleet.start_hub(config, env={"KUBECONFIG": kubeconfig, "WATCH_NAMESPACE": fleet.namespace})

    for cluster in (hub, leaf):
        cluster.install_crds([crd("external-secrets.io/v1", "ExternalSecret")])
    secret = hub.apply(obj("external-secrets.io/v1", "ExternalSecret", "token", fleet.namespace, spec={}))
    placement = hub.apply(rule("web", fleet.namespace))
    service = start_hub()
    fleet.start_leaf("a", env={"KUBECONFIG": grant("leaf", leaf)})
    eventually(lambda: all(leaf.get(each) and finalizers(fleet, each) for each in (secret, placement)))

    service.stop()
    config["kinds"][0]["finalizer"] = False
    service = start_hub()
    eventually(lambda: finalizers(fleet, secret), [])
    service.stop()
    del config["kinds"][0]
    start_hub()
    eventually(lambda: fleet.sql("SELECT id FROM fleet.holds"), [("config/ExternalSecret",)])
    assert leaf.get(secret)
    fleet.cli("holds", "confirm", "config/ExternalSecret", "--yes")
    eventually(lambda: leaf.get(secret), None)
    eventually(lambda: fleet.sql("SELECT * FROM fleet.problems"), [])
    assert not any("HTTP 403" in each.log for each in fleet.services)
