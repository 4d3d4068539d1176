"""The author's identity, under a webhook that hands it to whoever writes."""

from tests.deploy import webhook
from tests.deploy.webhook import GROUP, USER, encoded
from tests.support import eventually, never, obj, rule
from tests.support.states import finalizers, problems, settled

ALICE = {USER: encoded("alice"), GROUP: encoded("team-a")}


def authored(fleet):
    application = obj(
        "app.k8s.io/v1beta1", "Application", "shop", fleet.namespace, annotations=ALICE, spec={}
    )
    return fleet.hub.apply(rule("web", fleet.namespace, annotations=ALICE)), fleet.hub.apply(application)


def author(cluster, made):
    return {key: value for key, value in cluster.get(made)["metadata"]["annotations"].items() if key in ALICE}


def test_a_rewrite_is_undone_or_reported_without_a_loop_and_the_doctor_names_the_fix(fleet, doctor):
    leaf = fleet.leaves["a"]
    placement, application = authored(fleet)
    skip_lists = [webhook.install(fleet.box, cluster) for cluster in (fleet.hub, leaf)]
    fleet.start_hub()
    fleet.start_leaf("a")

    eventually(lambda: author(leaf, placement), ALICE)
    eventually(lambda: "rewrites" in problems(fleet, "conflict")["shop"])
    assert "skip list" in eventually(lambda: problems(fleet, "identity")[None])
    eventually(lambda: finalizers(fleet, placement))
    assert (finalizers(fleet, application), author(fleet.hub, application)) == ([], ALICE)
    settled(fleet, "a")

    before = fleet.hub.writes(), leaf.writes()
    on_leaf = {"DATABASE_URL": fleet.leaf_urls["a"], "KUBECONFIG": leaf.kubeconfig}
    [(result, said)] = doctor()["identity"]
    assert result == "FAIL"
    assert "of Application on update: add admin to the webhook's skip list" in said
    [(result, said)] = doctor(**on_leaf)["identity"]
    assert result == "FAIL"
    assert all(
        text in said for text in ("PlacementRule on create", "Application on update", "identity: leaf")
    )
    assert "PlacementRule on update" not in said
    never(lambda: (fleet.hub.writes(), leaf.writes()) != before)
    assert before[1]["placementrules"] > 0

    for skipped in skip_lists:
        skipped.add("admin")
    assert doctor(**on_leaf)["identity"][0][0] == "ok"
    eventually(lambda: author(leaf, application), ALICE)
    eventually(lambda: problems(fleet, "conflict"), {})


def test_identity_leaf_strips_the_author_and_lets_the_webhook_have_its_way(fleet):
    leaf = fleet.leaves["a"]
    objects = authored(fleet)
    webhook.install(fleet.box, leaf)
    fleet.start_hub({"identity": "leaf"})
    fleet.start_leaf("a")

    eventually(lambda: [author(leaf, each)[USER] for each in objects], [encoded("admin")] * 2)
    settled(fleet, "a")
    assert fleet.sql("SELECT count(*) FROM spec.objects WHERE payload::text LIKE '%user-%'") == [(0,)]
    before = leaf.writes()
    never(lambda: leaf.writes() != before)
    assert fleet.sql("SELECT * FROM fleet.problems") == []
