"""The objects that a hub is loaded with. The same size always gives the same objects."""

import random
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import orjson
import yaml

from benchmarks.bare import path_in
from hubsync.model.json import Json
from hubsync.sandbox import samples

APPS = "apps.open-cluster-management.io/v1"
POLICY = "policy.open-cluster-management.io/v1"
RULES = f"/apis/{APPS}/placementrules"
NAMESPACES = 10


@dataclass
class Workload:
    objects: list[Json]
    crds: list[Json] = field(default_factory=samples.crds)
    config: Json | None = None

    @cached_property
    def served(self) -> dict[str, str]:
        """The path of each custom kind, in all namespaces."""
        return {
            spec["names"]["kind"]: f"/apis/{spec['group']}/{version['name']}/{spec['names']['plural']}"
            for spec in (crd["spec"] for crd in self.crds)
            for version in spec["versions"]
            if version["storage"]
        }

    @cached_property
    def collections(self) -> list[str]:
        return sorted({self.served[obj["kind"]] for obj in self.objects})

    @cached_property
    def paths(self) -> list[str]:
        return [path_in(self.served[obj["kind"]], obj["metadata"]) for obj in self.objects]


def _metadata(number: int, namespace: str | None = None) -> Json:
    namespace = namespace or f"team-{number % NAMESPACES}"
    return {"name": f"object-{number:06}", "namespace": namespace, "labels": {"app": f"app-{number % 97}"}}


def rule(number: int, namespace: str | None = None, replicas: int = 1) -> Json:
    spec = {
        "clusterReplicas": replicas,
        "clusterConditions": [{"type": "ManagedClusterConditionAvailable", "status": "True"}],
        "clusterSelector": {
            "matchExpressions": [{"key": "env", "operator": "In", "values": ["dev", "prod"]}]
        },
    }
    return {
        "apiVersion": APPS,
        "kind": "PlacementRule",
        "metadata": _metadata(number, namespace),
        "spec": spec,
    }


def policy(number: int, namespace: str | None = None, templates: list[Json] | None = None) -> Json:
    spec = {"disabled": False, "remediationAction": "inform", "policy-templates": templates or []}
    return {"apiVersion": POLICY, "kind": "Policy", "metadata": _metadata(number, namespace), "spec": spec}


def rules(count: int) -> Workload:
    return Workload([rule(number) for number in range(count)])


def large(count: int, size: int) -> Workload:
    """Policies that each embed a ConfigMap of random hex digits, which no layer can compress to nothing."""
    chance = random.Random(0)

    def template() -> Json:
        data = {f"file-{part}": chance.randbytes(size // 20).hex() for part in range(10)}
        return {"objectDefinition": {"apiVersion": "v1", "kind": "ConfigMap", "data": data}}

    return Workload([policy(number, templates=[template()]) for number in range(count)])


def many_kinds(count: int, kinds: int) -> Workload:
    types = [{"apiVersion": "bench.hubsync.io/v1", "kind": f"Widget{number}"} for number in range(kinds)]
    objects = [rule(number) | types[number % kinds] for number in range(count)]
    return Workload(
        objects, [samples.crd(*each.values()) for each in types], {"profiles": [], "kinds": types}
    )


def corpus_policies(count: int, corpus: Path) -> Workload:
    """The corpus's Policies of 2 KB and more, repeated under new names, with its real CRDs."""

    def load(folder: str) -> list[Json]:
        texts = [file.read_bytes() for file in sorted((corpus / folder).glob("*.yaml"))]
        if not texts:
            raise FileNotFoundError(f"HUBSYNC_CORPUS has no {folder}/*.yaml")
        return [found for text in texts for found in yaml.load_all(text, yaml.CSafeLoader) if found]

    specs = [
        obj["spec"] for obj in load("objects") if obj["kind"] == "Policy" and len(orjson.dumps(obj)) >= 2000
    ]
    objects = [policy(number) | {"spec": spec} for number, spec in enumerate(islice(cycle(specs), count))]
    return Workload(objects, load("crds"))
