"""The commands and links that the operating docs give in prose, where no test can run them."""

import re

import pytest
import typer

from hubsync.cli.app import app
from tests.deploy.manual import ROOT

PAGES = ("install", "upgrade", "security", "troubleshooting", "monitoring", "recipes")
FILES = [
    *(ROOT / "docs" / f"{page}.md" for page in PAGES),
    ROOT / "CONTRIBUTING.md",
    ROOT / "deploy/alerts.yaml",
]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_command_flag_and_link_exists(path):
    text = path.read_text()
    for line in re.findall(r'[`"]hubsync ([^`"]+)', text):
        command, words = typer.main.get_command(app), line.split()
        while hasattr(command, "resolve_command"):
            _, command, words = command.resolve_command(command.context_class(command), words)
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("-")} <= flags, line
    for target, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", text):
        headings = re.findall(r"^#+ (.*)", (path.parent / target).read_text(), re.M)
        assert not anchor or anchor in [
            re.sub(r"[^-\w ]", "", each).lower().replace(" ", "-") for each in headings
        ]
