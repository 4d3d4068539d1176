import asyncio
import time

import pytest
from aiohttp import web

from hubsync.kube import client, transport, wire
from hubsync.kube.discovery import CONFIGMAPS, NAMESPACES
from hubsync.kube.errors import ApiError, KubeError, Unreachable
from tests.support import config_map, namespace, obj, rule


async def refusal(call):
    with pytest.raises(ApiError) as raised:
        await call
    assert "\n" not in str(raised.value)
    return raised.value


async def test_each_verb_does_what_it_says_and_keeps_to_its_preconditions(kube, cluster):
    place = (CONFIGMAPS, "default", "a")
    await kube.apply(CONFIGMAPS, config_map("a", "default"), dry_run=True)
    await kube.create(CONFIGMAPS, config_map("a", "default"), dry_run=True)
    assert await kube.get(*place) is None
    first = (await kube.create(CONFIGMAPS, config_map("a", "default", x="1")))["metadata"]
    assert (
        await kube.json_patch(*place, [{"op": "add", "path": "/data/y", "value": "2"}], want_body=False) == {}
    )
    await kube.merge_patch(*place, {"data": {"y": None}}, dry_run=True)
    last = await kube.merge_patch(*place, {"data": {"x": None}})
    assert last["data"] == {"y": "2"}
    assert {entry["manager"] for entry in last["metadata"]["managedFields"]} == {"hubsync"}
    slim = await kube.get(*place, metadata_only=True)
    assert slim == {"apiVersion": "v1", "kind": "ConfigMap", "metadata": last["metadata"]}

    uid, version = first["uid"], last["metadata"]["resourceVersion"]
    for wrong_uid, wrong_version in [("other", version), ("", version), (uid, first["resourceVersion"])]:
        assert (
            await refusal(kube.delete(*place, uid=wrong_uid, resource_version=wrong_version))
        ).status == 409
    with pytest.raises(KubeError, match="not an object's name"):
        await kube.delete(CONFIGMAPS, "default", "", uid=uid, resource_version=version)
    await kube.delete(*place, uid=uid, resource_version=version)
    assert cluster.get("ConfigMap", "a", "default") is None
    gone = await refusal(kube.delete(*place, uid=uid, resource_version=version))
    assert (gone.status, gone.reason, gone.missing_namespace) == (404, "NotFound", False)
    assert (await refusal(kube.apply(CONFIGMAPS, config_map("a", "nowhere")))).missing_namespace
    assert await kube.cluster_id() == cluster.get("Namespace", "kube-system")["metadata"]["uid"]


async def test_any_text_survives_an_apply(kube, cluster):
    points = [*range(0x3000), *range(0xFDD0, 0x10010), 0x1F600, 0x10FFFF]
    text = "".join(map(chr, points)) + "\\\x85 \u2028 x"
    made = await kube.apply(CONFIGMAPS, config_map("text", "default", all=text, ascii="a\x7fb"))
    assert cluster.get(made)["data"] == {"all": text, "ascii": "a\x7fb"}


async def test_an_apply_refuses_a_field_that_the_server_does_not_know(kube):
    misspelt = config_map("misspelt", "default") | {"dta": {"a": "b"}}
    assert "dta: field not declared" in str(await refusal(kube.apply(CONFIGMAPS, misspelt)))


async def test_only_a_change_to_an_immutable_field_counts_as_immutable(kube):
    def workload(kind, label="a", image="a", **spec):
        pod = {"containers": [{"name": "c", "image": image}]}
        if kind == "Job":
            template = {"spec": pod | {"restartPolicy": "Never"}}
            return obj("batch/v1", kind, "x", "default", spec={"template": template, **spec})
        template = {"metadata": {"labels": {"app": label}}, "spec": pod}
        spec |= {"selector": {"matchLabels": {"app": label}}, "template": template}
        return obj("apps/v1", kind, "x", "default", spec=spec)

    def service(address):
        return obj("v1", "Service", "x", "default", spec={"clusterIP": address, "ports": [{"port": 80}]})

    def bound(role):
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role}
        return obj("rbac.authorization.k8s.io/v1", "RoleBinding", "x", "default", roleRef=reference)

    def frozen(value):
        return config_map("x", "default", value=value) | {"immutable": True}

    cases = [
        (workload("Job"), workload("Job", image="b"), True),
        (workload("Deployment"), workload("Deployment", label="b"), True),
        (workload("StatefulSet"), workload("StatefulSet", serviceName="b"), True),
        (service("10.96.0.50"), service("10.96.0.51"), True),
        (frozen("a"), frozen("b"), True),
        (bound("a"), bound("b"), True),
        (workload("Deployment"), workload("Deployment", replicas=-1), False),
        (workload("Deployment"), workload("Deployment", label="b", replicas=-1), False),
        (
            frozen("a"),
            frozen("a") | config_map("x", "default", value="a", labels={"a": ": x is immutable"}),
            False,
        ),
    ]
    for before, after, immutable in cases:
        resource = await kube.discovery.find(before["apiVersion"].rpartition("/")[0], before["kind"])
        await kube.apply(resource, before)
        error = await refusal(kube.apply(resource, after))
        assert (error.status, error.immutable) == (422, immutable), error.message
        assert len(str(error)) < 700


