"""From the tables onto a leaf."""

import pytest

from hubsync.sandbox.client import ApiError
from tests.support import config_map, crd, eventually, namespace, never, obj, policy, rule
from tests.support.states import HOH, annotate, live, names, problems, settled

RBAC = "rbac.authorization.k8s.io"
POD = {"containers": [{"name": "c", "image": "example:1"}]}


@pytest.fixture
def leaf(fleet):
    fleet.start_hub()
    fleet.start_leaf("a")
    return fleet.leaves["a"]


def kinds(*names):
    return {"kinds": [dict(zip(("apiVersion", "kind"), name.rsplit("/", 1), strict=True)) for name in names]}


def job(fleet, image):
    pod = {"restartPolicy": "Never", "containers": [{"name": "c", "image": image}]}
    return obj("batch/v1", "Job", "job", fleet.namespace, spec={"template": {"spec": pod}})


def test_one_creation_finds_a_namespace_missing_for_all(fleet):
    made = [fleet.hub.apply(rule(f"r{number}", fleet.namespace)) for number in range(40)]
    fleet.start_hub()
    eventually(lambda: all("finalizers" in fleet.hub.get(each)["metadata"] for each in made))
    leaf = fleet.leaves["a"]
    before = leaf.writes()
    fleet.start_leaf("a")
    eventually(lambda: all(leaf.get(each) for each in made))
    assert (leaf.writes() - before)["placementrules"] == len(made) + 1


def test_drift_in_our_fields_is_undone_and_others_fields_stay(fleet, leaf):
    spec = {"clusterReplicas": 1, "clusters": [{"name": "x"}]}
    made = fleet.hub.apply(rule("r", fleet.namespace, labels={"team": "a"}, **spec))
    first = eventually(lambda: leaf.get(made))
    assert first["metadata"]["annotations"][f"{HOH}/originOwnerReferenceUid"] == made["metadata"]["uid"]

    leaf.patch(made, {"spec": {"clusterReplicas": 9, "clusters": [{"name": "x", "more": 1}], "theirs": True}})
    eventually(lambda: leaf.get(made)["spec"], spec | {"theirs": True})
    leaf.patch(made, {"metadata": {"labels": None}})
    eventually(lambda: leaf.get(made)["metadata"]["labels"], first["metadata"]["labels"])

    fleet.hub.patch(made, {"spec": {"clusters": None}})
    eventually(lambda: leaf.get(made)["spec"], {"clusterReplicas": 1, "theirs": True})
    leaf.delete(made)
    eventually(lambda: leaf.get(made)["spec"], {"clusterReplicas": 1})


def test_a_leafs_own_object_is_left_alone_until_it_is_adopted(fleet, leaf):
    """Promise 5."""
    leaf.create_namespace(fleet.namespace)
    own = [leaf.create(rule(name, fleet.namespace, clusterReplicas=7)) for name in ("adopted", "spared")]
    adopted, spared = (
        fleet.hub.apply(rule(name, fleet.namespace, clusterReplicas=1)) for name in ("adopted", "spared")
    )
    eventually(lambda: set(problems(fleet, "conflict")), {"adopted", "spared"})
    assert [leaf.get(each) for each in own] == own

    annotate(fleet.hub, adopted, {"hubsync.io/adopt": "true"})
    fleet.hub.delete(spared)
    eventually(lambda: problems(fleet, "conflict"), {})
    assert leaf.get(adopted)["spec"] == {"clusterReplicas": 1}
    assert leaf.get(adopted)["metadata"]["uid"] == own[0]["metadata"]["uid"]
    assert leaf.get(spared) == own[1]


