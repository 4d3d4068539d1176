"""What the charts render, with no cluster."""

import itertools

import pytest
import yaml

from deploy import generate
from hubsync.leaf import record
from hubsync.model import rbac
from hubsync.model.assembly import catalogue
from hubsync.model.config import load_config
from hubsync.sandbox import SandboxError
from tests.deploy.manual import ROOT, blocks

CUSTOM = {
    "profiles": ["ocm", "clusterlink", "decisions"],
    "kinds": [
        *({"apiVersion": "example.com/v1", "kind": name} for name in ("Widget", "Proxy", "Gateway", "Mesh")),
        {"apiVersion": "example.com/v1", "kind": "Octopus", "plural": "octopodes"},
        {"apiVersion": "example.com/v1", "kind": "Order", "child": {"apiVersion": "batch/v1", "kind": "Job"}},
        {
            "apiVersion": "cluster.open-cluster-management.io/v1beta2",
            "kind": "ManagedClusterSetBinding",
            "leafRules": [{"apiGroups": ["a.io", "b.io"], "resources": ["things"], "verbs": ["use"]}],
        },
    ],
    "report": [{"apiVersion": "v1", "kind": "Node"}, {"apiVersion": "example.com/v1", "kind": "Box"}],
}
EVERY_KNOWN_KIND = {
    "profiles": [],
    "kinds": [{"apiVersion": entry["apiVersion"], "kind": entry["kind"]} for entry in catalogue().values()],
}


def granted(objects, component="service"):
    return {
        rbac.Right(each["metadata"].get("namespace", ""), *parts)
        for each in objects
        if each["kind"].endswith("Role")
        and each["metadata"]["labels"]["app.kubernetes.io/component"] == component
        for rule in each["rules"]
        for parts in itertools.product(
            rule["apiGroups"], rule["resources"], rule.get("resourceNames", [""]), rule["verbs"]
        )
    }


def loaded(tmp_path, config):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    return load_config(str(tmp_path / "config.yaml"))


def only(objects, kind):
    [found] = [each for each in objects if each["kind"] == kind]
    return found


def test_the_generated_files_are_current():
    stale = [str(path) for path, text in generate.files().items() if path.read_text() != text]
    assert not stale, "run: python -m deploy.generate"


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"profiles": [], "kinds": None},
        CUSTOM,
        EVERY_KNOWN_KIND,
        blocks("recipes.md", "Secrets", "yaml")[0],
    ],
    ids=["default", "nothing", "custom", "catalogue", "secrets recipe"],
)
def test_the_charts_grant_exactly_the_rights_that_the_doctor_asks_for(render, tmp_path, config):
    config = yaml.safe_load(config) if isinstance(config, str) else config
    ours = loaded(tmp_path, config)
    hub = render("hub", config=config)
    assert granted(hub) == rbac.hub_rights(ours.kinds, (), {})
    assert granted(hub, "release") <= granted(hub)
    leaf = render("leaf", config=config, stateNamespace="state")
    assert granted(leaf) == rbac.leaf_rights(ours.kinds, ours.reports, "state", {})


def test_watched_namespaces_get_roles_in_place_of_cluster_wide_rights(render, tmp_path):
    rights = granted(render("hub", config=EVERY_KNOWN_KIND, watchNamespaces=["a", "b"]))
    assert rights == rbac.hub_rights(loaded(tmp_path, EVERY_KNOWN_KIND).kinds, ("a", "b"), {})
    assert {right.namespace for right in rights if right.resource == "policies"} == {"a", "b"}


def test_the_listed_scopes_are_those_of_a_real_server(cluster):
    served = {(each.api_version.rpartition("/")[0], each.kind): each for each in cluster.discover()}
    known = {
        f"{name}.{group}".rstrip("."): served[group, name] for group, name in catalogue().keys() & served
    }
    assert {key for key, resource in known.items() if not resource.namespaced} == rbac.CLUSTER_SCOPED


def test_a_leaf_may_bind_cluster_sets_but_never_delete_a_namespace_or_crd(render):
    rights = {(right.resource, right.verb) for right in granted(render("leaf", config=EVERY_KNOWN_KIND))}
    assert {("managedclustersets/bind", "create"), ("configmaps", "delete")} < rights
    assert rights.isdisjoint({("namespaces", "delete"), ("customresourcedefinitions", "delete")})
    assert rbac.Right("kube-system", "", "configmaps", record.NAME, "create") in granted(render("leaf"))


def test_a_change_of_config_rolls_the_hubs_pods(render):
    def template(**config):
        return only(render("hub", config=config), "Deployment")["spec"]["template"]

    assert template(deleteAfter="1m") == template(deleteAfter="1m") != template(deleteAfter="2m")


def test_crds_are_kept_and_the_decisions_come_only_with_their_profile(render):
    def crds(**values):
        found = [each for each in render("hub", **values) if each["kind"] == "CustomResourceDefinition"]
        assert all(each["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep" for each in found)
        return sorted(each["spec"]["names"]["kind"] for each in found)

    assert crds() == ["NamespacePlacement"]
    assert crds(config={"profiles": ["decisions"]}) == [
        "NamespacePlacement",
        "PodDecision",
        "ServiceDecision",
    ]
    assert crds(installCRDs=False) == []


def test_monitoring_scrapes_the_services_pods_and_carries_the_alert_rules(render):
    objects = render("leaf", monitoring={"enabled": True, "labels": {"release": "prometheus"}})
    monitor, rules = only(objects, "PodMonitor"), only(objects, "PrometheusRule")
    assert monitor["spec"]["selector"] == only(objects, "Deployment")["spec"]["selector"]
    assert rules["spec"] == yaml.safe_load((ROOT / "deploy/alerts.yaml").read_text())
    assert monitor["metadata"]["labels"]["release"] == rules["metadata"]["labels"]["release"] == "prometheus"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"image": ""}, "set image"),
        ({"replica": 3}, "replica"),
        ({"watchNamespaces": ["team-*"]}, "watchNamespaces"),
        ({"config": {"profile": ["ocm"]}}, "profile"),
        ({"config": {"profiles": ["acm"]}}, "profiles"),
        ({"config": {"kinds": [{"kind": "ConfigMap"}]}}, "apiVersion"),
        ({"config": {"kinds": [{"apiVersion": "v1", "kind": "Secret"}]}}, "kinds/0/kind"),
    ],
)
def test_bad_values_are_refused_by_name(render, values, cause):
    with pytest.raises(SandboxError, match=cause):
        render("hub", **values)
