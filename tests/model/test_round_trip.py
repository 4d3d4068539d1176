"""A payload can be applied to another cluster, and cleaning that copy gives the payload again."""

from copy import deepcopy

from hubsync.model.cleaning import clean
from hubsync.model.pointers import lookup, without

RBAC = "rbac.authorization.k8s.io/v1"
RULES = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
POD = {"containers": [{"name": "c", "image": "i"}]}
APP = {"app": "a"}
WORKLOAD = {"selector": {"matchLabels": APP}, "template": {"metadata": {"labels": APP}, "spec": POD}}
ONCE = POD | {"restartPolicy": "Never"}
BINDING = {"roleRef": {"kind": "ClusterRole", "name": "view"}, "subjects": [{"kind": "User", "name": "u"}]}
PORTS = [{"name": "chosen", "port": 80, "nodePort": 30007}, {"name": "assigned", "port": 81}]
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
CRD = {
    "group": "trip.example.com",
    "scope": "Cluster",
    "names": {"kind": "Trip", "plural": "trips"},
    "versions": [
        {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    ],
}


def case(api_version, kind, name, expected=None, namespace="trip", **content):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}, expected or {}


CASES = [
    case("v1", "Namespace", "trip", {"/spec": None, "/metadata/labels": None}, namespace=None),
    case("v1", "ConfigMap", "c", {"/data/k": "é"}, data={"k": "é"}),
    case("v1", "ServiceAccount", "s"),
    case("v1", "Pod", "p", {"/spec/priority": None}, spec=POD),
    case("v1", "Pod", "pinned", {"/spec/nodeName": "n"}, spec=POD | {"nodeName": "n"}),
    case("v1", "PersistentVolumeClaim", "v", spec=CLAIM),
    case("apps/v1", "Deployment", "d", {"/spec/replicas": 1}, spec=WORKLOAD),
    case("apps/v1", "DaemonSet", "d", {"/metadata/annotations": None}, spec=WORKLOAD),
    case(
        "v1",
        "Service",
        "plain",
        {"/spec/clusterIP": None, "/spec/ipFamilies": None},
        spec={"ports": [{"port": 80}]},
    ),
    case(
        "v1", "Service", "headless", {"/spec/clusterIP": "None"}, spec={"clusterIP": "None", "selector": APP}
    ),
    case(
        "v1",
        "Service",
        "outside",
        {"/spec/ports/0/nodePort": 30007, "/spec/ports/1/nodePort": None, "/spec/healthCheckNodePort": None},
        spec={"type": "LoadBalancer", "externalTrafficPolicy": "Local", "ports": PORTS},
    ),
    case(
        "batch/v1",
        "Job",
        "bare",
        {"/spec/selector": None, "/metadata/labels": None},
        spec={"template": {"spec": ONCE}},
    ),
    case(
        "batch/v1",
        "Job",
        "labelled",
        {"/spec/template/metadata/labels": APP},
        spec={"template": {"metadata": {"labels": APP}, "spec": ONCE}},
    ),
    case(
        "batch/v1",
        "Job",
        "manual",
        {"/spec/selector/matchLabels": APP},
        spec=WORKLOAD | {"manualSelector": True, "template": {"metadata": {"labels": APP}, "spec": ONCE}},
    ),
    case(RBAC, "Role", "r", {"/rules": RULES}, rules=RULES),
    case(RBAC, "RoleBinding", "r", **BINDING),
    case(RBAC, "ClusterRole", "trip", {"/rules": RULES}, namespace=None, rules=RULES),
    case(
        RBAC,
        "ClusterRole",
        "sum",
        namespace=None,
        aggregationRule={"clusterRoleSelectors": [{"matchLabels": APP}]},
    ),
    case(RBAC, "ClusterRoleBinding", "trip", namespace=None, **BINDING),
    case(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "trips.trip.example.com",
        namespace=None,
        spec=CRD,
    ),
]


def test_a_faithful_copy_cleans_to_the_hubs_payload(borrow_cluster, kind_of):
    hub, leaf = borrow_cluster(), borrow_cluster()
    for obj, expected in CASES:
        kind = kind_of(obj)
        hub.create(obj)
        live = hub.get(obj)
        before = deepcopy(live)
        payload = clean(kind, live)
        assert live == before
        assert kind.filter.admits(live)
        assert clean(kind, payload) == payload
        assert {pointer: lookup(payload, pointer) for pointer in expected} == expected, obj
        assert live["metadata"]["uid"] not in str(payload)

        payload = without(payload, ["/metadata/creationTimestamp"])
        copy = deepcopy(payload)
        copy["metadata"].setdefault("labels", {})["hubsync.io/managed"] = "true"
        copy["metadata"].setdefault("annotations", {})["hubsync.io/digest"] = "0"
        for _ in ("create", "update"):
            applied = leaf.apply(copy, manager="hubsync")
            assert without(clean(kind, applied), ["/metadata/creationTimestamp"]) == payload


def test_nothing_that_a_new_cluster_has_of_its_own_is_admitted(cluster, kind_of):
    types = [
        ("v1", "Namespace"),
        ("v1", "Service"),
        ("v1", "ConfigMap"),
        ("scheduling.k8s.io/v1", "PriorityClass"),
    ]
    types += [(RBAC, name) for name in ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")]
    seen = 0
    for api_version, name in types:
        kind = kind_of({"apiVersion": api_version, "kind": name})
        own = [o for o in cluster.list(name) if "kube-apiserver" in str(o["metadata"].get("managedFields"))]
        assert [o["metadata"]["name"] for o in own if kind.filter.admits(o)] == []
        seen += len(own)
    assert seen > 100
