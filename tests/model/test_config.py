import re
import subprocess
import sys
from pathlib import Path

import orjson
import pytest

from hubsync.model.assembly import catalogue
from hubsync.model.config import load_config
from hubsync.model.errors import UsageError
from hubsync.model.kinds import HOH, Kind
from hubsync.model.reports import ReportedKind

POLICY = {"apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy"}


def test_with_no_file_the_ocm_profile_runs_under_the_originals_names(ocm):
    config = load_config(None)
    assert len(ocm) == 11 and ocm["Policy"].plural == "policies"
    assert ocm["PlacementRule"].finalizer == f"{HOH}/placementrule-cleanup"
    assert ocm["Config"].finalizers == {f"{HOH}/hoh-config-cleanup", f"{HOH}/resource-cleanup"}
    assert (config.delete_after, config.disconnected_after, config.history_retention) == (0, 60, 90 * 86_400)


def test_an_entry_amends_a_profiles_kind_and_keeps_its_safeguards(load, ocm):
    kinds = load(kinds=[POLICY | {"finalizer": False, "table": "p", "skip": [{"name": "tmp-*"}]}]).kinds
    (policy,) = (kind for kind in kinds if kind.name == "Policy")
    assert len(kinds) == 11 and (policy.finalizer, policy.table) == (None, "p")
    assert policy.finalizers == ocm["Policy"].finalizers
    assert policy.filter.skips[:-1] == ocm["Policy"].filter.skips


def test_one_kind_can_keep_its_finalizer_where_the_rest_have_none(load):
    kinds = load(finalizer=False, kinds=[POLICY | {"finalizer": True}]).kinds
    assert [kind.name for kind in kinds if kind.finalizer] == ["Policy"]


def test_decisions_come_from_the_configured_namespace_alone(load):
    for kind in load(profiles=["decisions"], decisionNamespace="d").kinds:
        assert kind.filter.covers("d") and not kind.filter.covers("hubsync-decisions")


def test_every_built_in_kind_survives_json_and_a_newer_hubs_keys(load):
    entries = [{"apiVersion": entry["apiVersion"], "kind": entry["kind"]} for entry in catalogue().values()]
    report = [{"apiVersion": "v1", "kind": "Pod", "namespaces": ["a"], "labelSelector": "a in (b,c)"}]
    config = load(
        profiles=["ocm", "clusterlink", "decisions"], labelSelector="a", kinds=entries, report=report
    )
    assert {kind.name for kind in config.kinds if kind.never_delete} == {
        "Namespace",
        "CustomResourceDefinition",
    }
    for kind in config.kinds:
        data = orjson.loads(orjson.dumps(kind.to_json()))
        data["later"] = data["health"]["later"] = 1
        assert {Kind.from_json(data)} == {kind}
    assert (
        tuple(ReportedKind.from_json(each.to_json() | {"later": 1}) for each in config.reports)
        == config.reports
    )


