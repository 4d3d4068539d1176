"""Targets, overrides, children and health: what decides where a payload goes, and what it becomes there."""

from copy import deepcopy

import pytest

from hubsync.model.children import child_of
from hubsync.model.errors import ObjectError
from hubsync.model.health import broken, unready
from hubsync.model.overrides import apply_overrides
from hubsync.model.selectors import Selector, validate_dns_label, validate_label_value
from hubsync.model.targets import ANYWHERE, LEAF_SELECTOR, LEAVES, LOCAL_RESOURCE, NOWHERE, Target, target_of

RECEIVER = "multicluster.admiralty.io/clustername"
PARENT = "multicluster.admiralty.io/parent-"


@pytest.fixture
def decision(load):
    return load(profiles=["decisions"]).kinds[1]


def annotated(annotations):
    return {"metadata": {"name": "x", "annotations": annotations}}


def test_annotations_narrow_where_an_object_goes(ocm):
    def target(annotations):
        return target_of(ocm["Policy"], annotated(annotations))

    assert target({}) is target({"other": "x"}) is ANYWHERE
    assert target({LEAVES: " b, a,b,", LEAF_SELECTOR: "env=prod"}) == Target(
        ("a", "b"), Selector.parse("env=prod")
    )
    assert target({LOCAL_RESOURCE: "", LEAVES: "a"}) == NOWHERE


@pytest.mark.parametrize(
    ("key", "value"),
    [
        (LEAVES, ""),
        (LEAVES, " , "),
        (LEAVES, "a b"),
        (LEAF_SELECTOR, " "),
        (LEAF_SELECTOR, "a in"),
        (RECEIVER, "a,b"),
    ],
)
def test_a_blank_or_invalid_annotation_is_the_objects_problem(decision, key, value):
    with pytest.raises(ObjectError, match=key):
        target_of(decision, annotated({key: value}))


def test_a_decision_goes_to_the_one_leaf_it_names(decision):
    assert target_of(decision, annotated({RECEIVER: "a"})) == Target(("a",), None)
    for annotations in ({}, {RECEIVER: ""}, {LEAVES: "a"}, {RECEIVER: "a", LEAVES: "b"}):
        assert target_of(decision, annotated(annotations)) == NOWHERE


PAYLOAD = {
    "apiVersion": "v1",
    "kind": "K",
    **annotated({LEAVES: "a"}),
    "spec": {"gone": 1, "own": "${leaf.name}"},
}


def test_overrides_merge_in_order_and_fill_in_only_their_own_placeholders():
    before = deepcopy(PAYLOAD)
    text = "${leaf.name}.${leaf.labels.x.io/zone} {{hub .Name hub}} ${HOME}"
    patches = [{"spec": {"gone": None, "n": 1, "new": {"list": [text], "no": None}}}, {"spec": {"n": 2}}]
    spec = apply_overrides(PAYLOAD, patches, "a", {"x.io/zone": "z"})["spec"]
    assert spec == {"own": "${leaf.name}", "n": 2, "new": {"list": ["a.z {{hub .Name hub}} ${HOME}"]}}
    assert before == PAYLOAD


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ({"spec": {"a": "${leaf.labels.zone}"}}, "label 'zone', which leaf a lacks"),
        ({"kind": "Secret"}, "change kind"),
        ({"metadata": {"namespace": "other"}}, "change metadata.namespace"),
        ({"metadata": None}, "replace metadata"),
        ({"metadata": {"annotations": None}}, "change hubsync.io/leaves"),
        ({"metadata": {"annotations": {"hubsync.io/adopt": "true"}}}, "change hubsync.io/adopt"),
        ({"metadata": {"labels": {"n": 1}}}, "mapping of text"),
    ],
)
def test_an_override_that_cannot_be_applied_says_why(patch, cause):
    with pytest.raises(ObjectError, match=cause):
        apply_overrides(PAYLOAD, [patch], "a", {})


def parent(template, name="web"):
    return {"metadata": {"name": name, "namespace": "d"}, "spec": {"template": template}}


