"""Probes, metrics and the alerts on them."""

import re
import shutil

import pytest
import yaml
from prometheus_client import generate_latest

from hubsync.runtime import metrics
from tests.deploy.manual import ROOT
from tests.deploy.workloads import Container
from tests.support import eventually, rule

RULES = ROOT / "deploy/alerts.yaml"
ALERTS = {each["alert"]: each for each in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
LAG = 'sync_lag_seconds_bucket{le="%s"}'
# alert: (series that must fire it, series that must not, more labels of the alert). A value a minute.
CASES = {
    "HubsyncDown": ({"leader": "1x5 stale"}, {"leader": "1x40"}, None),
    "HubsyncNoLeader": (
        {"leader": "0x40", "database_up": "1 0 " * 20 + "1"},
        {"leader": "0x40", "database_up": "0x40"},
        {},
    ),
    "HubsyncDatabaseDown": (
        {"database_up": "0x40"},
        {"database_up": "0x40", 'database_up{pod="b"}': "1x40"},
        {},
    ),
    "HubsyncProblems": ({"problems": "1x25 0 1x20"}, {"problems": "0x20 1x20"}, {}),
    "HubsyncHolds": ({"holds": "1x27 0 1x20"}, {"holds": "1x20 0x20"}, {}),
    "HubsyncLeavesDisconnected": ({"disconnected_leaves": "2x40"}, {"disconnected_leaves": "0x28 2x10"}, {}),
    "HubsyncSlow": (
        {LAG % "5": "0+8x40", LAG % "15": "0+10x40", LAG % "+Inf": "0+10x40"},
        {LAG % "5": "0+19x40", LAG % "15": "0+20x40", LAG % "+Inf": "0+20x40"},
        {},
    ),
    "HubsyncBacklog": (
        {'queue_depth{queue="apply"}': "5000x40"},
        {'queue_depth{queue="apply"}': "5000x20 0 5000x20"},
        {"queue": "apply"},
    ),
    "HubsyncErrors": (
        {'errors_total{cause="ApiError"}': "0+30x40"},
        {'errors_total{cause="ApiError"}': "0+5x40"},
        {"cause": "ApiError"},
    ),
}


def test_each_alert_fires_on_its_fault_and_not_on_a_near_miss(box):
    promtool = shutil.which("promtool") or pytest.skip("promtool is not installed")
    assert CASES.keys() == ALERTS.keys()

    def case(name, series, expected):
        inputs = [
            {
                "series": re.sub(r"^(\w+)\{?(.*?)\}?$", r'hubsync_\1{job="hubsync-hub",\2}', key),
                "values": values,
            }
            for key, values in series.items()
        ]
        check = {"eval_time": "30m", "alertname": name, "exp_alerts": expected}
        return {"interval": "1m", "input_series": inputs, "alert_rule_test": [check]}

    tests = []
    for name, (fault, near_miss, more) in CASES.items():
        labels = ALERTS[name]["labels"] | ({} if more is None else {"job": "hubsync-hub"} | more)
        firing = {"exp_labels": labels, "exp_annotations": ALERTS[name]["annotations"]}
        tests += [case(name, fault, [firing]), case(name, near_miss, [])]
    path = box.folder("alerts") / "tests.yaml"
    path.write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": tests}))
    done = box.run([promtool, "test", "rules", path], check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_runbook_and_a_row_in_the_docs_and_reads_only_metrics_that_exist():
    exported = set(re.findall(r"# TYPE (hubsync_\w+)", generate_latest().decode()))
    assert metrics.leader.describe()[0].name in exported
    page = (ROOT / "docs/monitoring.md").read_text()
    for name, alert in ALERTS.items():
        assert alert["annotations"]["runbook"]
        assert f"`{name}`" in page
        assert set(re.findall(r"hubsync_\w+", alert["expr"].replace("_bucket", ""))) <= exported


def test_only_the_leader_counts_the_fleet_and_an_outage_fails_no_probe(fleet, proxy):
    fleet.hub.apply(rule("good", fleet.namespace))
    for number in range(3):
        fleet.hub.apply(rule(f"bad-{number}", fleet.namespace, text="\0"))
    for name in ("a", "b"):
        fleet.sql("INSERT INTO hubsync.leaves (name, role) VALUES (%s, %s)", name, name)
    fleet.sql(
        "INSERT INTO hubsync.leaf_states (leaf, last_seen) SELECT name, now() - interval '1h' FROM hubsync.leaves"
    )
    fleet.sql("UPDATE hubsync.leaf_states SET recorded_labels = '{\"env\": \"prod\"}' WHERE leaf = 'a'")
    links = [proxy(fleet.postgres.port) for _ in range(2)]

    def start(link):
        variables = {"DATABASE_URL": link.url(fleet.database_url), "KUBECONFIG": str(fleet.hub.kubeconfig)}
        service = Container(fleet.box, "hub", ["run", "hub", "--metrics-address=:8384"], variables, {})
        fleet.services.append(service)
        return service.start()

    def state(service):
        found = service.metrics()
        return [found[name] for name in ("database_up", "leader", "problems", "holds", "disconnected_leaves")]

    links[1].drop()
    first, second = map(start, links)
    eventually(lambda: state(first), [1, 1, 3, 1, 2])
    found = first.metrics()
    assert min(found[name] for name in ("sync_lag_seconds_count", "errors_total", "writes_total")) > 0
    assert found["queue_depth"] == 0
    assert fleet.namespace not in first.get("/metrics")[1]

    eventually(lambda: (second.get("/healthz")[0], second.get("/readyz")[0]), (200, 503))
    links[1].heal()
    eventually(lambda: second.get("/readyz")[0], 200)
    assert state(second) == [1, 0, 0, 0, 0]

    links[0].drop()
    eventually(lambda: state(first), [0, 0, 0, 0, 0])
    eventually(lambda: state(second)[:2], [1, 1])
    assert (first.get("/healthz")[0], first.get("/readyz")[0]) == (200, 200)
