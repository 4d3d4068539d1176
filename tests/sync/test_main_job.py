"""From the top hub to Postgres to the leaves."""

import time

from tests.support import eventually, never, rule
from tests.support.states import settled

FINALIZER = "hub-of-hubs.open-cluster-management.io/placementrule-cleanup"


def test_a_rule_is_created_edited_and_deleted_on_both_leaves(fleet):
    services = [fleet.start_hub(), fleet.start_leaf("a"), fleet.start_leaf("b")]
    made = fleet.hub.apply(rule("web", fleet.namespace, clusterReplicas=1))

    def specs():
        return [(copy := fleet.leaves[leaf].get(made)) and copy["spec"] for leaf in "ab"]

    def row():
        return fleet.sql("SELECT id::text, payload -> 'spec', generation, deleted FROM spec.placementrules")

    uid = made["metadata"]["uid"]
    eventually(specs, [{"clusterReplicas": 1}] * 2)
    assert row() == [(uid, {"clusterReplicas": 1}, 1, False)]
    eventually(lambda: fleet.hub.get(made)["metadata"].get("finalizers"), [FINALIZER])

    fleet.hub.apply(rule("web", fleet.namespace, clusterReplicas=2))
    eventually(specs, [{"clusterReplicas": 2}] * 2)
    assert row() == [(uid, {"clusterReplicas": 2}, 2, False)]

    fleet.hub.delete(made)
    eventually(specs, [None, None])
    eventually(lambda: fleet.hub.get(made), None)
    assert row() == [(uid, {"clusterReplicas": 2}, 2, True)]
    assert fleet.sql(
        "SELECT payload #>> '{spec,clusterReplicas}' FROM history.objects ORDER BY revision"
    ) == [
        ("1",),
        ("2",),
    ]
    eventually(lambda: fleet.sql("SELECT * FROM hubsync.exceptions"), [])
    assert fleet.sql("SELECT * FROM fleet.problems") == []

    for service in services:
        began = time.monotonic()
        assert service.stop() == 0
        assert time.monotonic() - began < 5


def test_the_corpus_arrives_whole_survives_a_restart_quietly_and_leaves_nothing_behind(fleet, corpus):
    clusters = [fleet.hub, fleet.leaves["a"], fleet.leaves["b"]]
    for cluster in clusters:
        cluster.install_crds(corpus.crds)
    objects = []
    for obj in corpus.objects:
        if obj["kind"] == "Namespace":
            fleet.hub.apply(obj)
        else:
            objects.append(fleet.hub.create(obj))
    assert len(objects) == 620
    kinds = {obj["kind"] for obj in objects}

    def content(obj):
        metadata = obj["metadata"]
        theirs = {
            field: {
                k: v
                for k, v in metadata.get(field, {}).items()
                if "hubsync.io" not in k and "originOwner" not in k
            }
            for field in ("labels", "annotations")
        }
        body = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
        return (obj["kind"], metadata.get("namespace"), metadata["name"]), (body, theirs)

    def everything(cluster):
        return [obj for kind in kinds for obj in cluster.list(kind)]

    services = [fleet.start_hub(), fleet.start_leaf("a"), fleet.start_leaf("b")]
    expected = dict(map(content, objects))
    for leaf in clusters[1:]:
        eventually(lambda leaf=leaf: len(everything(leaf)), 620)
        assert dict(map(content, everything(leaf))) == expected
    assert dict(content(payload) for (payload,) in fleet.sql("SELECT payload FROM spec.objects")) == expected
    eventually(lambda: sum("finalizers" in obj["metadata"] for obj in everything(fleet.hub)), 620)
    settled(fleet, "a", "b")

    def written():
        rows = fleet.sql(
            "SELECT max(xmin::text::bigint), (SELECT count(*) FROM history.objects) FROM spec.objects"
        )
        return rows, [cluster.writes() for cluster in clusters]

    before, epoch = written(), fleet.value("SELECT epoch FROM hubsync.feed")
    for service in services:
        service.stop()
    for service in services:
        service.start()
    eventually(
        lambda: fleet.value(
            "SELECT epoch <> %s AND synced_at IS NOT NULL FROM hubsync.feed, hubsync.lease", epoch
        )
    )
    settled(fleet, "a", "b")
    never(lambda: written() != before)

    for obj in objects:
        fleet.hub.delete(obj)
    for cluster in clusters:
        eventually(lambda cluster=cluster: len(everything(cluster)), 0)
    assert fleet.sql("SELECT deleted, count(*) FROM spec.objects GROUP BY 1") == [(True, 620)]
