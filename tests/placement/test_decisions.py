"""Children made from templates."""

from tests.support import eventually, obj
from tests.support.states import annotate, live, names, problems, settled

GROUP = "multicluster.admiralty.io"
RECEIVER = f"{GROUP}/clustername"


def test_the_named_leaf_makes_the_child_never_updates_it_and_gives_it_up(placed):
    fleet, ns = placed, placed.namespace
    a, b = fleet.leaves["a"], fleet.leaves["b"]

    def decide(kind, name, leaf, template, namespace=ns):
        annotations = {RECEIVER: leaf} if leaf else None
        decision = obj(
            f"{GROUP}/v1alpha1", kind, name, namespace, annotations=annotations, spec={"template": template}
        )
        return fleet.hub.apply(decision)

    def pod(image):
        return {"spec": {"containers": [{"name": "c", "image": image}]}}

    def images(cluster):
        return [each["spec"]["containers"][0]["image"] for each in cluster.list("Pod", ns)]

    # Services are mirrored as well, and neither kind may take the other's.
    kinds = [{"apiVersion": "v1", "kind": "Service"}]
    fleet.start_hub({"profiles": ["decisions"], "decisionNamespace": ns, "kinds": kinds})
    fleet.start_leaf("a")
    fleet.start_leaf("b")
    decide("PodDecision", "nowhere", None, pod("example:0"))
    decide("PodDecision", "elsewhere", "a", pod("example:0"), "default")
    decide("PodDecision", "malformed", "a", {"metadata": {"name": "Not A Name"}, **pod("example:0")})
    decision = decide("PodDecision", "work", "a", pod("example:1"))
    service = decide(
        "ServiceDecision", "front", "b", {"metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}}
    )
    eventually(lambda: (images(a), names(b, "Service", ns)), (["example:1"], ["web"]))
    assert "malformed" in eventually(lambda: problems(fleet, "failed")["malformed"])
    assert live(fleet, "poddecisions") == ["malformed", "nowhere", "work"]
    [child] = a.list("Pod", ns)
    assert child["metadata"]["labels"][f"{GROUP}/parent-name"] == "work"

    decide("PodDecision", "work", "a", pod("example:2"))
    eventually(lambda: fleet.value("SELECT generation FROM spec.objects WHERE name = 'work'"), 2)
    settled(fleet, "a", "b")
    assert (a.list("Pod", ns), images(b)) == ([child], [])
    a.delete(child | {"apiVersion": "v1", "kind": "Pod"})
    eventually(lambda: images(a), ["example:2"])

    annotate(fleet.hub, decision, {RECEIVER: "b"})
    eventually(lambda: (images(a), images(b)), ([], ["example:2"]))
    fleet.hub.delete(decision)
    fleet.hub.delete(service)
    eventually(lambda: (images(b), names(b, "Service", ns)), ([], []))
    assert fleet.sql("SELECT * FROM fleet.holds") == []
