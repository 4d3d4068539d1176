import pytest

from hubsync.model.filters import Filter

CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap"}
NAMESPACES = ["default", "team-a", "team-b", "sandbox-1", "kube-system", "kube-public"]


def meta(name="x", namespace="team-a", **more):
    return {"metadata": {"name": name, "namespace": namespace, **more}}


@pytest.mark.parametrize(
    ("watch", "everywhere", "here", "expected"),
    [
        ("", {}, {}, "default team-a team-b sandbox-1"),
        (" team-a, kube-system,", {}, {}, "team-a kube-system"),
        ("", {"namespaces": ["*"]}, {}, "default team-a team-b sandbox-1"),
        ("", {}, {"namespaces": ["kube-*", "kube-public"]}, "kube-public"),
        ("", {"namespaces": ["team-*"]}, {"namespaces": ["team-b", "default"]}, "team-b"),
        ("", {"excludeNamespaces": ["sandbox-*"]}, {"excludeNamespaces": ["team-?"]}, "default"),
        ("team-a,team-b", {"excludeNamespaces": ["team-a"]}, {"namespaces": ["team-*"]}, "team-b"),
    ],
)
def test_every_namespace_filter_narrows_also_once_stored(load, watch, everywhere, here, expected):
    made = load(watch=watch, profiles=[], kinds=[CONFIG_MAP | here], **everywhere).kinds[0].filter
    for each in (made, Filter.from_json(made.to_json())):
        assert [name for name in NAMESPACES if each.admits(meta(namespace=name))] == expected.split()
        assert [name for name in NAMESPACES if each.covers(name)] == expected.split()
        assert each.admits({"metadata": {"name": "cluster-scoped"}})


def test_both_label_selectors_must_match(load):
    entry = CONFIG_MAP | {"labelSelector": {"matchLabels": {"b": "2"}}}
    admits = load(profiles=[], labelSelector="a=1", kinds=[entry]).kinds[0].filter.admits
    found = [admits(meta(labels=labels)) for labels in ({"a": "1", "b": "2"}, {"a": "1"}, {"b": "2"}, None)]
    assert found == [True, False, False, False]


def test_a_namespace_is_filtered_by_its_own_name(kind_of):
    admits = kind_of({"apiVersion": "v1", "kind": "Namespace"}, excludeNamespaces=["sandbox-*"]).filter.admits
    assert [name for name in NAMESPACES if admits({"metadata": {"name": name}})] == ["team-a", "team-b"]


def owned(api_version, kind, controller=True):
    return meta(ownerReferences=[{"apiVersion": api_version, "kind": kind, "controller": controller}])


@pytest.mark.parametrize(
    ("kind", "obj", "admitted"),
    [
        ("Policy", meta(labels={"policy.open-cluster-management.io/root-policy": "a.b"}), False),
        ("Policy", meta("backup-restore-enabled", "open-cluster-management-backup"), False),
        ("Policy", meta("backup-restore-enabled"), True),
        ("Placement", meta("global", "open-cluster-management-global-set"), False),
        ("Placement", meta("mine", "open-cluster-management-global-set"), True),
        ("ManagedClusterSet", {"metadata": {"name": "default"}}, False),
        (
            "Subscription",
            meta(annotations={"apps.open-cluster-management.io/hosting-subscription": ""}),
            False,
        ),
        ("Channel", meta(namespace="open-cluster-management"), False),
        ("Config", meta(), False),
        ("Channel", owned("app.k8s.io/v1", "Application"), False),
        ("Channel", owned("app.k8s.io/v1", "Application", controller=False), True),
        ("Channel", owned("argoproj.io/v1alpha1", "Application"), True),
    ],
)
def test_a_hubs_own_and_derived_objects_are_skipped(ocm, kind, obj, admitted):
    assert Filter.from_json(ocm[kind].filter.to_json()).admits(obj) is admitted


def test_the_default_config_admits_the_whole_corpus(ocm, corpus):
    objects = [obj for obj in corpus.objects if obj["kind"] != "Namespace"]
    assert len(objects) == 620
    assert [obj["metadata"] for obj in objects if not ocm[obj["kind"]].filter.admits(obj)] == []
