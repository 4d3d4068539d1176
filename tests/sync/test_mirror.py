"""From the top hub into the tables."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.support import config_map, crd, eventually, never, obj, policy, rule
from tests.support.states import HOH, annotate, finalizers, live, problems, settled

OURS = f"{HOH}/placementrule-cleanup"


def test_only_a_change_of_payload_writes_and_only_content_moves_the_generation(fleet):
    """Promise 2."""
    fleet.start_hub()
    made = fleet.hub.apply(policy("p", fleet.namespace))
    eventually(lambda: finalizers(fleet, made), [f"{HOH}/policy-cleanup"])

    def row():
        return fleet.sql("SELECT revision, generation, xmin::text FROM spec.policies WHERE name = 'p'")[0]

    def after(change):
        before = row()
        change()
        # One watch brings both, in order.
        marker = fleet.hub.apply(policy(f"marker-{len(live(fleet, 'policies'))}", fleet.namespace))
        eventually(lambda: marker["metadata"]["name"] in live(fleet, "policies"))
        return row()[0] > before[0], row()[1] - before[1], row()[2] != before[2]

    assert after(lambda: fleet.hub.patch_status(made, {"compliant": "Compliant"})) == (False, 0, False)
    assert after(lambda: annotate(fleet.hub, made, {"argocd.argoproj.io/tracking-id": "x"})) == (
        False,
        0,
        False,
    )
    assert after(lambda: fleet.hub.patch(made, {"metadata": {"labels": {"a": "b"}}})) == (True, 0, True)
    templates = {"spec": {"policy-templates": [{"objectDefinition": {"unknown": 1}}]}}
    assert after(lambda: fleet.hub.patch(made, templates)) == (True, 1, True)
    payload = fleet.value("SELECT payload FROM spec.policies WHERE name = 'p'")
    assert set(payload) == {"apiVersion", "kind", "metadata", "spec"}
    assert set(payload["metadata"]) == {"name", "namespace", "labels", "creationTimestamp"}


def test_history_has_every_version_of_a_quick_run_of_edits(fleet):
    fleet.start_hub()
    settled(fleet)
    for replicas in range(6):
        fleet.hub.apply(rule("r", fleet.namespace, clusterReplicas=replicas))
    eventually(lambda: fleet.sql("SELECT generation FROM spec.placementrules"), [(6,)])
    history = fleet.sql(
        "SELECT (payload #>> '{spec,clusterReplicas}')::int, revision, until_revision FROM history.objects ORDER BY 2"
    )
    assert [replicas for replicas, *_ in history] == list(range(5))
    ends = [revision for _, revision, _ in history[1:]] + [fleet.value("SELECT revision FROM spec.objects")]
    assert [until for *_, until in history] == ends


def test_history_and_tombstone_payloads_are_pruned_but_a_tombstone_stays(fleet):
    hub = fleet.start_hub()
    made = fleet.hub.apply(rule("r", fleet.namespace))
    eventually(lambda: live(fleet), ["r"])
    fleet.hub.delete(made)
    eventually(lambda: live(fleet), [])
    hub.stop()
    fleet.sql("UPDATE history.objects SET valid_until = now() - interval '91 days'")
    fleet.sql("UPDATE spec.objects SET updated_at = now() - interval '91 days'")
    hub.start()
    eventually(lambda: fleet.sql("SELECT name, deleted, payload FROM spec.objects"), [("r", True, None)])
    assert fleet.sql("SELECT * FROM history.objects") == []


def test_other_controllers_finalizers_are_never_clobbered(fleet):
    fleet.start_hub()
    settled(fleet)

    def create_and_race(number):
        made = fleet.hub.create(rule(f"r{number}", fleet.namespace, finalizers=["a.example.com/x"]))
        fleet.hub.patch(made, [{"op": "add", "path": "/metadata/finalizers/-", "value": "b.example.com/x"}])
        return made

    with ThreadPoolExecutor(4) as pool:
        rules = list(pool.map(create_and_race, range(20)))
    for made in rules:
        eventually(
            lambda made=made: sorted(finalizers(fleet, made)), ["a.example.com/x", "b.example.com/x", OURS]
        )
    fleet.hub.delete(rules[0])
    eventually(lambda: finalizers(fleet, rules[0]), ["a.example.com/x", "b.example.com/x"])
    assert "r0" not in live(fleet)


def test_a_finalizer_comes_off_only_after_the_tombstone_is_committed(fleet):
    """Promise 3."""
    hub = fleet.start_hub()
    down, blocked = (fleet.hub.apply(rule(name, fleet.namespace)) for name in ("down", "blocked"))
    eventually(lambda: finalizers(fleet, down) + finalizers(fleet, blocked), [OURS, OURS])

    with psycopg.connect(fleet.database_url) as blocker:
        blocker.execute("SELECT FROM hubsync.feed FOR UPDATE")
        fleet.hub.delete(blocked)
        never(lambda: fleet.hub.get(blocked) is None)
    eventually(lambda: fleet.hub.get(blocked), None)
    assert live(fleet) == ["down"]

    hub.kill()
    fleet.hub.delete(down)
    assert finalizers(fleet, down) == [OURS]
    hub.start()
    eventually(lambda: fleet.hub.get(down), None)
    assert live(fleet) == []


def test_an_object_that_stops_matching_is_tombstoned_and_released_and_can_return(fleet):
    hub = fleet.start_hub({"labelSelector": "fleet=true"})
    seen, missed = (
        fleet.hub.apply(rule(name, fleet.namespace, labels={"fleet": "true"})) for name in ("seen", "missed")
    )
    outside = fleet.hub.apply(rule("outside", fleet.namespace))
    eventually(lambda: finalizers(fleet, seen) + finalizers(fleet, missed), [OURS, OURS])

    fleet.hub.patch(seen, {"metadata": {"labels": {"fleet": "no"}}})
    eventually(lambda: finalizers(fleet, seen), [])
    assert live(fleet) == ["missed"]

    hub.kill()
    fleet.hub.patch(missed, {"metadata": {"labels": {"fleet": None}}})
    fleet.hub.patch(seen, {"metadata": {"labels": {"fleet": "true"}}})
    hub.start()
    eventually(lambda: (finalizers(fleet, seen), finalizers(fleet, missed)), ([OURS], []))
    assert live(fleet) == ["seen"]
    assert finalizers(fleet, outside) == []
    assert fleet.sql("SELECT * FROM fleet.holds") == []


def test_only_watched_namespaces_are_mirrored_and_what_controllers_make_is_skipped(fleet):
    other = fleet.hub.create_namespace(f"{fleet.namespace}-other")["metadata"]["name"]
    owner = fleet.hub.apply(policy("root", fleet.namespace))
    owned = rule("owned", fleet.namespace)
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"name": "root", "controller": True}
    owned["metadata"]["ownerReferences"] = [reference | {"uid": owner["metadata"]["uid"]}]
    replica = policy(
        "replica", fleet.namespace, labels={"policy.open-cluster-management.io/root-policy": "x"}
    )
    for skipped in (
        owned,
        replica,
        rule("elsewhere", other),
        config_map("kube-root-ca.crt", fleet.namespace),
    ):
        fleet.hub.apply(skipped)
    fleet.hub.apply(config_map("settings", "default"))
    config = {"kinds": [{"apiVersion": "v1", "kind": "ConfigMap", "finalizer": False}]}
    fleet.start_hub(config, env={"WATCH_NAMESPACE": f"{fleet.namespace}, default"})
    settled(fleet)
    assert live(fleet, "objects") == ["root", "settings"]
    assert "finalizers" not in fleet.hub.get("ConfigMap", "settings", "default")["metadata"]


def test_a_new_kind_gets_its_table_when_its_crd_arrives_even_if_its_name_is_taken(fleet):
    kinds = [{"apiVersion": "example.com/v1", "kind": "Policy", "table": "example_policies"}]
    fleet.start_hub({"kinds": [*kinds, {"apiVersion": "example.com/v1", "kind": "Octopus"}]})
    fleet.hub.apply(policy("same", fleet.namespace))
    settled(fleet)
    fleet.hub.install_crds(
        [crd("example.com/v1", "Policy", "policies"), crd("example.com/v1", "Octopus", "octopi")]
    )
    for kind in ("Policy", "Octopus"):
        fleet.hub.apply(obj("example.com/v1", kind, "same", fleet.namespace, spec={}))
    eventually(
        lambda: fleet.sql("SELECT tableoid::regclass::text, kind FROM spec.objects ORDER BY 1"),
        [
            ("spec.example_policies", "Policy.example.com"),
            ("spec.octopi", "Octopus"),
            ("spec.policies", "Policy"),
        ],
    )


def test_an_object_that_cannot_be_stored_is_one_problem_with_an_event(fleet):
    """Promise 7."""
    bad = fleet.hub.apply(rule("bad", fleet.namespace, schedulerName="a\0b"))
    fleet.hub.apply(rule("good", fleet.namespace, schedulerName=r"a\u0000b"))
    fleet.start_hub()
    assert "U+0000" in eventually(lambda: problems(fleet, "refused")["bad"])
    eventually(lambda: live(fleet), ["good"])
    [event] = eventually(lambda: fleet.hub.list("Event", fleet.namespace))
    assert (event["involvedObject"]["uid"], event["type"]) == (bad["metadata"]["uid"], "Warning")

    fleet.hub.patch(bad, {"spec": {"schedulerName": "ab"}})
    eventually(lambda: (live(fleet), problems(fleet, "refused")), (["bad", "good"], {}))


def test_a_service_without_rights_or_a_server_says_so_in_a_line_and_recovers(fleet, proxy):
    gate = proxy(fleet.hub.port)
    gate.drop()
    token = fleet.hub.service_account_token("hubsync", fleet.namespace)
    hub = fleet.start_hub(env={"KUBECONFIG": str(fleet.hub.kubeconfig_for(token=token, port=gate.port))})
    fleet.hub.apply(rule("r", fleet.namespace))
    eventually(lambda: f"127.0.0.1:{gate.port}" in hub.log)
    gate.heal()
    eventually(lambda: "HTTP 403" in hub.log)

    subject = {"kind": "ServiceAccount", "name": "hubsync", "namespace": fleet.namespace}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    fleet.hub.apply(
        obj(
            "rbac.authorization.k8s.io/v1",
            "ClusterRoleBinding",
            fleet.namespace,
            subjects=[subject],
            roleRef=role,
        )
    )
    eventually(lambda: live(fleet), ["r"])
    assert token not in hub.log
