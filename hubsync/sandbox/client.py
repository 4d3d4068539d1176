"""A small synchronous Kubernetes client that shares no code with the services, so it can check them.

An object is named either by itself, `get(obj)`, or by kind, name and namespace, `get("Policy", "p", "ns")`.
Where two groups have a kind of one name, write "Kind.group".
"""

import http.client
import re
import ssl
import threading
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import orjson
from prometheus_client.parser import text_string_to_metric_families

from hubsync.model.json import Json
from hubsync.sandbox.scope import HOST, SandboxError, wait_for

JSON = "application/json"
DISCOVERY = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
WRITE_VERBS = {"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"}
# An apply body is read as YAML, which refuses or alters these characters unless they are escaped.
NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# Discovery trails a new CRD by milliseconds; a kind that is still missing after this is a mistake.
DISCOVERY_LAG = 10

Objects = list[Json]


class ApiError(SandboxError):
    def __init__(self, request: str, status: int, body: str) -> None:
        super().__init__(f"{request} answered {status}: {body}")
        self.status = status


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    verbs: tuple[str, ...]

    def path(self, name: str | None = None, namespace: str | None = None) -> str:
        path = f"/{'apis' if '/' in self.api_version else 'api'}/{self.api_version}"
        if self.namespaced and namespace:
            path += f"/namespaces/{namespace}"
        return f"{path}/{self.plural}" + (f"/{quote(name)}" if name else "")


Resources = list[Resource]


