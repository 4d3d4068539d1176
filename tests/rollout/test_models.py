"""The pure parts of a preview: reading manifests, and a PlacementRule's choice."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hubsync.model.errors import UsageError
from hubsync.model.manifests import parse_manifests
from hubsync.model.selection import Choice, scheduled, select
from tests.support import config_map

A, B = config_map("a", "team", text="é 😀"), config_map("b", "team")
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
BOMB = HEAD + "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def read(text):
    return [each.obj for each in parse_manifests(text if isinstance(text, bytes) else text.encode(), "f")]


def test_every_form_that_kubectl_takes_gives_the_same_objects():
    documents = yaml.safe_dump_all([A, None, B], allow_unicode=True)
    untyped = [{key: each[key] for key in ("metadata", "data")} for each in (A, B)]
    for text in (
        documents,
        documents.replace("\n", "\r\n").encode("utf-8-sig"),
        documents.encode("utf-16"),
        yaml.safe_dump_all([A, B], default_flow_style=True),
        json.dumps(A, indent="\t") + "\n" + json.dumps(B),
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [A, B]}),
        json.dumps({"apiVersion": "v1", "kind": "ConfigMapList", "items": untyped}),
    ):
        assert read(text) == [A, B]


def test_plain_scalars_mean_what_they_do_to_kubectl():
    [found] = read(HEAD + "v: [2024-01-02, 12:30, 1e3, y, 0644, 0o17, 089, =, 1.2.3, ~, {2: a, on: b}]")
    assert found["v"] == [
        "2024-01-02",
        "12:30",
        1000,
        True,
        420,
        15,
        89,
        "=",
        "1.2.3",
        None,
        {"2": "a", "true": "b"},
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "kind: Secret", "line 4: duplicate key 'kind'"),
        ('{"kind": "A", "kind": "B"}', "duplicate key 'kind'"),
        (HEAD + "data:\n\ta: b", "line 5: it has a tab"),
        (HEAD + "---\nkind: A", "document 2 has no apiVersion"),
        (HEAD.replace("name: a", "name: 7"), "metadata.name must be text"),
        ("# first\n" + HEAD.replace(": v1", ":\xa0v1"), "line 2: it has a no-break space"),
        ('{\n// why\n"kind": "A",\n"a": "b"}', "line 2: not valid JSON"),
        ("- a", "not a Kubernetes object"),
        (HEAD.encode() + b"v: caf\xe9", "save it as UTF-8"),
        ("[" * 500, "nested at most"),
        (BOMB, "more than 300000 values"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else None,
)
def test_a_bad_manifest_is_refused_with_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        read(text)


def cluster(name, memory=None, available=None, ending=False, **labels):
    conditions = [{"type": "Available", "status": available}] if available else []
    metadata = {"name": name, "labels": labels} | (
        {"deletionTimestamp": "2024-01-01T00:00:00Z"} if ending else {}
    )
    return {"metadata": metadata, "status": {"conditions": conditions, "allocatable": {"memory": memory}}}


CLUSTERS = [
    cluster("a", "2Gi", "True", env="prod"),
    cluster("b", "2048Mi", "False", env="prod"),
    cluster("c", "3G", env="dev") | {"metadata": {"name": "c", "labels": {"name": "alias"}}},
    cluster("d", "1e9"),
    cluster("e", "1Ti", ending=True),
]


@pytest.mark.parametrize(
    ("spec", "earlier", "certain", "some", "among"),
    [
        ({}, "", "abcd", 0, ""),
        ({"clusterSelector": {"matchLabels": {"env": "prod"}}}, "", "ab", 0, ""),
        (
            {"clusters": [{"name": "alias"}, {"name": "a"}], "clusterSelector": {"matchLabels": {"x": "y"}}},
            "",
            "c",
            0,
            "",
        ),
        ({"clusterConditions": [{"type": "Available", "status": "True"}]}, "", "acd", 0, ""),
        ({"clusterReplicas": 0}, "a", "", 0, ""),
        ({"clusterReplicas": 2}, "be", "b", 1, "acd"),
        ({"clusterReplicas": 1}, "ab", "", 1, "ab"),
        ({"clusterReplicas": 2, "resourceHint": {"type": "memory"}}, "d", "c", 1, "ab"),
        ({"clusterReplicas": 3, "resourceHint": {"type": "memory", "order": "asc"}}, "", "abd", 0, ""),
    ],
)
def test_a_rule_selects_as_its_controller_does(spec, earlier, certain, some, among):
    assert select(spec, CLUSTERS, set(earlier)) == Choice(frozenset(certain), some, frozenset(among))


@given(st.integers(0, 6), st.sets(st.sampled_from("abcde")), st.sampled_from([None, "cpu", "memory"]))
def test_a_choice_has_as_many_clusters_as_were_asked_for_or_as_there_are(wanted, earlier, hint):
    choice = select({"clusterReplicas": wanted, "resourceHint": {"type": hint}}, CLUSTERS, earlier)
    assert len(choice.certain) + choice.some == min(wanted, 4)
    assert not choice.certain & choice.among
    assert not choice.among or 0 < choice.some < len(choice.among)


def test_only_the_stock_scheduler_is_predicted():
    assert [scheduled({"schedulerName": name}) for name in (None, "mcm", "other")] == [True, True, False]
