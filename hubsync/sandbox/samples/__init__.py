"""Sample CRDs and objects. The CRDs have the real kinds' names, scopes and subresources, but no schema."""

from importlib.resources import files

import yaml

from hubsync.model.json import Json


def crd(
    api_version: str,
    kind: str,
    plural: str | None = None,
    *,
    scope: str = "Namespaced",
    status: bool = True,
    short: list[str] | None = None,
) -> Json:
    """A CRD that keeps whatever fields it is given."""
    group, version = api_version.split("/")
    plural = plural or f"{kind.lower()}s"
    metadata: Json = {"name": f"{plural}.{group}"}
    if group.endswith(".k8s.io"):
        metadata["annotations"] = {"api-approved.kubernetes.io": "unapproved, a sample"}
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {"status": {}} if status else {},
    }
    names = {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": short or []}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": metadata,
        "spec": {"group": group, "names": names, "scope": scope, "versions": [served]},
    }


def crds() -> list[Json]:
    table = yaml.safe_load(files(__name__).joinpath("kinds.yaml").read_bytes())
    return [crd(version, kind, **row) for version, kinds in table.items() for kind, row in kinds.items()]


def objects() -> list[Json]:
    """Two teams' objects, their Namespaces first."""
    return list(yaml.safe_load_all(files(__name__).joinpath("objects.yaml").read_bytes()))
