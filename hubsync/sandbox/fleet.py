"""A database, a hub and its leaves, driven only through the commands that a user has."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from hubsync.model.json import Json
from hubsync.sandbox import samples
from hubsync.sandbox.cluster import Cluster, Etcd
from hubsync.sandbox.postgres import Postgres
from hubsync.sandbox.process import start_all
from hubsync.sandbox.scope import PATIENCE, Sandbox
from hubsync.sandbox.service import HUBSYNC, Environment, Service, environment


class Fleet:
    def __init__(
        self, box: Sandbox, postgres: Postgres, database_url: str, hub: Cluster, leaves: dict[str, Cluster]
    ) -> None:
        self.box = box
        self.postgres = postgres
        self.database_url = database_url
        self.hub = hub
        self.leaves = leaves
        self.leaf_urls: dict[str, str] = {}
        self.services: list[Service] = []

    @classmethod
    def start(
        cls,
        box: Sandbox,
        leaves: Sequence[str] = (),
        *,
        postgres: Postgres | None = None,
        crds: Sequence[Json] | None = None,
    ) -> Self:
        """New servers, with the sample CRDs unless others are given, and a migrated database."""
        postgres = postgres or Postgres(box)
        etcd = Etcd(box)
        hub = Cluster(box, etcd, "hub")
        clusters = {name: Cluster(box, etcd, name) for name in leaves}
        start_all(postgres, etcd, hub, *clusters.values())
        for cluster in (hub, *clusters.values()):
            cluster.install_crds(samples.crds() if crds is None else crds)
        fleet = cls(box, postgres, postgres.create_database(), hub, clusters)
        fleet.cli("db", "migrate")
        return fleet

    def cli(
        self, *args: str | Path, env: Environment | None = None, check: bool = True, timeout: float = PATIENCE
    ) -> subprocess.CompletedProcess[str]:
        """Run `hubsync ARGS` as the database's owner, against the hub."""
        variables = environment(self.database_url, self.hub.kubeconfig, env)
        return self.box.run([*HUBSYNC, *args], env=variables, check=check, timeout=timeout)

    def add_leaf(self, name: str, labels: Mapping[str, str] | None = None) -> str:
        """Register a leaf, and return its database URL."""
        flags = [f"--label={key}={value}" for key, value in (labels or {}).items()]
        self.leaf_urls[name] = self.cli("leaf", "add", name, *flags).stdout.strip()
        return self.leaf_urls[name]

    def start_hub(
        self, config: Json | None = None, *, env: Environment | None = None, args: Sequence[str] = ()
    ) -> Service:
        kubeconfig = self.hub.kubeconfig
        return self._run(
            Service(self.box, "hub", self.database_url, kubeconfig, config=config, env=env, args=args)
        )

    def start_leaf(
        self,
        name: str,
        labels: Mapping[str, str] | None = None,
        *,
        env: Environment | None = None,
        args: Sequence[str] = (),
    ) -> Service:
        """Run a leaf's service, registering the leaf with `labels` the first time."""
        kubeconfig = self.leaves[name].kubeconfig
        url = self.leaf_urls.get(name) or self.add_leaf(name, labels)
        return self._run(Service(self.box, "leaf", url, kubeconfig, name=f"leaf-{name}", env=env, args=args))

    def _run(self, service: Service) -> Service:
        self.services.append(service)
        return service.start()
