import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from hubsync import __version__
from hubsync.cli.app import COMMANDS
from tests.support.fleet import sql

ROOT = Path(__file__).parents[2]


def imports(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hubsync", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert "Traceback (most recent call last):" not in lines
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_no_command():
    loaded = imports("--help")
    assert "hubsync.cli.app" in loaded
    assert not loaded & {"hubsync.cli.db", "rich", "asyncpg", "pydantic", "yaml"}


@pytest.mark.parametrize(("side", "other"), [("hub", "leaf"), ("leaf", "hub")])
def test_a_service_imports_only_its_own_side(side, other, tmp_path):
    loaded = imports("run", side, "--database-url=malformed", f"--kubeconfig={tmp_path}/missing")
    assert f"hubsync.{side}" in loaded
    assert not loaded & {f"hubsync.{other}", "rich.console", "alembic", "sqlalchemy"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_in_the_table_loads(hubsync, name):
    assert hubsync(name, "--help").out.startswith(f"Usage: hubsync {name}")


def test_the_version_and_the_crds_are_printed(hubsync):
    assert hubsync("--version").out == f"hubsync {__version__}\n"
    assert {found["kind"] for found in yaml.safe_load_all(hubsync("crds").out)} == {
        "CustomResourceDefinition"
    }


def test_the_shell_completes_a_command_that_is_not_loaded_yet(hubsync, monkeypatch):
    asked = {"_HUBSYNC_COMPLETE": "complete_bash", "COMP_WORDS": "hubsync leaf ro", "COMP_CWORD": "2"}
    for name, value in asked.items():
        monkeypatch.setenv(name, value)
    assert hubsync().out.split() == ["rotate"]


def test_a_failure_is_one_line_with_its_status(hubsync, box):
    assert "set DATABASE_URL" in hubsync("db", "status", status=2).err
    port = box.port()
    printed = hubsync("db", "status", f"--database-url=postgres://u:hunter@127.0.0.1:{port}/x", status=1)
    assert printed.err == f"error: cannot connect to Postgres at 127.0.0.1:{port}: Connection refused\n"


@pytest.mark.parametrize("command", ["--version", "crds"])
def test_a_closed_pipe_ends_a_command_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([sys.executable, "-m", "hubsync", command], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (1, b"")


def test_status_fails_until_the_database_is_migrated_and_sql_changes_nothing(
    hubsync, database_url, monkeypatch
):
    offline = hubsync("db", "migrate", "--sql").out
    monkeypatch.setenv("DATABASE_URL", database_url + "\n")
    assert hubsync("db", "migrate", "--sql").out == offline
    assert "db migrate" in hubsync("db", "status", status=1).out
    assert "db migrate" in hubsync("leaf", "list", status=1).err
    assert "created" in hubsync("db", "migrate").out
    assert json.loads(hubsync("db", "status", "-o", "json").out)["state"] == "current"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_migrates_outside_the_checkout(source, database_url, tmp_path):
    def run(*command, **variables):
        environment = os.environ | variables
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    # A copy, so that the build leaves nothing in the checkout.
    project, target = tmp_path / "project", tmp_path / "target"
    for folder in ("hubsync", "migrations", "sql"):
        shutil.copytree(ROOT / folder, project / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, project)
    pip, quick = (sys.executable, "-m", "pip", "-q"), ("--no-deps", "--no-index", "--no-build-isolation")
    if source == "wheel":
        run(*pip, "wheel", *quick, project)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        git = ("git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy", "--no-gpg-sign"]):
            run(*git, *step)
        requirement = f"git+{project.as_uri()}"
    run(*pip, "install", *quick, "--no-compile", f"--target={target}", requirement)

    # pyproject.toml lists the packages by hand, and an editable install hides one that it lacks.
    sources = [path.relative_to(project) for path in (project / "hubsync").rglob("*") if path.is_file()]
    assert [path for path in sources if not (target / path).exists()] == []

    # Without `site`, an editable install cannot supply what the wheel lacks.
    path = os.pathsep.join([str(target), *(entry for entry in sys.path if "site-packages" in entry)])
    hubsync = (sys.executable, "-S", target / "bin" / "hubsync")
    assert "created" in run(*hubsync, "db", "migrate", PYTHONPATH=path, DATABASE_URL=database_url)
    assert "NamespacePlacement" in run(*hubsync, "crds", PYTHONPATH=path)
    assert sql(database_url, "select count(*) from spec.policies") == [(0,)]
