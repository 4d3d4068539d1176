"""Runs what a manifest would run in a container as a process, since the sandbox has no kubelet."""

import base64
import http.client
import os
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from hubsync.sandbox import ApiError, Process
from hubsync.sandbox.scope import HOST
from hubsync.sandbox.service import HUBSYNC, environment

NAMESPACE = "hubsync"


class Container(Process):
    """Only two things differ from the manifest: `mounts` are elsewhere, and port 8384 is one on loopback."""

    def __init__(self, box, name, args, variables, mounts):
        self.port = box.port()
        for target, source in mounts.items():
            variables = {key: value.replace(target, str(source)) for key, value in variables.items()}
        command = [*HUBSYNC, *(arg.replace("=:8384", f"={HOST}:{self.port}") for arg in args)]
        super().__init__(box, name, command, env=environment("", Path(os.devnull), variables))

    def get(self, path):
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=10)) as link, suppress(OSError):
            link.request("GET", path)
            with link.getresponse() as response:
                return response.status, response.read().decode()
        return None, ""

    def metrics(self):
        """Our own series, summed over their labels."""
        totals = {}
        for family in text_string_to_metric_families(self.get("/metrics")[1]):
            for sample in family.samples:
                totals[sample.name] = totals.get(sample.name, 0) + sample.value
        return {name.removeprefix("hubsync_"): n for name, n in totals.items() if name.startswith("hubsync_")}


class Node:
    """Runs the namespace's Jobs and Pods to their end, and says how they ended, so that Helm's hooks finish.

    Deployments run only when `roll` is called, which spares a test the restarts that it does not need.
    """

    def __init__(self, box, cluster):
        self.box, self.cluster = box, cluster
        self.finished = []
        self.running = []
        # The names of the Deployments that existed as each hook started.
        self.beside = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        box.defer(self._close)

    def _close(self):
        self._stopping.set()
        self._thread.join()
        for container in (*self.finished, *self.running):
            print(f"--- log of {container.name} ---", container.log[-4000:], sep="\n")

    def roll(self):
        self.stop()
        [deployment] = self.cluster.list("Deployment", NAMESPACE)
        name, spec = deployment["metadata"]["name"], deployment["spec"]
        self.running = [self._start(name, spec["template"]["spec"]) for _ in range(spec["replicas"])]
        return self.running

    def stop(self):
        assert [container.stop() for container in self.running] == [0] * len(self.running)

    def _start(self, name, spec):
        self._admit(spec)
        [container] = spec["containers"]
        variables = {}
        for entry in container["env"]:
            reference = entry.get("valueFrom", {}).get("secretKeyRef")
            value = self._secret(reference["name"], reference["key"]) if reference else entry.get("value", "")
            variables[entry["name"]] = value
        if spec["automountServiceAccountToken"]:
            account = self.cluster.get("ServiceAccount", spec["serviceAccountName"], NAMESPACE)
            token = self.cluster.service_account_token(account["metadata"]["name"], NAMESPACE)
            variables["KUBECONFIG"] = str(self.cluster.kubeconfig_for(token=token))
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        mounts = {
            mount["mountPath"]: self._fill(volumes[mount["name"]])
            for mount in container["volumeMounts"]
            if "emptyDir" not in volumes[mount["name"]]
        }
        return Container(self.box, name, container["args"], variables, mounts).start()

    def _admit(self, spec):
        """Under the `restricted` level, which only a Pod is held to, never its template."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.cluster.create_namespace("restricted", labels=labels)
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec}
        self.cluster.request("POST", "/api/v1/namespaces/restricted/pods?dryRun=All", pod)
        assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]

    def _secret(self, name, key):
        return base64.b64decode(self.cluster.get("Secret", name, NAMESPACE)["data"][key]).decode()

    def _fill(self, volume):
        if secret := volume.get("secret"):
            files = {
                item["path"]: self._secret(secret["secretName"], item["key"]) for item in secret["items"]
            }
        else:
            files = self.cluster.get("ConfigMap", volume["configMap"]["name"], NAMESPACE)["data"]
        folder = self.box.folder("volume")
        for name, text in files.items():
            (folder / name).write_text(text)
        return folder

    def _watch(self):
        seen = set()
        while not self._stopping.wait(0.2):
            for obj in (*self.cluster.list("Job", NAMESPACE), *self.cluster.list("Pod", NAMESPACE)):
                if obj["metadata"]["uid"] not in seen:
                    seen.add(obj["metadata"]["uid"])
                    succeeded = False
                    try:
                        succeeded = self._run(obj)
                    finally:
                        with suppress(ApiError):
                            self.cluster.patch_status(obj, _ending(obj["kind"], succeeded))

    def _run(self, obj):
        self.beside.append([each["metadata"]["name"] for each in self.cluster.list("Deployment", NAMESPACE)])
        spec = obj["spec"]["template"]["spec"] if obj["kind"] == "Job" else obj["spec"]
        self.finished.append(self._start(obj["metadata"]["name"], spec))
        return self.finished[-1].wait(90) == 0


def _ending(kind, succeeded):
    if kind == "Pod":
        return {"phase": "Succeeded" if succeeded else "Failed"}
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    types = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
    status = {"startTime": now, "conditions": [{"type": each, "status": "True"} for each in types]}
    return status | ({"completionTime": now, "succeeded": 1} if succeeded else {"failed": 1})
