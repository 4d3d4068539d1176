"""Pointers, canonical bytes, and the cleaning that needs no server."""

from copy import deepcopy

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubsync.model.cleaning import clean
from hubsync.model.digests import MAX_DEPTH, canonical, digest
from hubsync.model.errors import ObjectError
from hubsync.model.pointers import lookup, without


def test_pointers_reach_escaped_keys_and_list_items_without_mutating():
    obj = {"a/b": {"~": 1}, "l": [{"x": 1, "y": 2}, {"y": 3}, 4], "m": [0, 1, 2], "labels": {"k": "v"}}
    before = deepcopy(obj)
    assert [lookup(obj, p) for p in ("/a~1b/~0", "/l/1/y", "/l/9", "/l/2/y")] == [1, 3, None, None]
    pointers = ["/a~1b/~0", "/l/*/y", "/l/1", "/m/0", "/m/1", "/labels/k", "/none/such"]
    assert without(obj, pointers) == {"a/b": {}, "l": [{"x": 1}, 4], "m": [2]}
    assert obj == before


def test_key_order_does_not_change_the_digest_but_a_value_does():
    one, same, other = (digest(canonical(o)) for o in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 1, "b": 3}))
    assert one == same != other and len(one) == 16


@given(st.lists(st.sampled_from(["\\", "u0000", "\0", '"', "é"])).map("".join))
def test_only_a_real_nul_is_refused(text):
    payload = {"data": {"k": text}}
    if "\0" in text:
        with pytest.raises(ObjectError, match=r"/data/k.*U\+0000"):
            canonical(payload)
    else:
        assert orjson.loads(canonical(payload)) == payload


@pytest.mark.parametrize("wrap", [lambda inner: {"a": inner}, lambda inner: [inner]])
def test_nesting_is_refused_just_past_the_limit(wrap):
    def nested(levels):
        node = 1
        for _ in range(levels - 1):
            node = wrap(node)
        return {"spec": node}

    assert orjson.loads(canonical(nested(MAX_DEPTH))) == nested(MAX_DEPTH)
    assert canonical({"wide": [{"a": [1]}] * 1000})
    for levels in (MAX_DEPTH + 1, 900):
        with pytest.raises(ObjectError, match="more than 200 levels"):
            canonical(nested(levels))


def test_a_payload_keeps_what_its_author_wrote_and_nothing_else(ocm):
    kept = {"name": "b", "namespace": "n", "creationTimestamp": "2026-01-01T00:00:00Z"}
    notes = {"hubsync.io/leaves": "a", "argocd.argoproj.io/sync-wave": "1"}
    markers = {
        f"hubsync.io/{key}": "x" for key in ("copy", "source", "digest", "cursor", "pause", "reclaimable")
    }
    tracking = {
        "argocd.argoproj.io/tracking-id": "x",
        "kubectl.kubernetes.io/last-applied-configuration": "x",
    }
    labels = [
        "hubsync.io/managed",
        "velero.io/backup-name",
        "app.kubernetes.io/instance",
        "helm.toolkit.fluxcd.io/name",
    ]
    content = {"apiVersion": "v", "kind": "PlacementBinding", "subjects": [{"unknown": 1}]}
    metadata = {"uid": "u", "finalizers": ["f"], "labels": dict.fromkeys(labels, "x")}
    obj = content | {"status": {}, "metadata": kept | metadata | {"annotations": notes | markers | tracking}}
    before = deepcopy(obj)
    assert clean(ocm["PlacementBinding"], obj) == content | {"metadata": kept | {"annotations": notes}}
    assert obj == before


@pytest.mark.parametrize(("identity", "travels"), [("author", True), ("leaf", False)])
def test_the_author_travels_unless_the_leaf_is_the_identity(load, identity, travels):
    kind, key = load(identity=identity).kinds[0], "open-cluster-management.io/user-identity"
    payload = clean(kind, {"metadata": {"name": "r", "annotations": {key: "YQ=="}}})
    assert ("annotations" in payload["metadata"]) is (key in kind.preserved_annotations) is travels


BOUND = {"pv.kubernetes.io/bind-completed": "yes"}
BY_CONTROLLER = BOUND | {"pv.kubernetes.io/bound-by-controller": "yes"}
TOKEN, DATA = {"name": "kube-api-access-x7k2p"}, {"name": "data"}


@pytest.mark.parametrize(
    ("type_", "notes", "live", "expected"),
    [
        ("v1 PersistentVolumeClaim", BY_CONTROLLER, {"spec": {"volumeName": "pv"}}, {"spec": {}}),
        ("v1 PersistentVolumeClaim", BOUND, {"spec": {"volumeName": "pv"}}, {"spec": {"volumeName": "pv"}}),
        ("v1 ServiceAccount", {}, {"secrets": [{"name": "a-token-x7k2p"}, DATA]}, {"secrets": [DATA]}),
        ("apps/v1 Deployment", {"deployment.kubernetes.io/revision": "4"}, {}, {}),
        (
            "rbac.authorization.k8s.io/v1 ClusterRole",
            {},
            {"aggregationRule": {}, "rules": [{}]},
            {"aggregationRule": {}},
        ),
        ("clusterlink.net/v1alpha1 Import", {}, {"spec": {"targetPort": 0}}, {"spec": {}}),
        ("clusterlink.net/v1alpha1 Import", {}, {"spec": {"targetPort": 80}}, {"spec": {"targetPort": 80}}),
        (
            "v1 Pod",
            {},
            {"spec": {"nodeName": "n", "volumes": [DATA, TOKEN], "containers": [{"volumeMounts": [TOKEN]}]}},
            {"spec": {"volumes": [DATA], "containers": [{}]}},
        ),
    ],
)
def test_what_a_controller_fills_in_does_not_travel(kind_of, type_, notes, live, expected):
    typed = dict(zip(("apiVersion", "kind"), type_.split(), strict=True))
    metadata = {"name": "x", "annotations": notes, "managedFields": [{"fieldsV1": {"f:spec": {}}}]}
    payload = clean(kind_of(typed), typed | live | {"metadata": metadata})
    assert payload == typed | expected | {"metadata": {"name": "x"}}
