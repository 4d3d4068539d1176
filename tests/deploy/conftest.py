import json
import os

import pytest
import yaml

from hubsync.sandbox import program
from tests.deploy.manual import ROOT


@pytest.fixture
def render(box):
    """render(role, **values) -> the chart's objects. It reaches no cluster."""

    def run(role, **values):
        path = box.folder("values") / "values.yaml"
        path.write_text(yaml.safe_dump({"image": "hubsync:local"} | values))
        chart = ROOT / "deploy/charts" / f"hubsync-{role}"
        command = [program("helm"), "template", "hubsync", chart, "-n", "hubsync", "-f", path]
        text = box.run(command, env=os.environ | {"KUBECONFIG": os.devnull}).stdout
        return [found for found in yaml.load_all(text, yaml.CSafeLoader) if found]

    return run


@pytest.fixture
def doctor(fleet):
    """doctor(*args, **variables) -> {check: [(result, "message: fix")]}. It checks the exit status too."""

    def run(*args, **variables):
        done = fleet.cli("doctor", *args, "-o", "json", env=variables, check=False)
        assert done.stderr == ""
        found = {}
        for each in json.loads(done.stdout):
            assert bool(each["fix"]) == (each["result"] in ("warn", "FAIL"))
            found.setdefault(each["check"], []).append((each["result"], f"{each['message']}: {each['fix']}"))
        assert done.returncode == any(result == "FAIL" for each in found.values() for result, _ in each)
        return found

    return run
