"""Which leaf gets what."""

from tests.support import eventually, never, obj, rule
from tests.support.states import annotate, finalizers, live, names, problems, settled

RBAC = "rbac.authorization.k8s.io"
CRD = "namespaceplacements.hubsync.io"


def directive(name, **spec):
    return obj("hubsync.io/v1alpha1", "NamespacePlacement", name, spec=spec)


def start(fleet, **options):
    hub = fleet.start_hub(**options)
    fleet.start_leaf("a", {"env": "prod"})
    fleet.start_leaf("b", {"env": "dev"})
    return hub


def holders(fleet, made):
    return "".join(leaf for leaf in "ab" if fleet.leaves[leaf].get(made))


def holds(fleet):
    return [hold for (hold,) in fleet.sql("SELECT id FROM fleet.holds")]


def test_a_directive_and_labels_move_copies_on_the_affected_leaves_only(placed):
    fleet, ns = placed, placed.namespace
    start(fleet)
    made = fleet.hub.apply(rule("r", ns))
    eventually(lambda: holders(fleet, made), "ab")
    untouched, row = fleet.leaves["a"].get(made), fleet.sql("SELECT xmin::text FROM spec.objects")

    placement = fleet.hub.apply(directive(ns, leaves=["a", "later"]))
    eventually(lambda: holders(fleet, made), "a")

    def status():
        found = fleet.hub.get(placement)["status"]
        assert found["observedGeneration"] == fleet.hub.get(placement)["metadata"]["generation"]
        assert found["conditions"][0]["status"] == "True"
        assert (found["selectedCount"], found["unselectedCount"]) == (
            len(found["selected"]),
            len(found["unselected"]),
        )
        return found["selected"], found["unselected"], found["unknown"]

    eventually(status, (["a"], ["b"], ["later"]))
    assert "later" in problems(fleet, "unknown-leaves")[ns]
    fleet.add_leaf("later")
    eventually(status, (["a", "later"], ["b"], []))
    assert problems(fleet, "unknown-leaves") == {}

    expression = {"key": "env", "operator": "In", "values": ["prod", "staging"]}
    fleet.hub.apply(directive(ns, leafSelector={"matchExpressions": [expression]}))
    eventually(status, (["a"], ["b", "later"], []))
    fleet.cli("leaf", "label", "b", "env=staging", "--overwrite")
    eventually(lambda: holders(fleet, made), "ab")
    fleet.cli("leaf", "label", "b", "env-", "--yes")
    eventually(lambda: holders(fleet, made), "a")
    assert fleet.leaves["a"].get(made) == untouched

    fleet.hub.apply(directive(ns, leaves=[]))
    eventually(lambda: holders(fleet, made), "")
    fleet.hub.apply(directive(ns, leafSelector={}))
    eventually(lambda: holders(fleet, made), "ab")
    assert fleet.sql("SELECT xmin::text FROM spec.objects") == row
    eventually(status, (["a", "b", "later"], [], []))
    writes = fleet.hub.writes()
    never(lambda: fleet.hub.writes() != writes, seconds=1.5)


def test_annotations_intersect_with_the_directive_and_a_bad_one_changes_nothing(placed):
    fleet, ns = placed, placed.namespace
    start(fleet)
    made = fleet.hub.apply(rule("r", ns, clusterReplicas=1))
    cluster_set = obj("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSet", ns, spec={})
    cluster_set["metadata"]["annotations"] = {"hubsync.io/leaf-selector": "env notin (prod)"}
    fleet.hub.apply(cluster_set)
    eventually(lambda: (holders(fleet, made), holders(fleet, cluster_set)), ("ab", "b"))
    untouched = fleet.leaves["b"].get(made)

    annotate(fleet.hub, made, {"hubsync.io/leaves": "b, c"})
    eventually(lambda: holders(fleet, made), "b")
    fleet.hub.patch(
        made,
        {
            "metadata": {"annotations": {"hubsync.io/leaf-selector": "env in ("}},
            "spec": {"clusterReplicas": 2},
        },
    )
    new = fleet.hub.apply(rule("new", ns, annotations={"hubsync.io/leaves": "Not_A_Leaf"}))
    eventually(lambda: set(problems(fleet, "refused")), {"r", "new"})
    settled(fleet, "a", "b")
    assert (holders(fleet, made), holders(fleet, new), holders(fleet, cluster_set)) == ("b", "", "b")
    assert fleet.leaves["b"].get(made) == untouched

    fleet.hub.apply(directive(ns, leaves=["a"]))
    eventually(lambda: holders(fleet, made), "")
    fleet.hub.delete(made)
    fleet.hub.delete(new)
    eventually(lambda: (live(fleet), problems(fleet, "refused")), ([], {}))


