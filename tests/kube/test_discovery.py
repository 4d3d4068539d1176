import asyncio

import pytest
from aiohttp import web

from hubsync.kube import discovery
from hubsync.kube.discovery import CONFIGMAPS, CRDS, EVENTS, NAMESPACES
from hubsync.kube.errors import KubeError
from tests.support import eventually_async, obj


async def test_aggregated_and_older_discovery_agree(kube, gateway):
    # The gateway asks for plain JSON, to which the server answers as those before 1.27 did.
    older = await gateway(lambda request, forward: forward(request))
    for each in (kube.discovery, older.discovery):
        for known in (CONFIGMAPS, CRDS, EVENTS, NAMESPACES):
            assert await each.find(known.group, known.kind) == known
        versions = [await each.find("autoscaling", "HorizontalPodAutoscaler", v) for v in (None, "v1", "v9")]
        assert [found.version for found in versions] == ["v2", "v1", "v2"]
        assert await each.find("apps", "Nothing") is None
        assert await each.find("nowhere.example", "Nothing") is None
    everything = await kube.discovery.all()
    assert CONFIGMAPS in everything
    assert sorted(everything, key=str) == sorted(await older.discovery.all(), key=str)


def test_a_name_cannot_leave_its_path_segment():
    assert CONFIGMAPS.path("a/b", "c?d%") == "/api/v1/namespaces/a%2Fb/configmaps/c%3Fd%25"
    assert NAMESPACES.path("ignored", "a", "status") == "/api/v1/namespaces/a/status"


async def test_a_kind_is_not_absent_because_its_server_is_down_or_starting(kube, cluster, gateway):
    async def starting(request, forward):
        return web.Response(status=500) if request.path == "/readyz" else await forward(request)

    with pytest.raises(KubeError, match="not ready"):
        await (await gateway(starting)).discovery.find("nowhere.example", "Thing")

    # No such Service exists, so the API server has nowhere to connect to.
    spec = {"group": "down.example", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"namespace": "default", "name": "absent"}
    service = cluster.apply(obj("apiregistration.k8s.io/v1", "APIService", "v1.down.example", spec=spec))

    async def complaint():
        kube.discovery.refresh()
        try:
            await kube.discovery.find("down.example", "Thing")
        except KubeError as error:
            return str(error)

    try:
        assert "check its APIService" in await eventually_async(complaint)
        assert CONFIGMAPS in await kube.discovery.all()
    finally:
        cluster.delete(service)


async def test_those_who_wait_for_absent_kinds_share_one_request_a_beat(kube, sent, monkeypatch):
    monkeypatch.setattr(discovery, "POLL_SECONDS", 0.2)
    monkeypatch.setattr(discovery, "_CACHE_SECONDS", 0.1)
    await kube.discovery.find("absent.example", "Kind")
    sent.clear()
    waiting = asyncio.gather(*(kube.discovery.wait_for("absent.example", f"Kind{n}") for n in range(15)))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(waiting, 0.8)
    assert 1 <= len(sent) <= 8