def test_a_child_that_inherits_our_markers_is_never_taken_for_a_copy(fleet, leaf):
    root = fleet.hub.apply(policy("root", fleet.namespace))
    metadata = eventually(lambda: leaf.get(root))["metadata"]
    inherited = {key: metadata[key] for key in ("labels", "annotations")}
    child = leaf.apply(policy("child", fleet.namespace, **inherited), manager="hubsync")
    fleet.hub.delete(root)
    eventually(lambda: leaf.get(root), None)
    settled(fleet, "a")
    assert leaf.get(child) == child
    assert fleet.sql("SELECT * FROM fleet.holds") == []


def test_any_unicode_text_and_number_arrives_unchanged(fleet, leaf):
    edges = [
        *range(1, 0x300),
        *range(0x2020, 0x2030),
        0xD7FF,
        0xE000,
        0xFEFF,
        0xFFFD,
        0xFFFE,
        0xFFFF,
        0x1F600,
        0x10FFFF,
    ]
    text = "".join(map(chr, edges))
    spec = {"text": text, text: "key", "like": ["null", "1e3", "~", "<<", "yes", r"\u0000"], "<<": {"a": 1}}
    spec["numbers"] = [0, -1, 2**63 - 1, 1.5, 1e-7, 1e21, 1e300]
    made = fleet.hub.create(rule("r", fleet.namespace, annotations={"note": text}, **spec))
    copy = eventually(lambda: leaf.get(made))
    assert copy["spec"] == made["spec"] == spec
    assert copy["metadata"]["annotations"]["note"] == text
    settled(fleet, "a")
    assert leaf.get(made) == copy


def test_a_failing_copy_is_one_problem_and_is_retried(fleet, leaf):
    """Promise 7."""
    strict = leaf.get("CustomResourceDefinition", "placementrules.apps.open-cluster-management.io")
    path = "/spec/versions/0/schema/openAPIV3Schema/properties"
    spec = {"type": "object", "properties": {"clusterReplicas": {"type": "integer", "maximum": 5}}}
    leaf.patch(strict, [{"op": "add", "path": path, "value": {"spec": spec}}])
    leaf.create_namespace(fleet.namespace)

    def enforced():
        path = leaf.resource("PlacementRule").path(None, fleet.namespace) + "?dryRun=All"
        try:
            leaf.request("POST", path, rule("probe", fleet.namespace, clusterReplicas=9))
        except ApiError as error:
            return error.status == 422

    eventually(enforced)
    for name, replicas in (("bad", 9), ("good", 1)):
        fleet.hub.apply(rule(name, fleet.namespace, clusterReplicas=replicas))
    assert "less than or equal to 5" in eventually(lambda: problems(fleet, "failed")["bad"])
    eventually(lambda: names(leaf), ["good"])
    leaf.patch(strict, [{"op": "remove", "path": path}])
    eventually(lambda: (names(leaf), problems(fleet, "failed")), (["bad", "good"], {}))


