"""From the leaves' API servers to SQL, and back to the hub's objects."""

from hubsync.model.rollups import ROLLUPS, holds
from hubsync.sandbox import samples
from tests.support import eventually, never, obj, policy, rule
from tests.support.reports import CLUSTERS, compliance, condition, managed_cluster

LINK = "clusterlink.net/v1alpha1"
STATUSES = (
    "SELECT leaf_hub_name, cluster_name, compliance FROM status.compliance WHERE NOT local ORDER BY 1, 2"
)


def copy_on(fleet, leaf, made):
    return eventually(lambda: fleet.leaves[leaf].get(made))


def status_of(fleet, made):
    return fleet.hub.get(made).get("status") or {}


def listed(fleet, *leaves):
    query = "SELECT bool_and(believed) AND count(DISTINCT leaf) = %s FROM hubsync.report_trust"
    eventually(lambda: fleet.value(query, len(leaves)))


def test_status_goes_up_and_back_is_quiet_on_restart_and_survives_an_outage(fleet):
    hub, service, _ = fleet.start_hub(), fleet.start_leaf("a"), fleet.start_leaf("b")
    a, ns = fleet.leaves["a"], fleet.namespace
    guard, web = fleet.hub.apply(policy("guard", ns)), fleet.hub.apply(rule("web", ns))
    wide = fleet.hub.apply(obj(f"{CLUSTERS}/v1beta1", "Placement", "wide", ns, spec={}))
    for name, state in (("a", "Compliant"), ("b", "NonCompliant")):
        leaf = fleet.leaves[name]
        leaf.create(managed_cluster("local", labels={"on": name}))
        leaf.patch_status(copy_on(fleet, name, guard), compliance(local=state))
        leaf.patch_status(copy_on(fleet, name, web), {"decisions": [{"clusterName": "local"}]})
        leaf.patch_status(copy_on(fleet, name, wide), {"numberOfSelectedClusters": 1})
    labels = {f"{CLUSTERS}/placement": "wide"}
    decision = a.create(obj(f"{CLUSTERS}/v1beta1", "PlacementDecision", "wide-1", ns, labels=labels))
    a.patch_status(decision, {"decisions": [{"clusterName": "local"}]})
    a.create(policy("replica", ns, labels={"policy.open-cluster-management.io/root-policy": "x"}))
    # It inherits our markers, and is no copy for that.
    own = a.create(policy("own", ns, annotations=a.get(guard)["metadata"]["annotations"]))
    bad = a.create(managed_cluster("bad", spec={"note": "a\0b"}))

    eventually(lambda: fleet.sql(STATUSES), [("a", "local", "compliant"), ("b", "local", "non_compliant")])
    eventually(
        lambda: fleet.sql("SELECT name, leaf, cluster FROM fleet.placements ORDER BY 1, 2"),
        [("web", "a", "local"), ("web", "b", "local"), ("wide", "a", "local")],
    )
    eventually(
        lambda: fleet.sql("SELECT name, leaf FROM fleet.policies ORDER BY 1"), [("guard", None), ("own", "a")]
    )
    eventually(
        lambda: fleet.sql("SELECT name, message ~ 'U.0000' FROM hubsync.report_problems"), [("bad", True)]
    )
    assert fleet.sql("SELECT DISTINCT revision, current FROM fleet.policy_leaves WHERE NOT local") == [
        (fleet.value("SELECT revision FROM spec.policies"), True)
    ]
    assert fleet.sql("SELECT DISTINCT id::text FROM status.placementrules") == [(web["metadata"]["uid"],)]
    worst_first = [
        {"clustername": "local", "clusternamespace": "b", "compliant": "NonCompliant"},
        {"clustername": "local", "clusternamespace": "a", "compliant": "Compliant"},
    ]
    eventually(lambda: status_of(fleet, guard), {"compliant": "NonCompliant", "status": worst_first})
    decisions = [{"clusterName": "local", "clusterNamespace": leaf} for leaf in "ab"]
    eventually(lambda: status_of(fleet, web), {"decisions": decisions})
    eventually(lambda: status_of(fleet, wide), {"numberOfSelectedClusters": 2})

    def written():
        tables = (
            "hubsync.reported",
            "hubsync.policy_states",
            "hubsync.policy_counts",
            "history.policy_states",
        )
        return [
            fleet.sql(f"SELECT xmin::text FROM {table} ORDER BY 1") for table in tables
        ], fleet.hub.writes()

    before, holder = written(), "SELECT holder FROM hubsync.leaf_states WHERE leaf = 'a'"
    former = fleet.value(holder)
    hub.restart()
    service.restart()
    eventually(lambda: fleet.value(holder) not in (None, former) and hub.log.count("synced") == 2)
    listed(fleet, "a", "b")
    never(lambda: written() != before, seconds=1.5)

    service.kill()
    for gone in (own, bad, managed_cluster("local")):
        a.delete(gone)
    service.start()
    eventually(lambda: fleet.sql("SELECT leaf, labels FROM fleet.clusters"), [("b", {"on": "b"})])
    eventually(lambda: fleet.sql("SELECT name FROM fleet.policies"), [("guard",)])
    assert fleet.sql("SELECT * FROM hubsync.report_problems") == []

    # As a failover that a pooler hid would leave it.
    listed(fleet, "a", "b")
    fleet.sql("""
        DELETE FROM hubsync.reported WHERE kind = 'ManagedCluster';
        UPDATE hubsync.report_kinds SET serial = 0, objects = 0 WHERE kind = 'ManagedCluster';
        SELECT hubsync.feed_advance()
    """)
    eventually(lambda: fleet.sql("SELECT leaf FROM fleet.clusters"), [("b",)])

    # What the hub wrote is taken back, even if the last report went while it was down.
    hub.stop()
    fleet.cli("leaf", "remove", "a")
    fleet.cli("leaf", "remove", "b")
    hub.start()
    eventually(lambda: [status_of(fleet, made) for made in (guard, web, wide)], [{}] * 3)
    eventually(lambda: fleet.sql("SELECT * FROM hubsync.rolled_up"), [])