class Client:
    """Safe to share between threads. A refusal raises ApiError; a server that is down, OSError."""

    def __init__(self, port: int, ca: Path, token: str) -> None:
        self.port = port
        self.token = token
        self._tls = ssl.create_default_context(cafile=ca)
        self._idle: list[http.client.HTTPSConnection] = []
        self._lock = threading.Lock()
        self._known: Resources = []

    def disconnect(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def send(
        self, method: str, path: str, body: bytes | None = None, content_type: str = JSON, accept: str = JSON
    ) -> bytes:
        with self._lock:
            link = self._idle.pop() if self._idle else None
        link = link or http.client.HTTPSConnection(HOST, self.port, context=self._tls, timeout=60)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type, "Accept": accept}
        reused = link.sock is not None
        try:
            link.request(method, path, body, headers | {"User-Agent": "sandbox"})
            response = link.getresponse()
            answer = response.read()
        except BaseException as error:
            link.close()
            if reused and isinstance(error, ConnectionError | ssl.SSLEOFError):
                # The server closed it while it was idle.
                return self.send(method, path, body, content_type, accept)
            raise
        with self._lock:
            self._idle.append(link)
        if response.status >= 400:
            raise ApiError(f"{method} {path}", response.status, answer.decode(errors="replace").strip())
        return answer

    def request(
        self, method: str, path: str, body: Any = None, content_type: str = JSON, accept: str = JSON
    ) -> Json:
        data = None
        if body is not None:
            data = NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", orjson.dumps(body).decode()).encode()
        answer: Json = orjson.loads(self.send(method, path, data, content_type, accept))
        return answer

    def discover(self) -> Resources:
        """Every resource now served, preferred versions first."""
        self._known = [
            Resource(
                f"{group['metadata'].get('name', '')}/{version['version']}".removeprefix("/"),
                resource["responseKind"]["kind"],
                resource["resource"],
                resource["scope"] == "Namespaced",
                tuple(resource["verbs"]),
            )
            for root in ("/api", "/apis")
            for group in self.request("GET", root, accept=DISCOVERY)["items"]
            for version in group["versions"]
            for resource in version.get("resources", ())
            if resource.get("responseKind")
        ]
        return self._known

    def resource(self, kind: str, api_version: str | None = None) -> Resource:
        kind, _, group = kind.partition(".")

        def among(resources: Resources) -> Resource | None:
            for each in resources:
                in_group = not group or each.api_version.startswith(f"{group}/")
                if each.kind == kind and api_version in (None, each.api_version) and in_group:
                    return each
            return None

        return among(self._known) or wait_for(
            lambda: among(self.discover()), f"the kind {kind} to be served", DISCOVERY_LAG
        )

    def path(self, what: Json | str, name: str | None = None, namespace: str | None = None) -> str:
        if isinstance(what, str):
            resource = self.resource(what)
        else:
            resource = self.resource(what["kind"], what["apiVersion"])
            name, namespace = what["metadata"]["name"], what["metadata"].get("namespace")
        if not name or (resource.namespaced and not namespace):
            raise SandboxError(f"a {resource.kind} needs a name{' and a namespace' * resource.namespaced}")
        return resource.path(name, namespace)

    def apply(self, obj: Json, *, manager: str = "sandbox") -> Json:
        """Create or update by a forced server-side apply."""
        path = f"{self.path(obj)}?fieldManager={manager}&force=true"
        return self.request("PATCH", path, obj, "application/apply-patch+yaml")

    def create(self, obj: Json) -> Json:
        """POST. The server delays this by 2 s while the kind's CRD is under 5 s old; it spares `apply`."""
        resource = self.resource(obj["kind"], obj["apiVersion"])
        return self.request("POST", resource.path(namespace=obj["metadata"].get("namespace")), obj)

    def get(self, what: Json | str, name: str | None = None, namespace: str | None = None) -> Json | None:
        """The object, or None."""
        return self._unless_absent("GET", self.path(what, name, namespace))

    def delete(self, what: Json | str, name: str | None = None, namespace: str | None = None) -> None:
        """Ask for deletion, without waiting for finalizers. An absent object is no error."""
        self._unless_absent("DELETE", self.path(what, name, namespace) + "?propagationPolicy=Background")

    def _unless_absent(self, method: str, path: str) -> Json | None:
        try:
            return self.request(method, path)
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    def list(self, kind: str, namespace: str | None = None, *, labels: str = "") -> Objects:
        resource = self.resource(kind)
        path = f"{resource.path(namespace=namespace)}?{urlencode({'labelSelector': labels})}"
        typed = {"apiVersion": resource.api_version, "kind": resource.kind}
        return [typed | item for item in self.request("GET", path)["items"]]

    def patch(self, obj: Json, change: Json | Objects, *, subresource: str = "") -> Json:
        """A merge patch for a dict, a JSON patch for a list."""
        flavour = "merge" if isinstance(change, dict) else "json"
        path = f"{self.path(obj)}/{subresource}".removesuffix("/")
        return self.request("PATCH", path, change, f"application/{flavour}-patch+json")

    def patch_status(self, obj: Json, status: Json) -> Json:
        return self.patch(obj, {"status": status}, subresource="status")

    def create_namespace(self, name: str, **metadata: Any) -> Json:
        return self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **metadata}})

    def install_crds(self, crds: Iterable[Json]) -> None:
        """Apply CRDs, and return once discovery lists them all."""
        wanted = {
            (f"{spec['group']}/{version['name']}", spec["names"]["plural"])
            for spec in (self.apply(crd)["spec"] for crd in crds)
            for version in spec["versions"]
            if version["served"]
        }
        wait_for(lambda: wanted <= {(r.api_version, r.plural) for r in self.discover()}, "CRDs to be served")

    def service_account_token(self, name: str, namespace: str, *, seconds: int = 3600) -> str:
        """A token of a ServiceAccount, which is made if it is absent."""
        metadata = {"name": name, "namespace": namespace}
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
        if self.get(account) is None:
            self.create(account)
        answer = self.request("POST", f"{self.path(account)}/token", {"spec": {"expirationSeconds": seconds}})
        return str(answer["status"]["token"])

    def answers(self, path: str) -> bool:
        with suppress(OSError, http.client.HTTPException, ApiError):
            self.send("GET", path)
            return True
        return False

    def writes(self) -> Counter[str]:
        """Write requests since the server started, refused ones too, by "plural" or "plural/subresource".

        Left out are dry runs, reviews (which store nothing) and leases (the server renews its own).
        """
        lines = self.send("GET", "/metrics", accept="text/plain").decode().splitlines()
        totals = "\n".join(line for line in lines if line.startswith("apiserver_request_total{"))
        counts: Counter[str] = Counter()
        for family in text_string_to_metric_families(totals):
            for sample in family.samples:
                label = sample.labels
                stored = not label["dry_run"] and not label["resource"].endswith("reviews")
                if label["verb"] in WRITE_VERBS and stored and label["resource"] != "leases":
                    counts[f"{label['resource']}/{label['subresource']}".rstrip("/")] += int(sample.value)
        return counts
