"""The real `hubsync` command as a process. It sees only the servers that it is given, never the user's."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from hubsync.model.json import Json
from hubsync.sandbox.process import Process
from hubsync.sandbox.scope import HOST, Sandbox

HUBSYNC = (sys.executable, "-m", "hubsync")
NOT_INHERITED = ("DATABASE_URL", "KUBE", "WATCH_NAMESPACE", "HUBSYNC_", "PG")

Environment = Mapping[str, str | Path]


def environment(database_url: str, kubeconfig: Path, extra: Environment | None = None) -> dict[str, str]:
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(NOT_INHERITED)}
    ours = {"DATABASE_URL": database_url, "KUBECONFIG": kubeconfig, "NO_PROXY": HOST, "no_proxy": HOST}
    return inherited | {key: str(value) for key, value in {**ours, **(extra or {})}.items()}


class Service(Process):
    """`hubsync run ROLE`. `start()` returns at once: wait for the effect that you expect."""

    def __init__(
        self,
        box: Sandbox,
        role: str,
        database_url: str,
        kubeconfig: Path,
        *,
        name: str | None = None,
        config: Json | None = None,
        env: Environment | None = None,
        args: Sequence[str] = (),
    ) -> None:
        self.env = environment(database_url, kubeconfig, env)
        super().__init__(box, name or role, [*HUBSYNC, "run", role, *args], env=self.env)
        self.env["TMPDIR"] = str(self.directory)  # A killed service leaves its certificate files behind.
        if config is not None:
            self.configure(config)

    def configure(self, config: Json) -> None:
        """Set the config for the next start."""
        path = self.directory / "config.yaml"
        path.write_text(yaml.safe_dump(config), encoding="utf-8")
        self.env["HUBSYNC_CONFIG"] = str(path)
