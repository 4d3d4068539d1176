import re

import pytest
import yaml

from hubsync.model.crds import crds
from hubsync.model.directives import GROUP, KIND, PLURAL, VERSION, parse_directive
from hubsync.model.errors import ObjectError
from hubsync.model.selectors import Selector
from hubsync.sandbox.client import ApiError

PROD = {"matchLabels": {"env": "prod"}}
STAGE = {"name": "canary", "leafSelector": PROD}
OVERRIDE = {"target": {"kind": "Policy"}, "patch": {"spec": {"gone": None, "any": ["${leaf.name}"]}}}
INVALID = [
    ({}, "set leaves, leafSelector, rollout or overrides"),
    ({"overrides": []}, "set leaves, leafSelector, rollout or overrides"),
    ({"leaves": [], "leafSelector": {}}, "not both"),
    ({"leafSelector": {"matchLabels": {"a b": "c"}}}, "spec.leafSelector"),
    ({"leafSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "spec.leafSelector"),
    ({"rollout": {"stages": []}}, "spec.rollout.stages"),
    ({"rollout": {"stages": [STAGE, STAGE]}}, "two stages have the same name"),
    ({"rollout": {"stages": [STAGE | {"soak": "5"}]}}, "spec.rollout.stages[0].soak"),
    ({"rollout": {"stages": [STAGE | {"maxFailures": -1}]}}, "spec.rollout.stages[0].maxFailures"),
    ({"rollout": {"stages": [STAGE], "deadline": "0s"}}, "spec.rollout.deadline"),
    ({"rollout": {"stages": [STAGE], "onFailure": "Retry"}}, "spec.rollout.onFailure"),
    ({"overrides": [{"patch": {}}]}, "spec.overrides[0].target"),
]


def directive(spec, name="team"):
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": KIND, "metadata": {"name": name}, "spec": spec}


@pytest.fixture
def server(cluster):
    cluster.install_crds(yaml.safe_load_all(crds()))
    return cluster


def test_a_full_directive_becomes_a_row_and_prints_its_status(server):
    stage = STAGE | {"soak": "1m30s", "maxFailures": 1, "approval": True}
    rollout = {"stages": [stage], "onFailure": "Rollback", "deadline": "1h"}
    spec = {"leaves": ["b", "a"], "rollout": rollout, "overrides": [OVERRIDE]}
    live = server.apply(directive(spec))
    stage = {"name": "canary", "soak": 90, "maxFailures": 1, "approval": True}
    assert parse_directive(live).to_row() == {
        "namespace": "team",
        "uid": live["metadata"]["uid"],
        "generation": 1,
        "spec": spec,
        "leaves": ["a", "b"],
        "selector": None,
        "overrides": [{"kind": "Policy", "name": None, "selector": None, "patch": OVERRIDE["patch"]}],
        "rollout": {
            "stages": [stage | {"selector": Selector.parse("env=prod").jsonpath()}],
            "onFailure": "Rollback",
            "deadline": 3600,
            "policySettle": 30,
        },
    }
    status = {"selectedCount": 2, "unselectedCount": 5, "rollout": {"phase": "Halted"}}
    server.patch_status(live, status | {"conditions": [{"type": "Ready", "status": "True"}]})
    as_table = "application/json;as=Table;g=meta.k8s.io;v=v1"
    table = server.request("GET", f"/apis/{GROUP}/{VERSION}/{PLURAL}", accept=as_table)
    assert table["rows"][0]["cells"][:5] == ["team", 2, 5, "True", "Halted"]


def test_the_api_server_and_the_parser_refuse_the_same_specs(server):
    for spec, cause in INVALID:
        with pytest.raises(ApiError, match=re.escape(cause)):
            server.apply(directive(spec))
        with pytest.raises(ObjectError, match=re.escape(cause)):
            parse_directive(directive(spec))
    with pytest.raises(ApiError, match=r"metadata\.name"):
        server.apply(directive({"leaves": []}, "no.namespace"))


def test_a_decision_keeps_its_whole_template(server):
    for kind in ("PodDecision", "ServiceDecision"):
        spec = {"template": {"metadata": {"name": "n", "labels": {"a": "b"}}, "spec": {"any": [1]}}}
        typed = {"apiVersion": "multicluster.admiralty.io/v1alpha1", "kind": kind}
        assert (
            server.apply(typed | {"metadata": {"name": "d", "namespace": "default"}, "spec": spec})["spec"]
            == spec
        )


@pytest.mark.parametrize(
    ("spec", "leaves", "selector"),
    [
        ({"leaves": []}, [], None),
        ({"leafSelector": {}}, None, "exists($)"),
        ({"overrides": [OVERRIDE]}, None, None),
    ],
)
def test_none_and_all_are_told_apart(spec, leaves, selector):
    row = parse_directive(directive(spec)).to_row()
    assert (row["leaves"], row["selector"]) == (leaves, selector)


def test_an_unknown_key_or_a_nul_is_refused():
    with pytest.raises(ObjectError, match=r"spec\.leafs"):
        parse_directive(directive({"leafs": ["a"], "overrides": [OVERRIDE]}))
    with pytest.raises(ObjectError, match=r"U\+0000"):
        parse_directive(directive({"overrides": [OVERRIDE | {"patch": {"a": "\0"}}]}))
