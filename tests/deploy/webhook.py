"""A mutating webhook on loopback that treats the author annotations as Red Hat ACM's does."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hubsync.sandbox.certificates import issue
from hubsync.sandbox.scope import HOST
from tests.support import eventually, obj, rule

USER, GROUP = "open-cluster-management.io/user-identity", "open-cluster-management.io/user-group"
RULES = [
    ("apps.open-cluster-management.io", ["placementrules", "subscriptions", "channels"], ["CREATE"]),
    ("app.k8s.io", ["applications"], ["CREATE", "UPDATE"]),
]


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        caller, response = request["userInfo"], {"uid": request["uid"], "allowed": True}
        if caller["username"] not in self.server.skipped:
            author = {USER: encoded(caller["username"]), GROUP: encoded(",".join(caller["groups"]))}
            annotations = request["object"]["metadata"].get("annotations", {}) | author
            patch = [{"op": "add", "path": "/metadata/annotations", "value": annotations}]
            response |= {"patchType": "JSONPatch", "patch": encoded(json.dumps(patch))}
        body = json.dumps(review | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def install(box, cluster):
    """Returns the webhook's skip list, a set of user names, once the cluster calls it."""
    certificates = issue(box.folder("webhook"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates.certificate, certificates.key)
    server = ThreadingHTTPServer((HOST, 0), _Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.skipped = set()
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    box.defer(server.server_close)
    box.defer(server.shutdown)
    webhook = {
        "name": "ocm.mutating.webhook.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        # The cluster is wiped after this server has gone.
        "failurePolicy": "Ignore",
        "clientConfig": {
            "url": f"https://{HOST}:{server.server_port}/",
            "caBundle": encoded(certificates.ca.read_text()),
        },
        "rules": [
            {"apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": operations}
            for group, resources, operations in RULES
        ],
    }
    kind = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
    cluster.apply(obj(*kind, "ocm-mutating-webhook", webhooks=[webhook]))
    probe = rule("probe", "default")
    path = f"{cluster.path(probe)}?dryRun=All&fieldManager=probe"
    eventually(
        lambda: cluster.request("PATCH", path, probe, "application/apply-patch+yaml")["metadata"][
            "annotations"
        ]
    )
    return server.skipped
