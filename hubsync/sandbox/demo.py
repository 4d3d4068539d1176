"""The demo's story. Each step acts as a user would, and goes on only once the real servers show its result."""

import shlex
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import yaml

from hubsync.model.config import load_config
from hubsync.model.crds import crds
from hubsync.model.errors import HubsyncError
from hubsync.model.json import Json
from hubsync.sandbox import samples
from hubsync.sandbox.client import Client
from hubsync.sandbox.fleet import Fleet
from hubsync.sandbox.process import Process
from hubsync.sandbox.programs import program
from hubsync.sandbox.samples.simulated import CLUSTER_COUNT, simulate
from hubsync.sandbox.scope import Sandbox, SandboxError, wait_for
from hubsync.sandbox.service import HUBSYNC, environment

_LEAVES = {"canary": {"region": "eu", "ring": "canary"}, "main": {"region": "us", "ring": "main"}}
_BOTH = list(_LEAVES)
_CONFIG = """\
profiles: [ocm]
kinds:
#  - {apiVersion: v1, kind: ConfigMap, labelSelector: fleet=true}
"""
# Soon enough after a save to seem immediate.
_POLL_SECONDS = 0.5


def _rule(namespace: str, replicas: int) -> Json:
    return {
        "apiVersion": "apps.open-cluster-management.io/v1",
        "kind": "PlacementRule",
        "metadata": {"name": "web", "namespace": namespace},
        "spec": {"clusterReplicas": replicas},
    }


def _directive(namespace: str, spec: Json) -> Json:
    metadata = {"name": namespace}
    return {
        "apiVersion": "hubsync.io/v1alpha1",
        "kind": "NamespacePlacement",
        "metadata": metadata,
        "spec": spec,
    }


