"""wait and verify, on a running fleet, as hubsync_reader."""

import json

import yaml

from tests.support import obj, rule


def test_wait_returns_only_once_the_leaf_has_what_the_hub_has(fleet, hubsync, reader):
    hub, leaf = fleet.start_hub(), fleet.start_leaf("a")
    place = ("--kubeconfig", str(fleet.hub.kubeconfig))
    web = ("placementrule/web", "-n", fleet.namespace, *place)

    def waiting(*arguments):
        rows = json.loads(hubsync("wait", *arguments, "--timeout=0", "-ojson", status=1).out)["waiting"]
        return [(row["leaf"], row["state"], row["message"]) for row in rows]

    made = fleet.hub.apply(rule("web", fleet.namespace, clusterReplicas=1))
    assert hubsync("wait", *web, "--timeout=60s").out == "applied on 1 leaf\n"
    assert fleet.leaves["a"].get(made)["spec"] == {"clusterReplicas": 1}
    hubsync("wait", *place, "--timeout=60s")
    fleet.add_leaf("absent")
    assert [leaf for leaf, *_ in waiting(*web)] == ["absent"]
    assert hubsync("wait", *web, "--leaf=a", "--timeout=60s").out == "applied on 1 leaf\n"
    fleet.cli("leaf", "remove", "absent")
    assert "not on the hub" in hubsync("wait", "placementrule/typo", *place, status=1).err
    assert "top hub" in hubsync("wait", "--kubeconfig", str(fleet.leaves["a"].kubeconfig), status=1).err

    hub.freeze()
    fleet.hub.apply(rule("web", fleet.namespace, clusterReplicas=2))
    assert waiting(*web) == waiting(*place) == [(None, "pending", "the contents differ")]
    hub.thaw()
    hubsync("wait", *place, "--timeout=60s")
    assert fleet.leaves["a"].get(made)["spec"] == {"clusterReplicas": 2}

    leaf.freeze()
    fleet.hub.delete(made)
    assert "not applied everywhere" in hubsync("wait", *web, "--timeout=1s", status=1).err
    leaf.thaw()
    hubsync("wait", *web, "--timeout=60s")
    assert fleet.leaves["a"].get(made) is None


def test_wait_does_not_call_an_object_absent_before_a_hub_service_has_started(fleet, hubsync, reader):
    fleet.hub.apply(rule("web", fleet.namespace))
    web = ("placementrule/web", "-n", fleet.namespace, "--kubeconfig", str(fleet.hub.kubeconfig))
    assert "the hub service is not in sync" in hubsync("wait", *web, "--timeout=0", status=1).out


def test_verify_finds_every_sort_of_difference(fleet, hubsync, reader):
    fleet.hub.install_crds([crd for crd in yaml.safe_load_all(hubsync("crds").out) if crd])
    hub = fleet.start_hub()
    place = ("--kubeconfig", str(fleet.hub.kubeconfig))
    made = {
        name: fleet.hub.apply(rule(name, fleet.namespace)) for name in ("same", "edited", "gone", "corrupt")
    }
    fleet.hub.apply(rule("filtered", "kube-system"))
    hubsync("wait", *place, "--timeout=60s")
    assert "equal" in hubsync("verify", *place).err

    hub.stop()
    fleet.hub.apply(rule("edited", fleet.namespace, clusterReplicas=2))
    fleet.hub.apply(rule("new", fleet.namespace))
    fleet.hub.apply(obj("hubsync.io/v1alpha1", "NamespacePlacement", fleet.namespace, spec={"leaves": ["a"]}))
    fleet.hub.delete(made["gone"])
    fleet.sql("""UPDATE spec.objects SET payload = payload || '{"x": 1}' WHERE name = 'corrupt'""")
    rows = json.loads(hubsync("verify", *place, "-ojson", status=1).out)
    assert {row["name"]: row["difference"] for row in rows} == {
        "corrupt": "the contents differ",
        "edited": "the contents differ",
        "gone": "in the tables, but not on the hub",
        "new": "on the hub, but not in the tables",
        fleet.namespace: "on the hub, but not in the tables",
    }
