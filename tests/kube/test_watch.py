import asyncio
from contextlib import suppress

import pytest
from aiohttp import web

from hubsync.kube import client, discovery, watch
from hubsync.kube.errors import KubeError
from tests.support import config_map, crd, eventually_async, obj


class Recorder:
    def __init__(self):
        self.calls, self.errors, self.objects, self.version = [], [], {}, None

    async def absent(self):
        self.calls.append("absent")

    async def listing(self, resource):
        self.calls.append("listing")
        self.version, self.coming = resource.version, {}

    async def page(self, items):
        self.coming |= {item["metadata"]["name"]: item for item in items}

    async def listed(self):
        self.calls.append("listed")
        self.objects = self.coming

    def event(self, deleted, obj):
        self.objects[obj["metadata"]["name"]] = obj
        if deleted:
            del self.objects[obj["metadata"]["name"]]

    def failed(self, error):
        self.calls.append("failed")
        self.errors.append(error)

    async def holds(self, *names):
        await eventually_async(lambda: sorted(self.objects), list(names))


@pytest.fixture
async def following(connected, monkeypatch):
    monkeypatch.setattr(watch, "WATCH_SECONDS", 1)
    monkeypatch.setattr(discovery, "POLL_SECONDS", 0.2)
    monkeypatch.setattr(discovery, "_CACHE_SECONDS", 0.1)
    tasks = []

    def start(kube, group="", kind="ConfigMap", sink=None, namespaces=("default",), **options):
        sink = sink or Recorder()
        following = watch.follow(kube, group, kind, "v1", sink, namespaces=namespaces, **options)
        tasks.append(asyncio.create_task(following))
        return sink

    yield start
    for task in tasks:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_several_namespaces_are_followed_as_one_and_resumed_without_a_list(
    kube, cluster, following, sent
):
    def put(name, namespace, **data):
        return cluster.apply(config_map(name, namespace, labels={"wanted": "yes"}, **data))

    for name in ("one", "two"):
        cluster.create_namespace(name)
    first = put("a", "one")
    put("b", "two")
    put("elsewhere", "default")
    cluster.apply(config_map("unlabelled", "one"))
    sink = following(kube, namespaces=["one", "two"], label_selector="wanted=yes")
    await sink.holds("a", "b")
    await eventually_async(lambda: sum("watch=true" in path for path in sent) >= 4)
    cluster.delete(first)
    put("c", "two", text="<" * 900_000)  # The server escapes each, which makes a line of 5 MB.
    await sink.holds("b", "c")
    assert len(sink.objects["c"]["data"]["text"]) == 900_000
    assert sink.calls == ["listing", "listed"]


async def test_a_silent_or_cut_watch_is_followed_by_a_list(cluster, connected, proxy, following, monkeypatch):
    monkeypatch.setattr(watch, "SILENCE_SECONDS", 1.5)
    link = proxy(cluster.port)
    doomed = cluster.apply(config_map("a", "default"))
    sink = following(await connected(cluster.kubeconfig_for(port=link.port)))
    await sink.holds("a")
    cluster.apply(config_map("b", "default"))
    await sink.holds("a", "b")
    link.stall(new=False)
    cluster.delete(doomed)
    await sink.holds("b")
    assert "no answer in time" in str(sink.errors[0])
    cluster.apply(config_map("c", "default"))
    await sink.holds("b", "c")
    sink.calls.clear()
    link.drop()
    await eventually_async(lambda: sink.calls)
    link.heal()
    await eventually_async(lambda: sink.calls[-2:], ["listing", "listed"])


async def test_a_410_on_a_page_or_in_a_watch_starts_the_list_again(cluster, gateway, following, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAGE_ITEMS", 1)
    expired = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}
    faults = {
        "continue": web.json_response(expired, status=410),
        "watch": web.Response(text=web.json_response({"type": "ERROR", "object": expired}).text + "\n"),
    }

    async def expire_once(request, forward):
        fault = next((faults.pop(key) for key in list(faults) if key in request.query), None)
        return await forward(request) if fault is None else fault

    for name in "ab":
        cluster.apply(config_map(name, "default"))
    sink = following(await gateway(expire_once))
    expected = ["listing", "failed", "listing", "listed", "failed", "listing", "listed"]
    await eventually_async(lambda: sink.calls, expected)
    assert [error.status for error in sink.errors] == [410, 410]
    await sink.holds("a", "b")


async def test_a_crd_may_come_late_change_its_version_and_go(kube, cluster, following):
    sink = following(kube, "late.example", "Widget")
    await eventually_async(lambda: sink.calls, ["absent"])
    definition = crd("late.example/v1", "Widget")
    cluster.install_crds([definition])
    cluster.apply(obj("late.example/v1", "Widget", "a", "default"))
    await sink.holds("a")
    (old,) = definition["spec"]["versions"]
    definition["spec"]["versions"] = [old | {"served": False}, old | {"name": "v2", "storage": False}]
    cluster.install_crds([definition])
    await eventually_async(lambda: (sink.version, sink.calls[-1]), ("v2", "listed"))
    await sink.holds("a")
    assert sink.calls.count("absent") == 1
    cluster.delete(definition)
    await eventually_async(lambda: sink.calls[-1], "absent")


async def test_a_sinks_kube_error_is_retried_and_any_other_ends_the_follow(kube, cluster):
    class Faulty(Recorder):
        async def listed(self):
            if not self.errors:
                raise KubeError("once")
            cluster.apply(config_map("a", "default"))

        def event(self, deleted, obj):
            raise OSError("not the network's")

    sink = Faulty()
    with pytest.raises(OSError, match="not the network's"):
        await watch.follow(kube, "", "ConfigMap", None, sink, namespaces=["default"])
    assert [str(error) for error in sink.errors] == ["once"]
