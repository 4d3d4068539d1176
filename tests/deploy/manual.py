"""Runs the commands of a docs page as they are written, against a test's own servers."""

import os
import re
import shlex
from pathlib import Path

import yaml

from hubsync.sandbox import program
from hubsync.sandbox.service import HUBSYNC, environment

ROOT = Path(__file__).parents[2]


def blocks(page, heading, language):
    """The code blocks of one section. The heading "" is what comes before the first."""
    sections = re.split(r"^## ", (ROOT / "docs" / page).read_text(), flags=re.M)
    [section] = (
        [text for text in sections[1:] if text.startswith(f"{heading}\n")] if heading else sections[:1]
    )
    found = re.findall(rf"^```{language}\n(.*?)^```", section, flags=re.M | re.S)
    assert found, f"{page} has no {language} under {heading!r}"
    return found


class Terminal:
    """A shell in a folder that has deploy/, whose kubeconfig has a context for each cluster given."""

    def __init__(self, box, database_url, clusters, **variables):
        self.box = box
        self.folder = box.folder("terminal")
        (self.folder / "deploy").symlink_to(ROOT / "deploy")
        tools = self.folder / "bin"
        tools.mkdir()
        commands = {name: [str(program(name))] for name in ("helm", "kubectl", "psql")} | {"hubsync": HUBSYNC}
        for name, command in commands.items():
            (tools / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (tools / name).chmod(0o755)
        merged = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
        for name, cluster in clusters.items():
            own = yaml.safe_load(cluster.kubeconfig.read_text())
            for key in ("clusters", "users"):
                merged[key] += own[key]
            merged["contexts"].append(own["contexts"][0] | {"name": name})
        kubeconfig = self.folder / "kubeconfig"
        kubeconfig.touch(mode=0o600)
        kubeconfig.write_text(yaml.safe_dump(merged | {"current-context": "hub"}))
        variables |= {"HOME": self.folder, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
        self.env = environment(database_url, kubeconfig, variables)

    def run(self, script, **options):
        return self.box.run(
            ["bash", "-euo", "pipefail", "-c", script], cwd=self.folder, env=self.env, **options
        )

    def follow(self, page, heading):
        return "".join(self.run(script).stdout for script in blocks(page, heading, "sh"))
