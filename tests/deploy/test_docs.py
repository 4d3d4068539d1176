"""The commands and links that the docs give in prose, where no test can run them."""

import re

import pytest
import typer

from hubsync.cli.app import app
from tests.deploy.manual import ROOT

FILES = [
    *sorted((ROOT / "docs").glob("*.md")),
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "deploy/alerts.yaml",
]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_command_flag_and_link_exists(path):
    text = path.read_text()
    for line in re.findall(r'[`"]hubsync ([a-z][^`"|]*)', text):
        command, words = typer.main.get_command(app), line.split()
        while hasattr(command, "resolve_command"):
            _, command, words = command.resolve_command(command.context_class(command), words)
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= flags, line
    for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", text):
        assert (path.parent / target).exists()
        headings = re.findall(r"^#+ (.*)", (path.parent / target).read_text(), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^-\w ]", "", each).lower().replace(" ", "-") for each in headings
        ]
