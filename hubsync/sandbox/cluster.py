"""A real kube-apiserver with RBAC and TLS, on an etcd that several may share."""

import base64
import http.client
import os
import secrets
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Self

import yaml

from hubsync.model.json import Json
from hubsync.sandbox.certificates import issue
from hubsync.sandbox.client import Client
from hubsync.sandbox.process import Process
from hubsync.sandbox.programs import program
from hubsync.sandbox.scope import HOST, Sandbox, wait_for, write_private

# The default of 2 GB is too little for 100,000 objects on several clusters, with their history.
ETCD_QUOTA = 8 << 30


class Etcd(Process):
    def __init__(self, box: Sandbox, name: str = "etcd") -> None:
        env = {key: value for key, value in os.environ.items() if not key.startswith("ETCD_")}
        if os.uname().machine == "aarch64":
            env["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # etcd 3.4 will not start there without it.
        super().__init__(box, name, env=env)
        self.port = box.port()
        self.url = f"http://{HOST}:{self.port}"
        peer = f"http://{HOST}:{box.port()}"
        self.command = [
            program("etcd"),
            f"--data-dir={self.directory / 'data'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            f"--quota-backend-bytes={ETCD_QUOTA}",
        ]

    def ready(self) -> bool:
        link = http.client.HTTPConnection(HOST, self.port, timeout=5)
        with closing(link), suppress(OSError, http.client.HTTPException):
            link.request("GET", "/health")
            with link.getresponse() as response:
                return response.status == 200
        return False


class Cluster(Process, Client):
    """An API server, and an administrator's client of it.

    Namespaces finish deleting, and owned objects are collected, only with `controllers=True`.
    """

    def __init__(
        self, box: Sandbox, etcd: Etcd, name: str, *, controllers: bool = False, flags: Sequence[str] = ()
    ) -> None:
        Process.__init__(self, box, name)
        self.certificates = issue(self.directory)
        Client.__init__(self, box.port(), self.certificates.ca, secrets.token_hex(16))
        box.defer(self.disconnect)
        self.etcd = etcd
        self.url = f"https://{HOST}:{self.port}"
        self.kubeconfig = self.kubeconfig_for()
        tokens = write_private(self.directory / "tokens.csv", f"{self.token},admin,admin,system:masters\n")
        self.command = [
            program("kube-apiserver"),
            f"--etcd-servers={etcd.url}",
            f"--etcd-prefix=/{secrets.token_hex(8)}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificates.certificate}",
            f"--tls-private-key-file={self.certificates.key}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self.certificates.key}",
            f"--service-account-signing-key-file={self.certificates.key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",  # It refuses a loopback address.
            "--disable-admission-plugins=ServiceAccount",  # No controller makes the account that Pods need.
            "--shutdown-watch-termination-grace-period=1s",  # Or open watches hold a stop for a minute.
            *flags,
        ]
        self.controller_manager = self._controller_manager() if controllers else None

    def _controller_manager(self) -> Process:
        command = [
            str(program("kube-controller-manager")),
            f"--kubeconfig={self.kubeconfig}",
            "--controllers=namespace,garbagecollector",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=500",
        ]
        return Process(self.box, f"{self.name}-controllers", command)

    def start(self) -> Self:
        self.disconnect()
        super().start()
        # The system namespaces are made just after the server says that it is ready.
        for namespace in ("kube-system", "default"):
            wait_for(lambda: self.get("Namespace", namespace), f"{namespace} on {self.name}")  # noqa: B023
        if self.controller_manager:
            self.controller_manager.start()
        return self

    def ready(self) -> bool:
        return self.answers("/readyz")

    def kubeconfig_for(
        self, *, token: str | None = None, port: int | None = None, user: Json | None = None
    ) -> Path:
        """A new kubeconfig with another token, another port (a proxy's), or a whole `user` entry."""
        server = {
            "server": f"https://{HOST}:{port or self.port}",
            "certificate-authority-data": base64.b64encode(self.certificates.ca.read_bytes()).decode(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": self.name, "cluster": server}],
            "users": [{"name": self.name, "user": user or {"token": token or self.token}}],
            "contexts": [{"name": self.name, "context": {"cluster": self.name, "user": self.name}}],
            "current-context": self.name,
        }
        folder = self.box.folder(self.name) if (self.directory / "kubeconfig").exists() else self.directory
        return write_private(folder / "kubeconfig", yaml.safe_dump(config))

    def kubectl(self, *arguments: str | Path) -> str:
        flags = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory / 'kubectl'}"]
        return self.box.run([program("kubectl"), *flags, *arguments]).stdout