def entry(more):
    return f"kinds: [{{apiVersion: v1, kind: ConfigMap, {more}}}]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("profile: [ocm]", "profile: unknown key: did you mean profiles?"),
        ("profiles: [acm]", "profiles[0]: Input should be 'ocm'"),
        ("kinds: []\nkinds: []", "line 2: duplicate key 'kinds'"),
        (
            "kinds: [{apiversion: v1, kind: Pod}]",
            "kinds[0].apiversion: unknown key: did you mean apiVersion?",
        ),
        (
            "kinds: [{apiVersion: v1, kind: Deployment}]",
            "did you mean apiVersion: apps/v1, kind: Deployment?",
        ),
        (
            "kinds: [{apiVersion: v1, kind: Pod}, {apiVersion: v1, kind: Pod}]",
            "kinds[1]: Pod is also at kinds[0]",
        ),
        ("kinds: [{apiVersion: kyverno.io/v1, kind: Policy}]", "would share spec.policies"),
        ("kinds: [{apiVersion: x.io/v1, kind: Object}]", "kinds[0].table: spec.objects is reserved"),
        (
            "kinds: [{apiVersion: v1, kind: Secret}]",
            "kinds[0]: Secret is refused, because payloads are stored",
        ),
        ("report: [{apiVersion: v1, kind: secrets}]", "report[0]: Secret is refused"),
        (entry("child: {apiVersion: v1, kind: Secret}"), "kinds[0].child: Secret is refused"),
        (entry("child: {apiVersion: v1, kind: Namespace}"), "cannot be a child"),
        (entry("plural: secrets"), "kinds[0]: Secret is refused"),
        (entry("labelSelector: 'a in b'"), "kinds[0].labelSelector: expected key=value"),
        (entry("labelSelector: "), "kinds[0].labelSelector: expected a selector"),
        (entry("namespaces: []"), "kinds[0].namespaces: the list is empty"),
        (entry("namespaces: team-a"), "kinds[0].namespaces: expected a list"),
        (entry("namespaces: [no]"), "kinds[0].namespaces[0]: expected text: quote it"),
        (entry("ignore: [spec.replicas]"), "kinds[0].ignore[0]: 'spec.replicas' is not a JSON pointer"),
        (entry("ignore: [/metadata/name]"), "cannot be left out"),
        (entry("table: My-Table"), "kinds[0].table: 'My-Table' is not a table name"),
        (entry("neverDelete: false"), "kinds[0].neverDelete: unknown key"),
        (entry("skip: [{}]"), "kinds[0].skip[0]: give a name"),
        (
            entry("health: {ready: [{path: /a, oneof: [1]}]}"),
            "ready[0].oneof: unknown key: did you mean oneOf?",
        ),
        ("historyRetention: 90", "historyRetention: '90' is not a duration"),
        ("disconnectedAfter: 0s", "disconnectedAfter: it must be more than 0"),
        ("kinds:\n\t- a", "line 2: it has a tab"),
        ("identity:\xa0leaf\nkinds: []", "line 1: it has a no-break space"),
        ("- a", "expected a mapping"),
        ("{}\n---\n{}", "one YAML document"),
        ("\n", "the config is empty"),
        ("deleteAfter: 2026-13-45", "quote it"),
        (b"# caf\xe9\n{}", "save it as UTF-8"),
        pytest.param("- " * 100_000, "nested at most", id="deep"),
        pytest.param("#" * (1 << 21), "at most 1 MiB", id="large"),
    ],
)
def test_a_wrong_config_names_the_file_and_the_field_in_one_line(load, text, message):
    with pytest.raises(UsageError, match=rf"^\S+config\.yaml: .*{re.escape(message)}.*\Z"):
        load(text)


def test_a_missing_file_or_a_bad_watch_namespace_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match="No such file"):
        load_config(str(tmp_path / "absent.yaml"))
    for watch in ("a b", ","):
        with pytest.raises(UsageError, match="WATCH_NAMESPACE"):
            load_config(None, watch)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it_gives_the_same_config(load, encoding):
    text = "---\r\n# Café\r\ndeleteAfter: 1h30m\r\nkinds:\r\n---\r\n"
    assert load(text.encode(encoding)) == load(deleteAfter="5400s")


def test_an_anchor_can_be_amended_and_used_again(load):
    text = "kinds: [&a {apiVersion: v1, kind: Pod}, &b {<<: *a, kind: Node}, {<<: *b, kind: Service}]"
    assert [kind.name for kind in load(text).kinds[-3:]] == ["Pod", "Node", "Service"]


def test_each_example_in_the_manual_loads(load):
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text("utf-8")
    examples = re.findall("```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples and all(load(example).kinds for example in examples)


def test_what_a_leaf_needs_does_not_import_pydantic():
    modules = "children", "cleaning", "health", "overrides", "reports", "targets"
    imports = ", ".join(f"hubsync.model.{name}" for name in modules)
    code = f"import sys, {imports}; print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