class Demo:
    def __init__(self, box: Sandbox, say: Callable[[str], None]) -> None:
        self._say = say
        say("Starting Postgres, a top hub and two leaf hubs on loopback.")
        self._fleet = Fleet.start(box, _BOTH)
        self._config = box.folder("config") / "hubsync.yaml"
        self._config.write_text(_CONFIG, encoding="utf-8")

    def tell(self) -> None:
        """Raises SandboxError if anything does not arrive."""
        try:
            for step in (self._load, self._create_edit_delete, self._place, self._report, self._roll_out):
                step()
        except SandboxError:
            logs = "".join(
                f"\n{each.name}: {line}"
                for each in self._fleet.services
                for line in each.log.splitlines()[-5:]
            )
            print(logs, file=sys.stderr)
            raise
        self._say("\nEverything arrived.")

    def invite(self) -> None:
        """Serve the page, and print what to try."""
        fleet = self._fleet
        variables = environment(fleet.database_url, fleet.hub.kubeconfig)
        page = Process(fleet.box, "page", [*HUBSYNC, "ui", "--port", "0"], env=variables).start()
        wait_for(lambda: "\n" in page.log, "the page")
        fetched = (program(name) for name in ("kubectl", "psql") if not shutil.which(name))
        folders = (str(path.parent) for path in (Path(sys.executable), *fetched))
        rule = "placementrule production -n team-a"
        for line in (
            f"\nThe fleet page: {page.log.splitlines()[0]}",
            "\nThe fleet stays up until Ctrl-C. In another terminal:\n",
            f"  export PATH={shlex.quote(':'.join(folders))}:$PATH",
            f"  export KUBECONFIG={shlex.quote(str(fleet.hub.kubeconfig))}",
            f"  export DATABASE_URL={shlex.quote(fleet.database_url)}",
            f"""  kubectl patch {rule} --type merge -p '{{"spec": {{"clusterReplicas": 1}}}}'""",
            f"  kubectl --kubeconfig {shlex.quote(str(fleet.leaves['main'].kubeconfig))} get {rule} -o yaml",
            """  psql "$DATABASE_URL" -c 'SELECT namespace, name, generation, deleted FROM spec.placementrules'""",
            """  psql "$DATABASE_URL" -c 'SELECT * FROM fleet.deliveries'""",
            "  hubsync status",
            "  hubsync why policy/shop-quota -n team-b",
            "  hubsync history placementrule/production -n team-a",
            f"\nTo mirror another kind, edit {self._config}: saving it restarts the hub service.",
        ):
            self._say(line)

    def follow_config(self) -> None:
        """Restart the hub service whenever a valid config is saved, until interrupted."""
        seen = _CONFIG.encode()
        while True:
            time.sleep(_POLL_SECONDS)
            with suppress(FileNotFoundError):  # Some editors save by renaming.
                if (saved := self._config.read_bytes()) != seen:
                    seen = saved
                    self._reconfigure()

    def _reconfigure(self) -> None:
        try:
            load_config(str(self._config), "")
        except HubsyncError as error:
            self._say(f"The hub service keeps its config: {error}")
        else:
            self._hub_service.restart()
            self._say("The hub service has restarted with the new config.")

    def _load(self) -> None:
        fleet = self._fleet
        fleet.hub.install_crds(yaml.safe_load_all(crds()))
        for cluster in fleet.leaves.values():
            _refuse_negative_replicas(cluster)
        self._hub_service = fleet.start_hub(env={"HUBSYNC_CONFIG": self._config})
        for name, labels in _LEAVES.items():
            fleet.start_leaf(name, labels)
        objects = [fleet.hub.apply(obj) for obj in samples.objects()]
        specs = [obj for obj in objects if obj["kind"] != "Namespace"]
        wait_for(
            lambda: all(self._holders(obj) == _BOTH for obj in specs), "the samples to reach both leaves"
        )
        self._say(f"The services are running, and {len(specs)} sample objects are on both leaves.")

    def _create_edit_delete(self) -> None:
        self._say("\nA PlacementRule, from the top hub to spec.placementrules to the leaves:")
        hub, rule = self._fleet.hub, _rule("team-a", 1)
        for verb, act, replicas in (
            ("create", lambda: hub.apply(rule), 1),
            ("edit", lambda: hub.apply(_rule("team-a", 3)), 3),
            ("delete", lambda: hub.delete(rule), None),
        ):
            began = time.monotonic()
            act()
            self._await_replicas("team-a", [replicas] * 2)
            took = time.monotonic() - began
            row = self._sql(
                "SELECT format('spec=%s generation=%s deleted=%s', payload -> 'spec', generation, deleted::text) "
                "FROM spec.placementrules WHERE name = 'web'"
            )
            self._say(f"  {verb:<7}seen on both leaves within {took * 1000:3.0f} ms; its row has {row}")
        wait_for(lambda: hub.get(rule) is None, "the rule to leave the hub")

    def _place(self) -> None:
        self._say("\nPlacement: a NamespacePlacement gives team-b to leaves with region=us only.")
        self._fleet.hub.apply(_directive("team-b", {"leafSelector": {"matchLabels": {"region": "us"}}}))
        team_b = [obj for obj in samples.objects() if obj["metadata"].get("namespace") == "team-b"]
        wait_for(lambda: all(self._holders(obj) == ["main"] for obj in team_b), "team-b to leave the canary")
        self._show("why", "policy/shop-quota", "-n", "team-b")

    def _report(self) -> None:
        self._say(
            "\nStatus comes back up. No OCM controller runs here, so these clusters and statuses are simulated."
        )
        for name, cluster in self._fleet.leaves.items():
            simulate(name, cluster)
        wait_for(
            lambda: self._sql("SELECT count(*) FROM fleet.clusters") == str(CLUSTER_COUNT), "the clusters"
        )

        def rolled_up() -> bool:
            policy = self._fleet.hub.get("Policy", "restricted-pods", "team-a") or {}
            return bool(policy.get("status", {}).get("compliant") == "NonCompliant")

        wait_for(rolled_up, "compliance to reach the top hub")
        self._show("status")

    def _roll_out(self) -> None:
        self._say(
            "\nA staged rollout: checkout goes to the canary first. Then comes an edit that leaves refuse."
        )
        fleet = self._fleet
        fleet.hub.create_namespace("checkout")
        fleet.hub.apply(_rule("checkout", 2))
        self._await_replicas("checkout", [2, 2])
        stages = [{"name": "canary", "leafSelector": {"matchLabels": {"ring": "canary"}}}]
        fleet.hub.apply(_directive("checkout", {"rollout": {"stages": stages}}))
        wait_for(lambda: self._sql("SELECT count(*) > 0 FROM fleet.rollouts") == "t", "the rollout to be set")
        fleet.hub.apply(_rule("checkout", -1))
        wait_for(
            lambda: self._sql("SELECT bool_or(phase = 'halted') FROM fleet.rollouts") == "t",
            "the rollout to halt",
        )
        self._show("rollout", "status", "checkout")
        self._show("why", "placementrule/web", "-n", "checkout")
        self._say("  The next edit replaces the halted rollout.")
        fleet.hub.apply(_rule("checkout", 4))
        self._await_replicas("checkout", [4, 4])

    def _holders(self, obj: Json) -> list[str]:
        return [name for name, leaf in self._fleet.leaves.items() if leaf.get(obj)]

    def _await_replicas(self, namespace: str, expected: list[int | None]) -> None:
        def replicas() -> list[int | None]:
            copies = (leaf.get(_rule(namespace, 0)) for leaf in self._fleet.leaves.values())
            return [copy["spec"]["clusterReplicas"] if copy else None for copy in copies]

        wait_for(
            lambda: replicas() == expected,
            f"{namespace}/web to have clusterReplicas {expected} on the leaves",
        )

    def _sql(self, query: str) -> str:
        return self._fleet.postgres.psql(query, url=self._fleet.database_url).strip()

    def _show(self, *command: str) -> None:
        self._say(f"  $ hubsync {' '.join(command)}")
        for line in self._fleet.cli(*command, check=False).stdout.splitlines():
            self._say(f"    {line}".rstrip())


def _refuse_negative_replicas(cluster: Client) -> None:
    crd = cluster.get("CustomResourceDefinition", "placementrules.apps.open-cluster-management.io")
    assert crd
    replicas = {"clusterReplicas": {"type": "integer", "minimum": 0}}
    spec = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": replicas}
    path = "/spec/versions/0/schema/openAPIV3Schema/properties"
    cluster.patch(crd, [{"op": "add", "path": path, "value": {"spec": spec}}])