async def test_a_403_says_what_to_grant(cluster, connected):
    kube = await connected(cluster.kubeconfig_for(token=cluster.service_account_token("nobody", "default")))
    error = await refusal(anext(kube.pages(CONFIGMAPS, "default")))
    assert str(error).startswith("cannot list configmaps in default: ")
    assert str(error).endswith('grant "list" on configmaps to this user')


async def test_pages_show_one_moment_and_shrink_for_large_objects(kube, cluster, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAGE_ITEMS", 4)
    monkeypatch.setattr(client, "_PAGE_BYTES", 120_000)
    monkeypatch.setattr(client, "_MOST_PAGE_BYTES", 300_000)
    names = [f"m{number:02}" for number in range(16)]
    for number, name in enumerate(names):
        await kube.apply(CONFIGMAPS, config_map(name, "default", x="x" * 50_000 * (number >= 4)))
    pages = []
    async for items in kube.pages(CONFIGMAPS, "default"):
        pages.append(items)
        cluster.delete("ConfigMap", names[-1], "default")
    assert [(item["kind"], item["metadata"]["name"]) for items in pages for item in items] == [
        ("ConfigMap", name) for name in names
    ]
    assert max(map(len, pages)) <= 5
    assert [items async for items in kube.pages(CONFIGMAPS, label_selector="a=b", metadata_only=True)] == [[]]


async def test_a_deeply_nested_object_does_not_spoil_its_page(kube, cluster):
    rules = await kube.discovery.find("apps.open-cluster-management.io", "PlacementRule")
    made = cluster.apply(rule("deep", "default"))
    cluster.apply(rule("plain", "default", note='"[[{' * 400))
    nested = b'{"spec":{"deep":' + b"[" * 2000 + b"]" * 2000 + b',"after":1}}'
    cluster.send("PATCH", cluster.path(made), nested, "application/merge-patch+json")
    ((deep, plain),) = [items async for items in kube.pages(rules)]
    assert (deep["spec"]["after"], plain["spec"]) == (1, {"note": '"[[{' * 400})
    with pytest.raises(KubeError, match="cannot be written"):
        wire.encode(deep)


async def test_a_stalled_or_cut_connection_is_unreachable_and_then_recovers(
    cluster, connected, proxy, monkeypatch
):
    monkeypatch.setattr(transport, "DEADLINE_SECONDS", 1.0)
    link = proxy(cluster.port)
    kube = await connected(cluster.kubeconfig_for(port=link.port))
    identity = await kube.cluster_id()
    link.stall()
    with pytest.raises(Unreachable, match="no answer in time"):
        await kube.cluster_id()
    assert kube.congested()
    link.drop()
    with pytest.raises(Unreachable, match=f"cannot patch namespaces a: .*:{link.port} is unreachable"):
        await kube.apply(NAMESPACES, namespace("a"))
    link.heal()
    assert await kube.cluster_id() == identity


async def test_retry_after_is_honoured(gateway):
    times = []

    async def throttle_once(request, forward):
        times.append(time.monotonic())
        return await forward(request) if times[1:] else web.Response(status=429, headers={"Retry-After": "1"})

    kube = await gateway(throttle_once)
    assert not kube.congested()
    call = asyncio.create_task(kube.cluster_id())
    while not (kube.congested() or call.done()):
        await asyncio.sleep(0.01)
    assert not call.done()
    assert await call
    assert times[1] - times[0] >= 0.99


async def test_an_answer_from_some_other_server_is_an_error_and_not_an_empty_result(gateway):
    bodies = []

    async def impostor(request, forward):
        return web.Response(text=bodies[-1])

    kube = await gateway(impostor)
    for body in ("<html>Sign in</html>", "{}", ""):
        bodies.append(body)
        for call in (
            anext(kube.pages(CONFIGMAPS)),
            kube.cluster_id(),
            kube.discovery.find("apps", "Deployment"),
        ):
            with pytest.raises(KubeError, match="the answer"):
                await call
