"""Uninstalling, and finalizers that we may not touch."""

from tests.faults.rights import account, grant
from tests.faults.scene import RULES
from tests.support import config_map, eventually, never, policy, rule
from tests.support.states import HOH, finalizers, live, names, problems, settled

OURS = f"{HOH}/placementrule-cleanup"
THEIRS = "example.com/theirs"


def release(fleet, *args, **env):
    return fleet.cli("release", *args, env={"DATABASE_URL": "", **env}, check=False)


def test_uninstalling_leaves_no_finalizer_and_leaves_keep_their_objects(fleet):
    """Failure case 11."""
    space, cluster = fleet.namespace, fleet.leaves["a"]
    web = fleet.hub.apply(rule("web", space, finalizers=[THEIRS], clusterReplicas=1))
    audit = fleet.hub.apply(policy("audit", space))
    former = fleet.hub.apply(config_map("former", space, finalizers=[f"{HOH}/configmap-cleanup"]))
    hub, leaf = fleet.start_hub(), fleet.start_leaf("a")
    eventually(lambda: OURS in finalizers(fleet, web) and finalizers(fleet, audit))
    settled(fleet, "a")

    early = release(fleet, "--kind", "placementrules")
    assert early.returncode == 1
    assert "a hub service is putting our finalizers back" in early.stderr
    assert finalizers(fleet, former)
    assert "serves no kind 'Polcy'" in release(fleet, "--kind", "Polcy").stderr

    hub.stop()
    fleet.hub.delete(audit)
    done = release(fleet)
    assert (done.returncode, done.stdout.count("released 1")) == (0, 3)
    assert [finalizers(fleet, web), finalizers(fleet, former), fleet.hub.get(audit)] == [[THEIRS], [], None]
    assert cluster.get(audit)
    leaf.stop()

    # As on a middle tier, the copy has both roles' traces.
    copy = cluster.patch(web, {"metadata": {"finalizers": [OURS]}})
    assert release(fleet, "--leaf", KUBECONFIG=cluster.kubeconfig).returncode == 0
    left = cluster.get(web)
    assert (left["metadata"]["uid"], left["spec"]) == (copy["metadata"]["uid"], copy["spec"])
    assert left["metadata"]["finalizers"] == [OURS]
    for each in (left, cluster.get(audit)):
        assert not {"labels", "annotations"} & each["metadata"].keys()
    assert cluster.get("ConfigMap", "hubsync-leaf", "kube-system") is None

    cluster.patch(web, {"metadata": {key: copy["metadata"][key] for key in ("labels", "annotations")}})
    assert release(fleet, KUBECONFIG=cluster.kubeconfig).returncode == 0
    metadata = cluster.get(web)["metadata"]
    assert (metadata.get("finalizers"), metadata["annotations"]) == (None, copy["metadata"]["annotations"])


def test_a_finalizer_that_we_may_not_release_is_a_problem_and_few_rights_do_for_release(fleet):
    space = fleet.namespace
    kubeconfig = fleet.hub.kubeconfig_for(token=account(fleet.hub, space))
    grant(fleet.hub, space, ["get"], ["namespaces", "customresourcedefinitions"], everywhere=True)
    grant(fleet.hub, space, ["get", "list", "watch", "patch"], ["placementrules"])
    made = [fleet.hub.apply(rule(name, space)) for name in ("first", "second")]
    unwatched = fleet.hub.apply(rule("unwatched", "default", finalizers=[OURS]))
    hub = fleet.start_hub(RULES, env={"KUBECONFIG": kubeconfig, "WATCH_NAMESPACE": space})
    eventually(lambda: [finalizers(fleet, each) for each in made], [[OURS]] * 2)

    grant(fleet.hub, space, ["get", "list", "watch"], ["placementrules"])
    fleet.hub.delete(made[0])
    assert 'grant "patch"' in eventually(lambda: problems(fleet, "finalizer")["first"])
    assert live(fleet) == ["second"]
    never(lambda: fleet.hub.get(made[0]) is None, seconds=0.2)
    settings = {key: hub.env[key] for key in ("KUBECONFIG", "WATCH_NAMESPACE", "HUBSYNC_CONFIG")}
    refused = release(fleet, **settings)
    assert refused.returncode == 1
    assert 'grant "patch"' in refused.stderr

    grant(fleet.hub, space, ["get", "list", "watch", "patch"], ["placementrules"])
    eventually(lambda: names(fleet.hub, namespace=space), ["second"])
    eventually(lambda: problems(fleet, "finalizer"), {})
    hub.stop()
    assert release(fleet, **settings).returncode == 0
    assert [finalizers(fleet, made[1]), finalizers(fleet, unwatched)] == [[], [OURS]]
