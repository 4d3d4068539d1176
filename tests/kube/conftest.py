import asyncio
from contextlib import AsyncExitStack

import pytest
from aiohttp import web

from hubsync.kube.client import connect
from hubsync.kube.transport import Transport


@pytest.fixture
async def connected():
    """connected(kubeconfig) gives a client that is closed after the test."""
    async with AsyncExitStack() as stack:
        yield lambda kubeconfig, *more: stack.enter_async_context(
            connect(kubeconfig and str(kubeconfig), *more)
        )
    await asyncio.sleep(0.02)  # TLS connections finish closing after their session.


@pytest.fixture
async def kube(cluster, connected):
    return await connected(cluster.kubeconfig)


@pytest.fixture
def sent(monkeypatch):
    """The path of every request that is made."""
    paths, original = [], Transport._open

    def spy(self, request, deadline):
        paths.append(request.path)
        return original(self, request, deadline)

    monkeypatch.setattr(Transport, "_open", spy)
    return paths


@pytest.fixture
async def gateway(cluster, connected, tmp_path):
    """gateway(handle) gives a client whose requests pass through handle(request, forward)."""

    async def start(handle):
        async def forward(request):
            body = await asyncio.to_thread(cluster.send, request.method, request.path_qs)
            return web.Response(body=body, content_type="application/json")

        async def serve(request):
            return await handle(request, forward)

        runner = web.ServerRunner(web.Server(serve), shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        kubeconfig = cluster.kubeconfig_for(port=runner.addresses[0][1])
        kubeconfig.write_text(kubeconfig.read_text().replace("https://", "http://"))
        return await connected(kubeconfig)

    async with AsyncExitStack() as stack:
        yield start
