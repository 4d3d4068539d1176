import random

import psycopg
import pytest
from psycopg.types.json import Jsonb

from hubsync.model.selectors import MAX_TERMS, Selector, SelectorError, validate_dns_label
from hubsync.sandbox.client import ApiError

KEYS = ["a", "b", "in", "notin", "x.io/k", "null", "A_1"]
VALUES = [
    "",
    "a",
    "in",
    "true",
    "0",
    "7",
    "007",
    "10",
    "19",
    "1e3",
    "1.5",
    *map(str, range(2**63 - 2, 2**63 + 1)),
]
NOISE = [*' \t\n\f\xa0,,(())!=<>/"\\$é-', "==", "!=", " in ", " notin ", "X.io/", "a" * 63]


def texts(rng):
    def requirement():
        key, gap = rng.choice(KEYS), rng.choice(["", "", " "])
        values = f"{gap},".join(rng.choices([*VALUES, "", ""], k=rng.randrange(5)))
        sign = rng.choice(["=", "==", "!=", ">", "<", ">", "<"])
        comparison = f"{key}{gap}{sign}{gap}{rng.choice(VALUES)}"
        sets = [f"{key} {word}{gap}({values})" for word in ("in", "notin")]
        return rng.choice([key, f"!{gap}{key}", comparison, comparison, comparison, *sets])

    yield from ["", " ", ",", "a,", "a in (,,)", "a in (a,,)", "a in (a,,b)", "a in (a b)", "a=!b", "a===b"]
    for _ in range(1200):
        text = ",".join(requirement() for _ in range(rng.choice([1, 1, 2, 3])))
        if rng.random() < 0.4:
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(NOISE) + text[at + rng.randrange(2) :]
        yield text


def test_python_and_postgres_agree_with_the_api_server(cluster, postgres):
    rng = random.Random(1)
    cluster.create_namespace("selectors")
    fleet = {f"n{n}": {key: rng.choice(VALUES) for key in rng.sample(KEYS, n % 8)} for n in range(24)}
    for name, labels in fleet.items():
        metadata = {"name": name, "namespace": "selectors", "labels": labels}
        cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    refused = partial = 0
    with psycopg.connect(postgres.superuser_url) as database:
        for text in texts(rng):
            try:
                chosen = {o["metadata"]["name"] for o in cluster.list("ConfigMap", "selectors", labels=text)}
            except ApiError as error:
                assert error.status == 400
                with pytest.raises(SelectorError):
                    pytest.fail(f"accepted {text!r} as {Selector.parse(text)}")
                refused += 1
                continue
            selector, expected = Selector.parse(text), {name: name in chosen for name in fleet}
            assert {name: selector.matches(labels) for name, labels in fleet.items()} == expected, text
            query = "SELECT key, value @@ %s::jsonpath FROM jsonb_each(%s)"
            assert dict(database.execute(query, [selector.jsonpath(), Jsonb(fleet)])) == expected, text
            assert Selector.parse(str(selector)) == selector
            partial += 0 < len(chosen) < len(fleet)
    assert refused > 200 and partial > 400


def test_postgres_takes_the_largest_selector_and_a_larger_one_is_refused(postgres):
    largest = Selector.parse(",".join(f"!k{n}" for n in range(MAX_TERMS)))
    with psycopg.connect(postgres.superuser_url) as database:
        assert database.execute("SELECT '{}'::jsonb @@ %s::jsonpath", [largest.jsonpath()]).fetchone()[0]
    with pytest.raises(SelectorError, match="at most 1000"):
        Selector.parse("a," * 100_000 + "a")


def test_a_label_selector_means_the_same_as_its_text():
    expressions = [
        {"key": "b", "operator": "NotIn", "values": ["y", "x"]},
        {"key": "c", "operator": "DoesNotExist"},
    ]
    selector = Selector.from_label_selector({"matchLabels": {"a": "1"}, "matchExpressions": expressions})
    assert selector == Selector.parse("a=1,b notin (x,y),!c")
    assert Selector.from_label_selector({}).matches({})


@pytest.mark.parametrize(
    ("selector", "cause"),
    [
        ({"env": "prod"}, "unknown key 'env'"),
        ({"matchLabels": {"a": True}}, "must be text"),
        ({"matchLabels": {"a b": "c"}}, "not a label key"),
        ({"matchLabels": ["a"]}, "must be a mapping"),
        ({"matchExpressions": [{"key": "a", "operator": "In"}]}, "needs values"),
        ({"matchExpressions": [{"key": "a", "operator": "Exists", "values": ["b"]}]}, "takes no values"),
        ({"matchExpressions": [{"key": "a", "operator": ">", "values": ["1"]}]}, "not an operator"),
    ],
)
def test_a_bad_label_selector_names_its_cause(selector, cause):
    with pytest.raises(SelectorError, match=cause):
        Selector.from_label_selector(selector)


@pytest.mark.parametrize("name", ["", "A", "a.b", "-a", "a\n", "a" * 64])
def test_a_name_must_be_a_dns_label(name):
    with pytest.raises(SelectorError, match="not a DNS label"):
        validate_dns_label(name)