def test_a_silent_leafs_clusters_turn_unknown_in_sql_and_on_the_hub(fleet):
    fleet.start_hub({"disconnectedAfter": "2s"})
    service, leaf = fleet.start_leaf("a"), fleet.leaves["a"]
    guard = fleet.hub.apply(policy("guard", fleet.namespace))
    leaf.patch_status(leaf.create(managed_cluster("x")), condition("ManagedClusterConditionAvailable"))
    leaf.patch_status(copy_on(fleet, "a", guard), compliance(x="Compliant"))

    def seen():
        states = fleet.sql("SELECT state, compliance FROM fleet.clusters, status.compliance")
        return states, status_of(fleet, guard).get("compliant")

    eventually(seen, ([("available", "compliant")], "Compliant"))
    service.freeze()
    eventually(seen, ([("unknown", "unknown")], None))
    assert status_of(fleet, guard) == {"status": [{"clustername": "x", "clusternamespace": "a"}]}
    silent = fleet.value("SELECT now()")
    service.thaw()
    eventually(seen, ([("available", "compliant")], "Compliant"))
    assert (
        fleet.value("SELECT compliance FROM fleet.compliance_history WHERE during @> %s", silent) == "unknown"
    )


def test_a_report_that_races_a_delete_brings_nothing_back_and_another_writer_is_left_alone(fleet):
    hub, _ = fleet.start_hub(), fleet.start_leaf("a")
    leaf = fleet.leaves["a"]
    doomed, theirs, too, ours = (fleet.hub.apply(rule(name, fleet.namespace)) for name in "dtuo")
    local = {"decisions": [{"clusterName": "near"}]}
    for made in (theirs, too):
        fleet.hub.patch_status(made, local)
    copies = [copy_on(fleet, "a", made) for made in (doomed, theirs, too, ours)]

    # The brake keeps the copy, and so its reports, alive after the delete.
    fleet.cli("pause")
    fleet.hub.delete(doomed)
    eventually(lambda: fleet.hub.get(doomed), None)
    tombstone = fleet.sql("SELECT xmin::text, * FROM spec.placementrules WHERE deleted")
    for copy in copies:
        leaf.patch_status(copy, {"decisions": [{"clusterName": "far"}]})
    eventually(
        lambda: status_of(fleet, ours), {"decisions": [{"clusterName": "far", "clusterNamespace": "a"}]}
    )
    assert fleet.value("SELECT count(*) FROM status.placementrules") == 4
    fleet.cli("resume")
    eventually(lambda: fleet.value("SELECT count(*) FROM status.placementrules"), 3)
    assert fleet.hub.get(doomed) is None
    assert fleet.sql("SELECT xmin::text, * FROM spec.placementrules WHERE deleted") == tombstone != []
    assert status_of(fleet, theirs) == status_of(fleet, too) == local

    # A controller with nothing to say owns no field. Once it has wiped ours twice, it has the last word.
    def decide(copy, cluster):
        leaf.patch_status(copy, {"decisions": [{"clusterName": cluster}]})

    def decided(made, cluster):
        eventually(lambda: status_of(fleet, made)["decisions"][0]["clusterName"], cluster)

    fleet.hub.patch_status(ours, {"decisions": None})
    decide(copies[3], "again")
    decided(ours, "again")
    fleet.hub.patch_status(ours, {"decisions": None})
    decide(copies[3], "in-vain")
    later = fleet.hub.apply(rule("later", fleet.namespace))
    decide(copy_on(fleet, "a", later), "far")
    decided(later, "far")
    never(lambda: status_of(fleet, ours), seconds=0.3)
    assert hub.log.count("another controller writes") == 1


