"""What goes up, and what a change is."""

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubsync.model.config import load_config
from hubsync.model.reports import NON_COMPLIANT, UNKNOWN, report
from tests.support import policy
from tests.support.reports import KINDS, condition, evaluated, managed_cluster


def test_versions_managers_and_heartbeat_times_are_no_change():
    def digest(version, state):
        cluster = managed_cluster("c", status=condition("Ready", state, lastHeartbeatTime=version))
        cluster["metadata"] |= {"resourceVersion": version, "managedFields": [{"time": version}]}
        return report(KINDS["ManagedCluster"], cluster).digest

    assert digest("1", "True") == digest("2", "True") != digest("2", "False")


def test_nothing_of_a_policy_goes_up_but_metadata_even_without_the_profile(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(
        "profiles: []\nreport: [{apiVersion: policy.open-cluster-management.io/v1, kind: Policy}]"
    )
    [kind] = load_config(str(path)).reports
    notes = {"kapp.k14s.io/original": "hunter2", "policy.open-cluster-management.io/standards": "NIST"}
    secret = policy("p", "ns", annotations=notes, password="hunter2") | {"status": {"details": "hunter2"}}
    sent = orjson.dumps(report(kind, secret).fields)
    assert b"hunter2" not in sent
    assert b"NIST" in sent


def test_another_groups_kind_cannot_take_a_well_known_name(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("profiles: []\nreport: [{apiVersion: kyverno.io/v1, kind: Policy}]")
    [kind] = load_config(str(path)).reports
    assert (kind.label, kind.compliance) == ("Policy.kyverno.io", None)


@pytest.mark.parametrize(
    ("value", "cause"), [("a\0b", "U+0000"), ("x" * (1 << 20), "1 MiB")], ids=["nul", "big"]
)
def test_an_object_that_cannot_be_stored_is_reported_by_name(value, cause):
    fields = report(KINDS["ManagedCluster"], managed_cluster("c", spec={"note": value})).fields
    assert cause in fields["problem"]
    assert "spec" not in fields["payload"]


@given(st.permutations(["Compliant", "NonCompliant", "Pending", None]))
def test_a_cluster_that_is_listed_twice_is_non_compliant_if_either_says_so(states):
    listed = [{"clustername": "c", "compliant": state} for state in states]
    twice = evaluated("p") | {"status": {"status": [*listed, 7, {"clustername": "d", "compliant": []}]}}
    assert report(KINDS["Policy"], twice).states == {"c": NON_COMPLIANT, "d": UNKNOWN}