def grant(fleet, directive_verbs):
    """Returns a kubeconfig for all that the hub service needs, but with only these verbs on directives."""
    groups = ["", "apiextensions.k8s.io", "app.k8s.io"]
    groups += [f"{name}.open-cluster-management.io" for name in ("apps", "policy", "cluster", "hub-of-hubs")]
    rules = [
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["hubsync.io"], "resources": ["*"], "verbs": directive_verbs},
    ]
    name = fleet.namespace
    fleet.hub.apply(obj(f"{RBAC}/v1", "ClusterRole", name, rules=rules))
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": name}
    subjects = [{"kind": "ServiceAccount", "name": "hub", "namespace": name}]
    fleet.hub.apply(obj(f"{RBAC}/v1", "ClusterRoleBinding", name, roleRef=role, subjects=subjects))
    return {"KUBECONFIG": str(fleet.hub.kubeconfig_for(token=fleet.hub.service_account_token("hub", name)))}


def test_a_directive_governs_the_first_delivery_though_its_watch_never_brings_it(placed):
    fleet = placed
    fleet.start_hub(env=grant(fleet, ["list"]))
    fleet.add_leaf("b")
    settled(fleet)
    for number in range(10):
        ns = fleet.hub.create_namespace(f"{fleet.namespace}-{number}")["metadata"]["name"]
        fleet.hub.create(directive(ns, leaves=["a"]))
        fleet.hub.create(rule(f"r{number}", ns))
    eventually(lambda: len(live(fleet)), 10)
    assert fleet.sql(
        "SELECT count(*) FROM spec.objects o JOIN hubsync.placements p USING (namespace) WHERE p.revision < o.revision"
    ) == [(10,)]
    assert fleet.sql("SELECT DISTINCT verdict FROM hubsync.verdicts") == [("withdrawn",)]


def test_while_directives_cannot_be_read_new_objects_wait_and_deletions_do_not(placed):
    fleet, ns = placed, placed.namespace
    fleet.hub.apply(directive(ns, leaves=["a"]))
    old, doomed = (fleet.hub.apply(rule(name, ns)) for name in ("old", "doomed"))
    hub = start(fleet, env=grant(fleet, ["*"]))
    eventually(lambda: (holders(fleet, doomed), bool(finalizers(fleet, doomed))), ("a", True))

    hub.kill()
    grant(fleet, ["get"])
    new = fleet.hub.apply(rule("new", ns))
    hub.start()
    eventually(lambda: problems(fleet, "unreadable"))
    fleet.hub.delete(doomed)
    eventually(lambda: (fleet.hub.get(doomed), holders(fleet, doomed)), (None, ""))
    assert (live(fleet), holders(fleet, old)) == (["old"], "a")

    grant(fleet, ["*"])
    eventually(lambda: (holders(fleet, new), problems(fleet, "unreadable")), ("a", {}))


