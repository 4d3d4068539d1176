"""The checks on Kubernetes. Its only writes are reviews and dry runs, which store nothing."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import aclosing

import orjson

from hubsync.doctor.findings import Findings
from hubsync.kube import reviews
from hubsync.kube.client import Kube
from hubsync.kube.discovery import Resource
from hubsync.kube.errors import ApiError
from hubsync.model.directives import GROUP, KIND
from hubsync.model.json import Json
from hubsync.model.kinds import Child, Kind
from hubsync.model.rbac import Right
from hubsync.model.reports import ReportedKind
from hubsync.runtime.supervise import together

Resources = dict[tuple[str, str], Resource]

# Enough to hide the round trips, and far below any server's limits.
_REVIEWS_AT_ONCE = 8
# "hubsync-doctor" in base64, as OCM writes authors.
_AUTHOR = "aHVic3luYy1kb2N0b3I="


async def check_kinds(found: Findings, kube: Kube, kinds: Iterable[Kind | Child | ReportedKind]) -> Resources:
    wanted = {(kind.group, kind.name): kind.version for kind in kinds}
    answers = {key: await kube.discovery.find(*key, version) for key, version in wanted.items()}
    served = {key: resource for key, resource in answers.items() if resource}
    absent = ", ".join(f"{name}.{group}".rstrip(".") for group, name in wanted if (group, name) not in served)
    fix = "install their CRDs, which the service waits for, or ignore this if you do not use them"
    if not absent:
        found.ok("crds", f"all {len(served)} kind(s) are served")
    elif served:
        found.warn("crds", f"not served: {absent}", fix)
    else:
        found.fail(
            "crds",
            f"no kind is served: {absent}",
            "check that this is the right cluster, and install their CRDs",
        )
    return served


async def check_own_crd(found: Findings, kube: Kube) -> None:
    if not await kube.discovery.find(GROUP, KIND):
        message = f"{KIND} is not served, so no namespace can be placed"
        found.warn("crds", message, "hubsync crds | kubectl apply -f -")


async def check_rights(found: Findings, kube: Kube, rights: set[Right], user: str) -> None:
    turn = asyncio.Semaphore(_REVIEWS_AT_ONCE)
    missing = defaultdict[tuple[str, str, str, str], set[str]](set)

    async def ask(right: Right) -> None:
        async with turn:
            if not await reviews.allowed(kube, right):
                missing[right[:4]].add(right.verb)

    await together(*map(ask, rights))
    for (namespace, group, resource, name), lacked in sorted(missing.items()):
        verbs = sorted(lacked)
        rule = {"apiGroups": [group], "resources": [resource], "verbs": verbs}
        rule |= {"resourceNames": [name]} if name else {}
        what = " ".join(
            filter(None, (resource, group and f"({group})", name, namespace and f"in {namespace}"))
        )
        role = f"a Role in {namespace}" if namespace else "a ClusterRole"
        fix = f"give the chart the hub's config, or bind {role} with the rule {orjson.dumps(rule).decode()}"
        found.fail("rbac", f"{user} may not {', '.join(verbs)} {what}", fix)
    if not missing:
        found.ok("rbac", f"all {len(rights)} rights are granted")


async def check_authors(
    found: Findings, kube: Kube, kinds: Sequence[Kind], served: Resources, user: str, *, creates: bool
) -> None:
    """Whether a webhook takes our writes for authorship. A hub only patches; a leaf also `creates`."""
    tried, rewritten, refusals = 0, list[str](), list[ApiError]()
    carrying = [kind for kind in kinds if kind.preserved_annotations and (kind.group, kind.name) in served]
    for kind in carrying:
        authors = dict.fromkeys(kind.preserved_annotations, _AUTHOR)
        for when, write in [("create", _create)] * creates + [("update", _update)]:
            try:
                written = await write(kube, served[kind.group, kind.name], kind, authors)
            except ApiError as error:
                refusals.append(error)
                continue
            tried += written is not None
            if written and not authors.items() <= (written["metadata"].get("annotations") or {}).items():
                rewritten.append(f"{kind.name} on {when}")
    if rewritten:
        found.fail(
            "identity",
            f"a webhook rewrites the author annotations of {', '.join(rewritten)}",
            f"add {user} to the webhook's skip list (on ACM, --skip-overwrite-user-list of ocm-webhook), "
            'or set "identity: leaf" in the hub\'s config',
        )
    elif tried:
        found.ok("identity", f"{tried} dry run(s) kept the author annotations")
    elif carrying:
        found.skip(
            "identity", f"no dry run was possible: {refusals[0] if refusals else 'there are no objects yet'}"
        )


async def _create(kube: Kube, resource: Resource, kind: Kind, authors: Json) -> Json:
    """A kind whose schema requires fields refuses this, and is judged by its updates alone."""
    metadata = {"name": "hubsync-doctor", "annotations": authors}
    metadata |= {"namespace": "default"} if resource.namespaced else {}
    probe = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": {}}
    return await kube.apply(resource, probe, dry_run=True)


async def _update(kube: Kube, resource: Resource, kind: Kind, authors: Json) -> Json | None:
    for scope in kind.filter.watch_namespaces or [""]:
        async with aclosing(kube.pages(resource, scope, metadata_only=True)) as pages:
            objects = await anext(pages)
        if objects:
            namespace, name = objects[0]["metadata"].get("namespace", ""), objects[0]["metadata"]["name"]
            patch = {"metadata": {"annotations": authors}}
            return await kube.merge_patch(resource, namespace, name, patch, dry_run=True)
    return None
