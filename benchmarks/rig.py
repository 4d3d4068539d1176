"""Durable servers, loaded once. `fresh()` gives each contender the same bytes, in newly started API servers."""

import asyncio
import shutil
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Self

import asyncpg
import orjson

from benchmarks import floors, meters
from benchmarks.bare import Bare, Refused, each
from benchmarks.results import Profile
from benchmarks.workloads import Workload
from hubsync.sandbox import Cluster, Etcd, Fleet, Postgres, Process, Proxy, Sandbox, Service, start_all
from hubsync.sandbox.postgres import database_of
from hubsync.sandbox.service import environment

ROOT = Path(__file__).parent.parent
# The concurrencies among which a floor's is chosen.
WIDTHS = (4, 8, 16, 32, 64, 128)
# Well above what one API server writes in a second, so that a sleep worked out from it cannot overshoot.
FASTEST_WRITES = 5000
# With no write for this long, the work is taken to be over, and is checked.
QUIET = 0.15


class Rig:
    """A hub, Postgres and, if asked, a leaf. `delay` is added to each round trip of a contender."""

    def __init__(
        self, box: Sandbox, workload: Workload, *, leaf: bool = True, delay: float = 0, connections: int = 100
    ) -> None:
        self.box = box
        self.workload = workload
        # Commit times tell when the last row arrived, so nobody has to poll fast.
        self.postgres = Postgres(box, max_connections=connections, settings={"track_commit_timestamp": "on"})
        self.etcd = Etcd(box)
        self.hub = Cluster(box, self.etcd, "hub")
        self.leaf = Cluster(box, self.etcd, "leaf") if leaf else None
        self.clusters = [cluster for cluster in (self.hub, self.leaf) if cluster]
        self.api = {cluster: Bare(*self._server(cluster, cluster.port)) for cluster in self.clusters}
        self.width = 0
        # Writes that the benchmark itself makes while a contender works.
        self.own_writes = 0
        self.profiles: list[Profile] = []
        self._etcd_api = Bare(self.etcd.port)
        self._image = box.folder("image") / "data"
        self._ports = {server: server.port for server in (self.postgres, *self.clusters)}
        for server in self._ports if delay else ():
            proxy = Proxy(server.port, latency=delay / 2)
            box.defer(proxy.close)
            self._ports[server] = proxy.port
        self._workers: list[Process] = []

    @staticmethod
    def _server(cluster: Cluster, port: int) -> tuple[int, str, str]:
        return port, str(cluster.certificates.ca), cluster.token

    async def load(self) -> Self:
        start_all(self.postgres, self.etcd, *self.clusters)
        for cluster in self.clusters:
            cluster.install_crds(self.workload.crds)
        for name in {obj["metadata"]["namespace"] for obj in self.workload.objects}:
            self.hub.create_namespace(name)
        self._template = self.postgres.create_database()
        fleet = Fleet(self.box, self.postgres, self._template, self.hub, {})
        fleet.cli("db", "migrate")
        self.postgres.psql(floors.TABLE, url=self._template)
        self._leaf_url = fleet.add_leaf("leaf") if self.leaf else ""
        await self._warm()
        async with asyncio.timeout(meters.PATIENCE * 4):
            await self._fill()
        self._halt()
        shutil.copytree(self.etcd.directory / "data", self._image)
        return self

    async def _fill(self) -> None:
        """Loading is bare applies, so it also finds the floors' best concurrency, by turns of equal size."""
        api = Bare(*self._server(self.hub, self._ports[self.hub]))
        await each(range(WIDTHS[-1]), lambda _: api.send("GET", "/version"), WIDTHS[-1])
        work = list(zip(self.workload.paths, self.workload.objects, strict=True))
        turns = [*WIDTHS, *reversed(WIDTHS)]
        spent: Counter[int] = Counter()
        for turn, width in enumerate(turns):
            started = time.monotonic()
            await each(work[turn :: len(turns)], lambda pair: api.apply(*pair), width)
            spent[width] += time.monotonic() - started
        self.width = min(spent, key=spent.get)
        api.close()

    async def _warm(self) -> None:
        """A server sets up a custom kind on its first request, which one in service did long ago."""

        async def cached(api: Bare, path: str) -> bytes | None:
            with suppress(Refused):
                return await api.send("GET", f"{path}?resourceVersion=0&labelSelector=none")

        await asyncio.gather(
            *(
                meters.until(lambda api=api, path=path: cached(api, path), f"{path} to be served", 0.2)
                for api in self.api.values()
                for path in self.workload.served.values()
            )
        )
        await self.calm()

    @contextmanager
    def profiled(self, path: str, *workers: Process) -> Iterator[None]:
        """Adds to `profiles`. With no workers, the benchmark's own process is the floor."""
        parts = {
            "Itself": workers,
            "API servers": self.clusters,
            "etcd": [self.etcd],
            "Postgres": [self.postgres],
        }
        with meters.cpu_spent(parts) as spent:
            yield
        name = workers[0].name.partition("-")[0] if workers else "floor"
        self.profiles.append((path, name if name in ("floor", "kopf") else "hubsync", spent))

    async def calm(self) -> None:
        servers = (self.etcd, *self.clusters, *self._workers)
        await meters.calm(*(each for each in servers if each.running))

    def _halt(self) -> None:
        for api in (*self.api.values(), self._etcd_api):
            api.close()
        for process in (*self._workers, *self.clusters, self.etcd):
            process.kill()
        self._workers.clear()

    @asynccontextmanager
    async def fresh(self) -> AsyncIterator[Self]:
        """Inside, `url` and `db` are a new migrated database, which also has the peers' table."""
        shutil.rmtree(self.etcd.directory / "data")
        self.box.run(["cp", "-a", self._image, self.etcd.directory / "data"])
        self.box.run(["sync", "--file-system", self.etcd.directory])
        self.etcd.start()
        start_all(*self.clusters)
        self.url = self.postgres.create_database(template=database_of(self._template))
        self.postgres.psql("checkpoint")
        self.db = await asyncpg.connect(self.url, command_timeout=meters.PATIENCE)
        try:
            await self._warm()
            async with asyncio.timeout(meters.PATIENCE * 4):
                yield self
        finally:
            self.db.terminate()
            self._halt()
            self.postgres.drop_database(self.url)

    def _access(self, cluster: Cluster, url: str) -> tuple[str, Path]:
        url = url.replace(database_of(self._template), database_of(self.url))
        url = url.replace(f":{self.postgres.port}/", f":{self._ports[self.postgres]}/")
        return url, cluster.kubeconfig_for(port=self._ports[cluster])

    def service(self, role: str) -> Service:
        """`hubsync run ROLE`, not yet started."""
        access = (
            self._access(self.hub, self.url) if role == "hub" else self._access(self.leaf, self._leaf_url)
        )
        self._workers.append(Service(self.box, role, *access, config=self.workload.config))
        return self._workers[-1]

    def floor(self, name: str) -> Process:
        cluster = self.hub if name == "mirror" else self.leaf
        job = {
            "server": self._server(cluster, self._ports[cluster]),
            "collections": self.workload.collections,
            "width": self.width,
        }
        return self._python(
            f"floor-{name}", cluster, "benchmarks.floors", name, FLOOR_JOB=orjson.dumps(job).decode()
        )

    def kopf(self) -> Process:
        flags = ["--standalone", "--all-namespaces", "--quiet", "--module=benchmarks.kopf_peer"]
        return self._python("kopf", self.hub, "kopf", "run", *flags)

    def _python(self, name: str, cluster: Cluster, *args: str, **variables: str) -> Process:
        env = environment(*self._access(cluster, self.url), variables)
        self._workers.append(Process(self.box, name, [sys.executable, "-m", *args], env=env, cwd=ROOT))
        return self._workers[-1]

    async def writes(self) -> int:
        """A count that rises by one with each write to etcd by others. Reading it costs almost nothing."""
        answer = await self._etcd_api.send("POST", "/v3/kv/range", {"key": "AA==", "serializable": True})
        return int(orjson.loads(answer)["header"]["revision"]) - self.own_writes

    async def last_write(
        self, count: int, done: Callable[[], Awaitable[bool]], what: str, worker: Process | None = None
    ) -> float:
        """The time of the last write, once `writes()` has reached `count`, all is quiet, and `done` holds."""
        seen, changed_at = 0, 0.0

        async def finished() -> bool:
            nonlocal seen, changed_at
            if (now := await self.writes()) > seen:
                seen, changed_at = now, time.time()
            if seen < count:
                await asyncio.sleep(min(0.5, (count - seen) / FASTEST_WRITES))
            elif time.time() - changed_at > QUIET:
                asked = time.time()
                if await done():
                    return True
                changed_at = asked
            return False

        await meters.until(finished, what, 0.01, worker)
        return changed_at