def test_a_kind_that_a_leaf_cannot_read_keeps_its_rows_and_is_not_believed(fleet):
    leaf, rbac = fleet.leaves["a"], "rbac.authorization.k8s.io"
    leaf.create(managed_cluster("x"))
    fleet.start_hub({"profiles": [], "report": [{"apiVersion": f"{CLUSTERS}/v1", "kind": "ManagedCluster"}]})
    service = fleet.start_leaf("a")
    eventually(lambda: fleet.sql("SELECT name, stale FROM fleet.clusters"), [("x", False)])
    service.stop()

    leaf.delete(managed_cluster("x"))
    leaf.create_namespace(fleet.namespace)
    kubeconfig = leaf.kubeconfig_for(token=leaf.service_account_token("reporter", fleet.namespace))
    role = obj(
        f"{rbac}/v1",
        "ClusterRole",
        "reporter",
        rules=[{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}],
    )
    leaf.apply(role)
    subjects = [{"kind": "ServiceAccount", "name": "reporter", "namespace": fleet.namespace}]
    reference = {"apiGroup": rbac, "kind": "ClusterRole", "name": "reporter"}
    leaf.apply(obj(f"{rbac}/v1", "ClusterRoleBinding", "reporter", subjects=subjects, roleRef=reference))
    fleet.start_leaf("a", env={"KUBECONFIG": str(kubeconfig)})
    eventually(lambda: "HTTP 403" in fleet.value("SELECT message FROM hubsync.report_problems"))
    assert fleet.sql("SELECT name, stale FROM fleet.clusters") == [("x", True)]

    role["rules"][0]["apiGroups"].append(CLUSTERS)
    leaf.apply(role)
    eventually(
        lambda: fleet.sql("SELECT name FROM fleet.clusters UNION SELECT kind FROM hubsync.report_problems"),
        [],
    )


def test_an_import_is_followed_link_by_link_once_clusterlink_is_installed(fleet, new_cluster):
    here, ns = fleet.leaves["a"], fleet.namespace
    there = fleet.leaves["b"] = new_cluster(crds=[])
    there.create_namespace(ns)
    service = there.create(obj("v1", "Service", "db", ns, spec={"ports": [{"port": 5432}]}))
    labels = {"kubernetes.io/service-name": "db"}
    endpoints = [{"addresses": ["10.0.0.1"], "conditions": {"ready": False}}]
    slice_ = obj("discovery.k8s.io/v1", "EndpointSlice", "db-1", ns, labels=labels, addressType="IPv4")
    there.create(slice_ | {"endpoints": endpoints})
    fleet.start_hub({"profiles": ["clusterlink"]})
    fleet.start_leaf("a"), fleet.start_leaf("b")
    fleet.hub.apply(obj(LINK, "Import", "db", ns, spec={"port": 5432, "sources": [{"peer": "b"}]}))
    listed(fleet, "a", "b")
    kinds = "SELECT DISTINCT kind FROM fleet.reported WHERE leaf = 'b' ORDER BY 1"
    assert fleet.sql(kinds) == [("EndpointSlice",)]

    def link(*expected):
        query = "SELECT state, broken_link, ready_endpoints FROM fleet.service_imports WHERE leaf = 'a'"
        eventually(lambda: fleet.sql(query), [expected])

    link("broken", "peer", None)
    peer = here.create(obj(LINK, "Peer", "b", ns))
    link("broken", "export", None)
    there.install_crds([crd for crd in samples.crds() if crd["spec"]["group"] == "clusterlink.net"])
    export = there.create(obj(LINK, "Export", "db", ns, spec={"port": 5432}))
    link("broken", "endpoints", 0)
    there.patch(slice_, {"endpoints": [*endpoints, {"addresses": ["10.0.0.2"]}]})
    link("ready", None, 1)
    there.delete(service)
    link("broken", "service", None)
    there.patch(export, {"spec": {"host": "db.example.com"}})
    link("external", None, None)
    here.patch_status(peer, condition("PeerReachable", "False"))
    link("broken", "gateway", None)


def test_upstreams_schemas_take_the_statuses_as_they_are_written(cluster, corpus):
    answer = {"compliance": "pending", "selected": 0}
    clusters = {"compliance": [["a", "x", "pending"], ["a", "y", "unknown"]], "decisions": [["a", "x"]]}
    cluster.create_namespace("rolled-up")
    for rollup in ROLLUPS:
        [crd] = [crd for crd in corpus.crds if crd["spec"]["names"]["kind"] == rollup.name]
        cluster.install_crds([crd])
        version = next(each["name"] for each in crd["spec"]["versions"] if each["storage"])
        spec = policy("", "")["spec"] if rollup.name == "Policy" else {}
        made = cluster.create(obj(f"{rollup.group}/{version}", rollup.name, "x", "rolled-up", spec=spec))
        status = rollup.status(answer | {"clusters": clusters.get(rollup.question)})
        assert holds(cluster.patch_status(made, status), status)
