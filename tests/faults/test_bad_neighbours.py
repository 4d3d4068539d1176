"""Other writers, failing objects and changing CRDs on the same cluster."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.faults.scene import RULE, RULES, numbered
from tests.support import crd, eventually, never, obj, rule
from tests.support.builders import APPS
from tests.support.states import live, problems, settled


class Injector(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = base64.b64encode(json.dumps([self.server.operation]).encode()).decode()
        response = {
            "uid": request.pop("request")["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": patch,
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(request | {"response": response}).encode())


@contextmanager
def injector(cluster, path="/spec/injected", value=True):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.certificates.certificate, cluster.certificates.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Injector) as server:
        server.operation = {"op": "add", "path": path, "value": value}
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def add_webhook(cluster, port, **more):
    bundle = base64.b64encode(cluster.certificates.ca.read_bytes()).decode()
    rule = {"apiGroups": [APPS], "apiVersions": ["*"], "resources": ["placementrules"]}
    webhook = {
        "name": "test.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{port}", "caBundle": bundle},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = "MutatingWebhookConfiguration"
    cluster.apply(obj("admissionregistration.k8s.io/v1", kind, "test", webhooks=[webhook | more]))


def test_fields_that_others_set_cost_no_write_and_a_fight_over_ours_backs_off(fleet, scene):
    """Failure case 12."""
    cluster, defaulting = fleet.leaves["a"], crd(f"{APPS}/v1", "PlacementRule")
    spec = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec["properties"] = {"defaulted": {"type": "boolean", "default": True}}
    defaulting["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"spec": spec}
    cluster.install_crds([defaulting])
    with injector(cluster) as port:
        add_webhook(cluster, port)
        scene.put({"web": 1})
        scene.start_hub()
        leaf = scene.start_leaf()
        scene.reach({"web": 1})

        cluster.patch(scene.rule("web"), {"spec": {"scaled": 5}})
        writes = cluster.writes()
        scene.restart(leaf)
        never(lambda: cluster.writes() != writes, seconds=0.3)
        theirs = {"defaulted": True, "injected": True, "scaled": 5}
        assert (scene.copy("web")["spec"], scene.exceptions()) == (theirs | {"clusterReplicas": 1}, {})

        def fight():
            cluster.patch(scene.rule("web"), {"spec": {"clusterReplicas": 9}})
            return problems(fleet, "conflict")

        assert "another writer" in eventually(fight)["web"]
        eventually(scene.copies, {"web": 1})
        eventually(scene.exceptions, {})


def test_a_healthy_edit_overtakes_a_thousand_failing_objects(fleet, scene, proxy):
    """Failure case 13."""
    cluster = fleet.leaves["a"]
    hung = proxy(cluster.port)
    hung.stall()
    add_webhook(cluster, hung.port, timeoutSeconds=2, objectSelector={"matchLabels": {"bad": "true"}})
    scene.put({"healthy": 1})
    scene.start_hub(kinds=[RULE | {"finalizer": False}])
    leaf = scene.start_leaf()
    scene.reach({"healthy": 1})
    leaf.stop()  # Or it would keep pace with a slow hub, and have no backlog.
    scene.put(numbered("bad", 1000), labels={"bad": "true"})
    eventually(lambda: len(scene.rows()), 1001)
    leaf.start()
    eventually(lambda: hung.accepted)

    # Each takes two seconds to fail, so many have yet to be tried.
    scene.put({"healthy": 2})
    eventually(scene.copies, {"healthy": 2})
    assert hung.accepted < 800
    hung.drop()
    eventually(lambda: len(problems(fleet, "failed")), 1000)
    scene.put({"healthy": 3})
    eventually(scene.copies, {"healthy": 3})


def test_a_crd_may_come_late_on_either_side_and_change_its_served_version(fleet):
    """Failure case 15."""

    def widget(version, size):
        return obj(f"example.com/{version}", "Widget", "w", fleet.namespace, spec={"size": size})

    cluster, first = fleet.leaves["a"], crd("example.com/v1", "Widget")
    second = crd("example.com/v2", "Widget")
    second["spec"]["versions"].append(first["spec"]["versions"][0] | {"served": False, "storage": False})
    fleet.start_hub(RULES | {"kinds": [{"apiVersion": "example.com/v1", "kind": "Widget"}]})
    fleet.start_leaf("a")
    settled(fleet, "a")

    fleet.hub.install_crds([first])
    fleet.hub.apply(widget("v1", 1))
    assert "install its CRD" in eventually(lambda: problems(fleet, "failed")["w"])
    cluster.install_crds([first])
    uid = eventually(lambda: cluster.get(widget("v1", 1)))["metadata"]["uid"]

    fleet.hub.install_crds([second])
    fleet.hub.apply(widget("v2", 2))
    eventually(lambda: cluster.get(widget("v1", 2))["spec"], {"size": 2})
    cluster.install_crds([second])
    fleet.hub.apply(widget("v2", 3))
    eventually(lambda: cluster.get(widget("v2", 3))["spec"], {"size": 3})
    assert (cluster.get(widget("v2", 3))["metadata"]["uid"], live(fleet, "widgets")) == (uid, ["w"])
    eventually(lambda: fleet.sql("SELECT message FROM fleet.problems"), [])


def test_a_webhook_that_drops_our_label_is_a_problem_and_no_loop(fleet, scene):
    cluster = fleet.leaves["a"]
    with injector(cluster, "/metadata/labels", {"theirs": "only"}) as port:
        add_webhook(cluster, port, failurePolicy="Ignore")
        probe = rule("probe", "default")
        dry_run = cluster.resource("PlacementRule").path(None, "default") + "?dryRun=All"
        eventually(lambda: cluster.request("POST", dry_run, probe)["metadata"]["labels"])
        scene.put({"web": 1})
        scene.start_hub()
        scene.start_leaf()
        assert "hubsync.io/managed" in eventually(lambda: problems(fleet, "failed")["web"])
        before = cluster.writes()["placementrules"]
        never(lambda: cluster.writes()["placementrules"] - before > 10, seconds=2)
