"""From the files that `hubsync diff` is given to the hub's objects as they are, and as they would be."""

import asyncio
import sys
from dataclasses import dataclass
from pathlib import Path

from hubsync.kube.client import Kube
from hubsync.kube.discovery import CRDS, NAMESPACES, Resource
from hubsync.kube.errors import ApiError
from hubsync.kube.trial import try_apply
from hubsync.model.errors import HubsyncError, UsageError
from hubsync.model.json import Json
from hubsync.model.manifests import MAX_BYTES, Manifest, parse_manifests
from hubsync.model.pointers import lookup

# What kubectl takes from a directory.
_SUFFIXES = (".yaml", ".yml", ".json")
# Dry runs at a time: quick for a repository's worth, and well within the API server's share for one user.
_AT_ONCE = 16


@dataclass(frozen=True)
class Trial:
    resource: Resource
    live: Json | None
    tried: Json
    # False where its namespace or CRD comes in the same files, so that the hub could not try it.
    checked: bool = True


def read_manifests(names: list[str], recursive: bool) -> list[Manifest]:
    found = []
    for name in dict.fromkeys(names):
        if name == "-":
            found += parse_manifests(sys.stdin.buffer.read(MAX_BYTES + 1), "standard input")
            continue
        try:
            files = [Path(name)]
            if files[0].is_dir():
                inside = files[0].rglob("*") if recursive else files[0].iterdir()
                files = sorted(each for each in inside if each.suffix in _SUFFIXES and not each.is_dir())
            for path in files:
                with path.open("rb") as file:
                    found += parse_manifests(file.read(MAX_BYTES + 1), str(path))
        except OSError as error:
            raise UsageError(f"{error.filename or name}: cannot read it: {error.strerror}") from None
    if not found:
        raise UsageError(f"there is no object in {', '.join(names)}")
    return found


async def try_all(
    kube: Kube, manifests: list[Manifest], namespace: str | None, manager: str | None
) -> list[Trial]:
    objects = [manifest.obj for manifest in manifests]
    coming = {obj["metadata"]["name"] for obj in objects if obj["kind"] == NAMESPACES.kind}
    crds = [obj for obj in objects if obj["kind"] == CRDS.kind]
    distinct: dict[tuple[str, ...], tuple[Resource, Manifest]] = {}
    for source, obj in manifests:
        resource = await _resource(kube, source, obj, crds)
        metadata = dict(obj["metadata"])
        given = metadata.pop("namespace", None)
        if resource.namespaced:
            if given and namespace and given != namespace:
                raise UsageError(
                    f"{source}: {metadata['name']} is in the namespace {given}, but -n says {namespace}"
                )
            metadata["namespace"] = given or namespace or kube.default_namespace
        placed = Manifest(source, obj | {"metadata": metadata})
        key = (resource.group, resource.kind, metadata.get("namespace", ""), metadata["name"])
        first = distinct.setdefault(key, (resource, placed))[1]
        if first.obj != placed.obj:
            raise UsageError(
                f"{source}: {obj['kind']} {metadata['name']} differs from the one in {first.source}"
            )
    turns = asyncio.Semaphore(_AT_ONCE)

    async def one(resource: Resource, manifest: Manifest) -> Trial | str:
        obj, where = manifest.obj, manifest.obj["metadata"].get("namespace", "")
        if not resource.plural:
            return Trial(resource, None, obj, checked=False)
        async with turns:
            try:
                live = await kube.get(resource, where, obj["metadata"]["name"])
                return Trial(resource, live, await try_apply(kube, resource, obj, live, manager))
            except HubsyncError as error:
                if isinstance(error, ApiError) and error.missing_namespace and where in coming:
                    return Trial(resource, None, obj, checked=False)
                return f"{manifest.source}: {error}"

    outcomes = await asyncio.gather(*(one(*each) for each in distinct.values()))
    if errors := [each for each in outcomes if isinstance(each, str)]:
        raise UsageError(errors[0] + (f"; {len(errors) - 1} more object(s) failed too" if errors[1:] else ""))
    return [each for each in outcomes if isinstance(each, Trial)]


async def _resource(kube: Kube, source: str, obj: Json, crds: list[Json]) -> Resource:
    """With no plural, if only a CRD in the same files defines it."""
    group, _, version = obj["apiVersion"].rpartition("/")
    found = await kube.discovery.find(group, obj["kind"], version)
    if found and found.version == version:
        return found
    for crd in crds:
        if (lookup(crd, "/spec/group"), lookup(crd, "/spec/names/kind")) == (
            group,
            obj["kind"],
        ) and not found:
            return Resource(group, version, obj["kind"], "", "", lookup(crd, "/spec/scope") != "Cluster")
    advice = f"it has {found.api_version}" if found else "check the spelling, or install its CRD"
    raise UsageError(f"{source}: the hub does not serve {obj['kind']!r} in {obj['apiVersion']!r}: {advice}")