def test_a_removed_directive_stays_in_force_until_confirmed_or_its_namespace_is_empty(placed):
    fleet, ns = placed, placed.namespace
    placement = fleet.hub.apply(directive(ns, leaves=["a"]))
    made = fleet.hub.apply(rule("r", ns))
    start(fleet)
    eventually(lambda: holders(fleet, made), "a")

    def remove_and_see_it_held(removed):
        fleet.hub.delete(removed)
        eventually(lambda: holds(fleet), [f"placement/{ns}"])
        settled(fleet, "a", "b")
        assert names(fleet.leaves["b"]) == []

    remove_and_see_it_held(placement)
    fleet.hub.apply(directive(ns, leaves=["a"]))
    eventually(lambda: holds(fleet), [])

    remove_and_see_it_held(placement)
    fleet.hub.delete(made)
    eventually(lambda: holds(fleet), [])

    fleet.hub.apply(directive(ns, leaves=["a"]))
    eventually(lambda: fleet.sql("SELECT selected FROM fleet.namespace_placements"), [(["a"],)])
    remove_and_see_it_held(fleet.hub.get("CustomResourceDefinition", CRD))
    never(lambda: not holds(fleet), seconds=1.5)
    fleet.hub.apply(rule("r", ns))
    eventually(lambda: holders(fleet, made), "a")
    settled(fleet, "a", "b")
    assert holders(fleet, made) == "a"
    fleet.cli("holds", "confirm", f"placement/{ns}", "--yes")
    eventually(lambda: holders(fleet, made), "ab")


def test_an_invalid_directive_delivers_nothing_new_and_stops_no_other_namespace(placed):
    fleet, ns = placed, placed.namespace
    stages = [{"name": "slow", "leafSelector": {}, "soak": "99999d"}]
    placement = fleet.hub.apply(directive(ns, leaves=["b"], rollout={"stages": stages}))
    fleet.hub.apply(rule("waiting", ns))
    hub = fleet.start_hub()
    settled(fleet)
    eventually(lambda: fleet.hub.get(placement)["status"]["conditions"][0]["status"], "False")
    for replicas in (1, 2):
        brief = fleet.hub.apply(rule("brief", ns, clusterReplicas=replicas))
    fleet.hub.delete(brief)
    fleet.hub.apply(rule("other", "default"))
    eventually(
        lambda: fleet.sql("SELECT name, deleted FROM spec.objects ORDER BY 1"),
        [("brief", True), ("other", False)],
    )
    assert fleet.sql("SELECT name FROM history.objects") == []

    fleet.hub.apply(directive(ns, leaves=["b"]))
    eventually(lambda: live(fleet), ["other", "waiting"])
    fleet.hub.patch_status(placement, {"conditions": ["edited by hand"]})
    eventually(lambda: fleet.hub.get(placement)["status"]["conditions"][0]["status"], "True")
    assert hub.running


def test_what_happens_while_a_leaf_is_away_deletes_no_more_and_no_less_than_it_should(fleet):
    leaf, ns = fleet.leaves["a"], fleet.namespace
    fleet.start_hub()
    service = fleet.start_leaf("a", {"env": "prod"})
    fleet.hub.apply(rule("selected", ns, annotations={"hubsync.io/leaf-selector": "env=prod"}))
    kept, restored = (fleet.hub.apply(rule(name, ns)) for name in ("kept", "restored"))
    eventually(lambda: names(leaf), ["kept", "restored", "selected"])
    service.stop()

    saved = leaf.get(restored)
    leaf.delete(restored)
    leaf.create(rule("restored", ns, **{key: saved["metadata"][key] for key in ("labels", "annotations")}))
    annotate(fleet.hub, kept, {"hubsync.io/keep": "true"})
    fleet.hub.delete(kept)
    eventually(lambda: fleet.hub.get(kept), None)
    fleet.hub.apply(rule("kept", ns, annotations={"hubsync.io/leaves": "b"}))
    eventually(lambda: fleet.value("SELECT count(*) FROM spec.objects WHERE name = 'kept'"), 2)
    service.start()
    settled(fleet, "a")
    fleet.hub.delete(restored)
    eventually(lambda: names(leaf), ["kept", "selected"])

    service.stop()
    fleet.cli("leaf", "remove", "a")
    fleet.add_leaf("a")
    fleet.start_leaf("a")
    eventually(lambda: holds(fleet), ["labels/a"])
    settled(fleet, "a")
    assert names(leaf) == ["kept", "selected"]
