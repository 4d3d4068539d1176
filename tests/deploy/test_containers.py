"""The Dockerfile and the Compose file, as far as they go without a container engine."""

import json
import os
import re
import shutil
import sys
from urllib.parse import urlsplit

import pytest

from hubsync.sandbox import SandboxError, program
from hubsync.sandbox.service import environment
from tests.deploy.manual import ROOT, Terminal
from tests.deploy.workloads import Container
from tests.support import eventually, rule
from tests.support.fleet import sql

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def compose(box, *flags, **variables):
    command = [program("docker-compose"), "--env-file", os.devnull, *flags, "config", "--format=json"]
    # The output is a Compose file again, in which a dollar is doubled.
    text = box.run(command, cwd=ROOT, env={"PATH": os.environ["PATH"]} | variables).stdout.replace("$$", "$")
    return json.loads(text)["services"]


def test_the_images_install_steps_give_a_working_command_and_no_sandbox_extra(box, database_url):
    context, prefix = box.folder("context"), box.folder("opt") / "hubsync"
    let_in = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    for line in re.findall(r"^COPY (?!--)(.*)", DOCKERFILE, re.M):
        *sources, target = line.split()
        assert set(sources) <= let_in
        for source in sources:
            if (ROOT / source).is_dir():
                left_out = shutil.ignore_patterns("__pycache__")
                shutil.copytree(ROOT / source, context / target, symlinks=True, ignore=left_out)
            else:
                shutil.copy(ROOT / source, context / target)
    # Compiling every dependency would double this test's time.
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {
        "PIP_COMPILE": "0"
    }
    for step in re.findall(r"^RUN python (.*)", DOCKERFILE, re.M):
        words = step.replace("/opt/hubsync", str(prefix)).split()
        box.run([sys.executable, *words], cwd=context, env=variables, timeout=200)
    shutil.rmtree(context)

    variables = environment(database_url, ROOT / "absent", {"HOME": "/nonexistent", "PYTHONPATH": ""})
    command = prefix / "bin" / json.loads(re.search(r"^ENTRYPOINT (.*)", DOCKERFILE, re.M)[1])[0]
    assert "created" in box.run([command, "db", "migrate"], cwd="/", env=variables).stdout
    assert "ok    schema" in box.run([command, "doctor"], cwd="/", env=variables, check=False).stdout
    box.run(
        [prefix / "bin/python", "-c", "import hubsync.hub.service, hubsync.leaf.service"],
        cwd="/",
        env=variables,
    )
    installed = {path.name for path in prefix.glob("lib/*/site-packages/*")}
    assert "asyncpg" in installed
    assert installed.isdisjoint({"rattler", "psutil", "pytest", "pip"})


@pytest.mark.parametrize("missing", ["POSTGRES_PASSWORD", "HUB_PASSWORD"])
def test_compose_has_no_default_password(box, missing):
    variables = {"POSTGRES_PASSWORD": "a", "HUB_PASSWORD": "b", "HUB_KUBECONFIG": "/c"}
    assert compose(box, **variables).keys() == {"postgres", "migrate", "hub"}
    with pytest.raises(SandboxError, match=missing):
        compose(box, **variables | {missing: ""})


def test_the_compose_services_commands_sync_an_object(box, postgres, database_url, borrow_cluster):
    hub, leaf, owner = borrow_cluster(), borrow_cluster(), urlsplit(database_url)
    variables = {"POSTGRES_PASSWORD": owner.password, "HUB_PASSWORD": "p@ss/w:o'r$d"}
    variables |= {"HUB_KUBECONFIG": str(hub.kubeconfig), "LEAF_KUBECONFIG": str(leaf.kubeconfig)}
    services = compose(box, "--profile=leaf", **variables)
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}

    def start(service, *args):
        here = f"{owner.hostname}:{owner.port}{owner.path}"
        env = {
            key: value.replace("postgres:5432/hubsync", here) for key, value in service["environment"].items()
        }
        mounts = {volume["target"]: volume["source"] for volume in service.get("volumes", ())}
        return Container(box, "service", args or service["command"], env, mounts).start()

    # What the Postgres image does on its first start.
    [script] = [each["source"] for each in services["postgres"]["volumes"] if "initdb.d" in each["target"]]
    Terminal(box, database_url, {}, **services["postgres"]["environment"]).run(
        f'psql "$DATABASE_URL" -f {script}'
    )
    assert start(services["migrate"]).wait(60) == 0
    made = hub.apply(rule("web", "default"))
    running = [start(services["hub"])]
    added = start(services["migrate"], "leaf", "add", "east")
    assert added.wait(60) == 0
    running += [
        start(compose(box, "--profile=leaf", LEAF_DATABASE_URL=added.log.strip(), **variables)["leaf"])
    ]

    eventually(lambda: leaf.get(made))
    assert sql(database_url, "SELECT count(*) FROM pg_stat_activity WHERE usename = 'hubsync_service'")[0][0]
    for name, container in zip(("hub", "leaf"), running, strict=True):
        _, _, *check = services[name]["healthcheck"]["test"]
        box.run([sys.executable, *(word.replace("8384", str(container.port)) for word in check)], env={})
        assert container.stop() == 0


def test_the_workflow_passes_actionlint(box):
    workflow = ROOT / ".github/workflows/ci.yml"
    done = box.run([program("actionlint"), workflow], check=False)
    assert (done.returncode, done.stdout) == (0, "")
    assert "- run: .ci/run" in workflow.read_text()
