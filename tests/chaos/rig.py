"""The servers, which all seeds share, and one seed's database, services and links."""

import http.client
import json
import secrets
from contextlib import ExitStack, closing

import psycopg
import yaml

from hubsync.sandbox import Cluster, Etcd, Fleet, Postgres, Proxy, Service, samples, start_all
from hubsync.sandbox.postgres import database_of
from hubsync.sandbox.scope import HOST
from tests.chaos.history import LEAVES, key_of

KINDS = {"ConfigMap": "v1", "Widget": "example.com/v1"}
# ConfigMaps get no finalizer, so that the sweep has deletions to infer.
CONFIG = {
    "profiles": [],
    "kinds": [
        {"apiVersion": "v1", "kind": "ConfigMap", "finalizer": False},
        {"apiVersion": "example.com/v1", "kind": "Widget"},
    ],
}
HUBS = ("hub-1", "hub-2")


def first_labels(leaf):
    return {"ring": leaf, "env": "dev" if leaf == "a" else "prod"}


class Servers:
    def __init__(self, box):
        self.box = box
        self.etcd, self.postgres = Etcd(box), Postgres(box, fsync=False)
        # A restarted watch cache cannot resume a watch, but etcd can until it is compacted. The hub keeps its
        # cache, so that its restarts make the mirror list again.
        flags = ["--etcd-compaction-interval=0"]
        self.hub = Cluster(box, self.etcd, "hub", flags=flags)
        self.leaves = {
            name: Cluster(box, self.etcd, name, flags=[*flags, "--watch-cache=false"]) for name in LEAVES
        }
        self.clusters = {"hub": self.hub, **self.leaves}
        start_all(self.postgres, self.etcd, *self.clusters.values())
        self.template = Fleet(box, self.postgres, self.postgres.create_database(), self.hub, self.leaves)
        for cluster in self.clusters.values():
            cluster.install_crds([samples.crd(KINDS["Widget"], "Widget")])
        self.hub.install_crds(filter(None, yaml.safe_load_all(self.template.cli("crds").stdout)))
        self.template.cli("db", "migrate")
        for leaf in LEAVES:
            self.template.add_leaf(leaf, first_labels(leaf))

    def now(self):
        """etcd's revision after a write of our own, so that no two readings are equal."""
        with closing(http.client.HTTPConnection(HOST, self.etcd.port, timeout=60)) as link:
            link.request("POST", "/v3/kv/put", json.dumps({"key": "dGljaw=="}))
            return int(json.load(link.getresponse())["header"]["revision"])


class Rig(ExitStack):
    """Every service reaches Postgres and its API server through a proxy of its own. The run itself goes direct."""

    def __init__(self, servers, package=None):
        super().__init__()
        self.servers, self.now = servers, servers.now
        self.prefix = f"chaos-{secrets.token_hex(3)}"
        self.services, self.links = {}, {}
        postgres, template = servers.postgres, database_of(servers.template.database_url)
        self.url = postgres.create_database(template=template)
        self.cli = Fleet(servers.box, postgres, self.url, servers.hub, servers.leaves).cli
        for name in HUBS:
            self._service(name, "hub", self.url, servers.hub, package).configure(CONFIG)
        for leaf, url in servers.template.leaf_urls.items():
            url = url.replace(f"/{template}", f"/{database_of(self.url)}")
            self._service(f"leaf-{leaf}", "leaf", url, servers.leaves[leaf], package)

    def _service(self, name, role, url, cluster, package):
        to_db = self.links[f"{name}>postgres"] = self.enter_context(Proxy(self.servers.postgres.port))
        to_api = self.links[f"{name}>api"] = self.enter_context(Proxy(cluster.port))
        service = Service(
            self.servers.box, role, to_db.url(url), cluster.kubeconfig_for(port=to_api.port), name=name
        )
        service.options["cwd"] = package  # `python -m` looks there first.
        self.callback(service.kill)
        self.services[name] = service
        return service

    def sql(self, query, *args):
        with psycopg.connect(self.url, autocommit=True, options="-c lock_timeout=5s") as connection:
            cursor = connection.execute(query, args or None)
            return cursor.fetchall() if cursor.description else []

    def leader(self):
        """The hub process that last took the lead."""

        def last_led(name):
            lines = [line for line in self.services[name].log.splitlines() if '"leading"' in line]
            return json.loads(lines[-1])["timestamp"] if lines else ""

        return max(HUBS, key=last_led)

    def objects(self, cluster):
        found = {key_of(kind, obj): obj for kind in KINDS for obj in cluster.list(kind)}
        return {key: obj for key, obj in found.items() if key.namespace.startswith(self.prefix)}

    def wipe(self):
        """Leave the servers as the next seed needs them."""
        for service in self.services.values():
            service.kill()
        for cluster in self.servers.clusters.values():
            for obj in self.objects(cluster).values():
                if obj["metadata"].get("finalizers"):
                    cluster.patch(obj, {"metadata": {"finalizers": None}})
                cluster.delete(obj)
            for obj in cluster.list("ConfigMap"):
                if obj["metadata"]["name"] == "hubsync-leaf":
                    cluster.delete(obj)
        for obj in self.servers.hub.list("NamespacePlacement"):
            self.servers.hub.delete(obj)
        self.servers.postgres.drop_database(self.url)
