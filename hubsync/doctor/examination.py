"""The order of the checks. A server that cannot be reached is one finding, and the other is examined all the same."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from hubsync.doctor import cluster, database
from hubsync.doctor.findings import Findings
from hubsync.kube import client, reviews
from hubsync.kube.errors import ApiError, KubeError
from hubsync.model import rbac
from hubsync.model.config import Config
from hubsync.model.errors import HubsyncError
from hubsync.model.json import Json
from hubsync.model.kinds import Kind
from hubsync.model.reports import ReportedKind
from hubsync.store.connection import connect
from hubsync.store.roles import LEAF_PREFIX
from hubsync.store.url import DatabaseUrl, parse_url


@dataclass(frozen=True)
class Setup:
    database_url: str | None
    kubeconfig: str | None
    context: str | None
    state_namespace: str
    # Called only for a hub: a leaf reads no config.
    config: Callable[[], Config]


async def examine(setup: Setup, role: str | None) -> Findings:
    url = parse_url(setup.database_url)
    role = role or ("leaf" if url.parameters.get("user", "").startswith(LEAF_PREFIX) else "hub")
    config = setup.config() if role == "hub" else None
    found = Findings()
    async with AsyncExitStack() as stack:
        kube, user, cluster_id = None, "this user", None
        try:
            kube = await stack.enter_async_context(client.connect(setup.kubeconfig, setup.context))
            user = await reviews.user_name(kube) or user
            cluster_id = await _cluster_id(kube)
            found.ok("cluster", f"checking the {role}'s cluster as {user}")
        except HubsyncError as error:
            kube = None
            found.fail(
                "cluster", str(error), "correct KUBECONFIG or --context, or open the way to the API server"
            )
        leaf = await _examine_database(found, setup, url, role, cluster_id)
        try:
            if kube and config:
                await _examine_hub(found, kube, user, config)
            elif kube:
                await _examine_leaf(found, kube, user, leaf, setup.state_namespace)
        except KubeError as error:
            found.fail("cluster", str(error), "check the API server, and run this again")
    return found


async def _cluster_id(kube: client.Kube) -> str | None:
    try:
        return await kube.cluster_id()
    except ApiError as error:
        if error.status != 403:  # The check of the rights names that one.
            raise
        return None


async def _examine_database(
    found: Findings, setup: Setup, url: DatabaseUrl, role: str, cluster_id: str | None
) -> Json | None:
    try:
        async with connect(setup.database_url, name="hubsync doctor") as db:
            user = await database.check_link(found, db, url)
            if role == "leaf":
                return await database.check_leaf(found, db, cluster_id)
            await database.check_hub(found, db, user, cluster_id)
    except HubsyncError as error:
        found.fail(
            "database",
            str(error),
            "correct DATABASE_URL as that says, or start Postgres and open the way to it",
        )
    return None


async def _examine_hub(found: Findings, kube: client.Kube, user: str, config: Config) -> None:
    served = await cluster.check_kinds(found, kube, config.kinds)
    await cluster.check_own_crd(found, kube)
    rights = rbac.hub_rights(config.kinds, config.watch_namespaces, _targets(served))
    await cluster.check_rights(found, kube, rights, user)
    patched = [kind for kind in config.kinds if kind.finalizer]
    await cluster.check_authors(found, kube, patched, served, user, creates=False)


async def _examine_leaf(found: Findings, kube: client.Kube, user: str, leaf: Json | None, state: str) -> None:
    kinds = [Kind.from_json(kind) for kind in leaf["kinds"]] if leaf else []
    reports = [ReportedKind.from_json(report) for report in leaf["reports"]] if leaf else []
    served = {}
    if kinds or reports:
        served = await cluster.check_kinds(found, kube, [*(kind.child or kind for kind in kinds), *reports])
    else:
        why = "no hub service has stored its kinds yet" if leaf else "a leaf learns its kinds from Postgres"
        found.skip("crds", f"{why}, so their CRDs and rights are not checked")
    await cluster.check_rights(found, kube, rbac.leaf_rights(kinds, reports, state, _targets(served)), user)
    await cluster.check_authors(found, kube, kinds, served, user, creates=True)


def _targets(served: cluster.Resources) -> rbac.Served:
    return {key: rbac.Target(resource.plural, resource.namespaced) for key, resource in served.items()}
