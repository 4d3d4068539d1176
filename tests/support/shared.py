"""API servers that tests share. Each goes back to how it started before the next test gets it."""

from contextlib import contextmanager

from hubsync.sandbox import ApiError, Cluster, samples
from tests.support.waiting import eventually

METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
# The server fills these itself, as a result of what else exists.
SERVER_MADE = {"APIService", "IPAddress", "ServiceCIDR", "FlowSchema", "PriorityLevelConfiguration"}
CRD = "CustomResourceDefinition"
# Webhooks could refuse the wipe, so they go first; what holds other objects goes last.
ORDER = {"MutatingWebhookConfiguration": -1, "ValidatingWebhookConfiguration": -1, CRD: 1, "Namespace": 2}
MERGE = "application/merge-patch+json"


@contextmanager
def _unless_gone():
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise


class SharedCluster(Cluster):
    def prepare(self):
        self.start()
        self.install_crds(samples.crds())
        self._original = {metadata["uid"]: metadata for _, _, metadata in self._inventory()}
        return self

    def _inventory(self):
        kinds = {}
        for resource in self.discover():
            if {"list", "delete"} <= set(resource.verbs) and resource.kind not in SERVER_MADE:
                kinds.setdefault((resource.api_version.rpartition("/")[0], resource.kind), resource)
        for resource in sorted(kinds.values(), key=lambda resource: ORDER.get(resource.kind, 0)):
            with _unless_gone():
                for item in self.request("GET", resource.path(), accept=METADATA_ONLY)["items"] or ():
                    metadata = item["metadata"]
                    yield resource.kind, resource.path(metadata["name"], metadata.get("namespace")), metadata

    def wipe(self):
        self.thaw()
        if not self.running:
            self.start()
        intact, removed = set(), []
        for kind, path, metadata in self._inventory():
            original = self._original.get(metadata["uid"])
            changed = original and original.get("generation") != metadata.get("generation")
            if original and not (kind == CRD and (changed or "deletionTimestamp" in metadata)):
                intact.add(metadata["name"])
                self._reset_metadata(path, metadata, original)
            elif {entry["manager"] for entry in metadata.get("managedFields", ())} != {"kube-apiserver"}:
                with _unless_gone():
                    self._remove(kind, path, metadata)
                if kind == CRD:
                    removed.append(path)
        eventually(lambda: not any(map(self.answers, removed)))
        if missing := [crd for crd in samples.crds() if crd["metadata"]["name"] not in intact]:
            self.install_crds(missing)
            self._original |= {crd["metadata"]["uid"]: crd["metadata"] for crd in map(self.get, missing)}
        self.discover()

    def _reset_metadata(self, path, metadata, original):
        change = {
            field: dict.fromkeys(metadata.get(field, ())) | original.get(field, {})
            for field in ("labels", "annotations")
            if metadata.get(field) != original.get(field)
        }
        if metadata.get("finalizers") != original.get("finalizers"):
            change["finalizers"] = original.get("finalizers")
        if change:
            self.request("PATCH", path, {"metadata": change}, MERGE)

    def _remove(self, kind, path, metadata):
        if metadata.get("finalizers"):
            self.request("PATCH", path, {"metadata": {"finalizers": None}}, MERGE)
        if kind != "Namespace" or "deletionTimestamp" not in metadata:
            self.request("DELETE", f"{path}?propagationPolicy=Background&gracePeriodSeconds=0")
        if kind == "Namespace":
            # The last step of the namespace controller, which is not running.
            self.request("PUT", f"{path}/finalize", self.request("GET", path) | {"spec": {"finalizers": []}})


class Pool:
    """Starts a server only when every one that it has is lent out."""

    def __init__(self, box, etcd):
        self._box, self._etcd = box, etcd
        self._clusters, self._lent = [], []

    def lend(self):
        cluster = next((each for each in self._clusters if each not in self._lent), None)
        if cluster is None:
            cluster = SharedCluster(self._box, self._etcd, f"shared-{len(self._clusters)}").prepare()
            self._clusters.append(cluster)
        self._lent.append(cluster)
        return cluster

    def take_back(self, cluster):
        # If the wipe fails it stays lent, and so spoils no later test.
        cluster.wipe()
        self._lent.remove(cluster)