def test_built_in_kinds_travel_without_server_values_and_restart_quietly(fleet):
    leaf, ns = fleet.leaves["a"], fleet.namespace
    template = {"metadata": {"labels": {"app": "x"}}, "spec": POD}
    selector = {"matchLabels": {"app": "x"}}
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    role = {"apiGroup": RBAC, "kind": "Role", "name": "role"}
    fleet.hub.install_crds([crd("example.com/v1", "Widget")])
    objects = [
        obj(
            "apps/v1",
            "Deployment",
            "web",
            ns,
            spec={"replicas": 2, "selector": selector, "template": template},
        ),
        obj("v1", "Service", "web", ns, spec={"type": "NodePort", "ports": [{"port": 80}]}),
        obj("v1", "Service", "headless", ns, spec={"clusterIP": "None"}),
        job(fleet, "example:1"),
        config_map("settings", ns, key="value"),
        obj(f"{RBAC}/v1", "Role", "role", ns, rules=rules),
        obj(f"{RBAC}/v1", "RoleBinding", "role", ns, roleRef=role, subjects=[{"kind": "User", "name": "u"}]),
        obj("example.com/v1", "Widget", "widget", ns, spec={"size": 1}),
    ]
    made = [fleet.hub.create(each) for each in objects]
    config = kinds(*dict.fromkeys(f"{each['apiVersion']}/{each['kind']}" for each in objects))
    config["kinds"][0]["ignore"] = ["/spec/replicas"]
    config["kinds"].append({"apiVersion": "v1", "kind": "Namespace", "labelSelector": "travels"})
    config["kinds"].append(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "labelSelector": "travels",
        }
    )
    widgets = fleet.hub.get("CustomResourceDefinition", "widgets.example.com")
    for each in (widgets, namespace(ns)):
        fleet.hub.patch(each, {"metadata": {"labels": {"travels": "yes"}}})
    fleet.start_hub(config)
    settled(fleet)
    service = fleet.start_leaf("a")

    eventually(lambda: leaf.get(widgets)["status"]["acceptedNames"]["kind"], "Widget")
    eventually(lambda: not fleet.sql("SELECT * FROM hubsync.exceptions") and leaf.get(made[0]))
    settled(fleet, "a")
    deployment, ports, headless, batch, *_ = copies = [
        eventually(lambda each=each: leaf.get(each)) for each in made
    ]
    assert (deployment["spec"]["template"], deployment["spec"]["replicas"]) == (
        made[0]["spec"]["template"],
        1,
    )
    stored = fleet.value("SELECT payload -> 'spec' FROM spec.services WHERE name = 'web'")
    assert (
        "clusterIP" not in stored
        and "nodePort" not in stored["ports"][0]
        and ports["spec"]["ports"][0]["nodePort"]
    )
    assert headless["spec"]["clusterIP"] == "None"
    assert list(batch["spec"]["selector"]["matchLabels"].values()) == [batch["metadata"]["uid"]]
    assert leaf.get(namespace(ns))["metadata"]["labels"]["travels"] == "yes"

    copies[0] = leaf.patch(deployment, {"spec": {"replicas": 5}})
    service.stop()
    fleet.sql("UPDATE hubsync.leaf_states SET complete = false")
    before = leaf.writes()
    service.start()
    settled(fleet, "a")
    assert (leaf.writes(), [leaf.get(each) for each in made]) == (before, copies)
    assert fleet.sql("SELECT * FROM hubsync.exceptions") == []

    # Promise 4: neither is ever deleted on a leaf, and each is ours again when it returns.
    for each in (widgets, namespace(ns)):
        for travels in (None, "yes"):
            fleet.hub.patch(each, {"metadata": {"labels": {"travels": travels}}})
            eventually(
                lambda each=each: "hubsync.io/managed" in leaf.get(each)["metadata"]["labels"], bool(travels)
            )
            assert "deletionTimestamp" not in leaf.get(each)["metadata"]


def test_an_immutable_change_remakes_a_copy_only_after_a_deletion_that_was_seen(fleet):
    leaf = fleet.leaves["a"]
    hub, service = fleet.start_hub(kinds("batch/v1/Job")), fleet.start_leaf("a")
    made = fleet.hub.create(job(fleet, "example:1"))

    def image():
        return leaf.get(made)["spec"]["template"]["spec"]["containers"][0]["image"]

    def remove():
        fleet.hub.request("DELETE", fleet.hub.path(made) + "?propagationPolicy=Background")
        eventually(lambda: fleet.hub.get(made), None)

    eventually(image, "example:1")
    service.stop()
    remove()
    fleet.hub.create(job(fleet, "example:2"))
    eventually(lambda: (live(fleet, "jobs"), fleet.hub.get(made)["metadata"]["finalizers"]))
    service.start()
    eventually(image, "example:2")

    hub.kill()
    fleet.hub.patch(made, {"metadata": {"finalizers": None}})
    remove()
    fleet.hub.create(job(fleet, "example:3"))
    hub.start()
    assert "immutable" in eventually(lambda: problems(fleet, "failed")["job"])
    never(lambda: image() != "example:2", seconds=0.5)