def test_a_child_is_its_template_with_its_parents_labels(decision):
    metadata = {"name": "n", "namespace": "o", "labels": {"a": "b"}}
    child = child_of(decision, parent({"metadata": metadata | {"uid": "u"}, "spec": {"x": 1}, "status": {}}))
    metadata["labels"] = {"a": "b", f"{PARENT}name": "web", f"{PARENT}namespace": "d"}
    assert child == {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"x": 1}}


def test_derived_names_are_valid_and_distinct(decision):
    names = ["web", "a.b", "a-b", "7", "x" * 253, "x" * 252 + "y"]
    made = [child_of(decision, parent({"spec": {}}, name))["metadata"] for name in names]
    assert len({validate_dns_label(each["name"]) for each in made if each["name"][0].isalpha()}) == len(names)
    assert len({validate_label_value(each["labels"][f"{PARENT}name"]) for each in made}) == len(names)
    assert (made[0]["name"], made[0]["namespace"]) == ("web", "d")


BAD_METADATA = [
    "x",
    {"name": "a/b"},
    {"name": 1},
    {"namespace": "A"},
    {"labels": {"a": 1}},
    {"labels": {"a": "?"}},
]


@pytest.mark.parametrize(
    "template",
    [
        None,
        "x",
        {},
        {"spec": []},
        {"kind": "Pod", "spec": {}},
        *({"metadata": m, "spec": {}} for m in BAD_METADATA),
    ],
)
def test_a_malformed_template_is_the_objects_problem(decision, template):
    with pytest.raises(ObjectError, match="/spec/template is malformed"):
        child_of(decision, parent(template))


def condition(type_, status, **more):
    return {"conditions": [{"type": type_, "status": status, **more}]}


DEPLOYMENT, POLICY, WIDGET = (
    "apps/v1 Deployment",
    "policy.open-cluster-management.io/v1 Policy",
    "x.io/v1 Widget",
)
ROLLED_OUT = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
STUCK = ROLLED_OUT | condition("Progressing", "False", reason="ProgressDeadlineExceeded")


@pytest.mark.parametrize(
    ("type_", "status", "why", "failed"),
    [
        (WIDGET, None, None, False),
        (WIDGET, "odd", None, False),
        (WIDGET, {"conditions": ["odd"]}, None, False),
        (WIDGET, condition("Ready", "False", message="no disk"), "Ready is False: no disk", False),
        (WIDGET, condition("Ready", "True", observedGeneration=1), "older generation", False),
        (DEPLOYMENT, ROLLED_OUT, None, False),
        (DEPLOYMENT, {}, "not seen it yet", False),
        (DEPLOYMENT, ROLLED_OUT | {"replicas": 3}, "old replicas", False),
        (DEPLOYMENT, ROLLED_OUT | {"availableReplicas": 1}, "not all replicas are available", False),
        (DEPLOYMENT, STUCK, "progress deadline", True),
        (DEPLOYMENT, STUCK | {"observedGeneration": 1}, "latest generation", False),
        ("batch/v1 Job", {"active": 1}, None, False),
        ("batch/v1 Job", condition("Failed", "True"), "the Job failed", True),
        ("v1 Pod", {"phase": "Succeeded"} | condition("Ready", "False"), None, False),
        (POLICY, None, "not been evaluated", False),
        (
            POLICY,
            {"status": [{"compliant": "Compliant"}, {"clustername": "b"}]},
            "not all of its clusters",
            False,
        ),
        (POLICY, {"status": [{"compliant": "NonCompliant"}]}, None, False),
    ],
)
def test_health_follows_the_conventions_and_the_kinds_rule(kind_of, type_, status, why, failed):
    obj = dict(zip(("apiVersion", "kind"), type_.split(), strict=True))
    obj |= {"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status}
    kind = kind_of(obj)
    assert unready(kind, obj) is None if why is None else why in unready(kind, obj)
    assert broken(kind, obj) is failed
