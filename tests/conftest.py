"""Fixtures on real servers. Each worker shares one Postgres, one etcd and a few API servers, started lazily.

    from tests.support import eventually, never, rule

    def test_a_rule_reaches_the_leaf(fleet):
        fleet.start_hub()
        fleet.start_leaf("a", labels={"env": "prod"})
        made = fleet.hub.apply(rule("web", fleet.namespace, clusterReplicas=2))
        eventually(lambda: fleet.sql("SELECT name FROM spec.placementrules"), [("web",)])
        eventually(lambda: fleet.leaves["a"].get(made)["spec"], {"clusterReplicas": 2})

fleet           A fresh migrated database and clean shared clusters with the sample CRDs.
  .namespace      a unique namespace, made on the hub only
  .hub, .leaves["a"]   Clusters. A leaf's is borrowed when first named; keep to two, as each costs 300 MB.
                  To use your own, assign `fleet.hub` or `fleet.leaves["a"]` before starting the service.
  .start_hub(config=None, env=None, args=()), .start_leaf(name, labels=None, env=None, args=())
                  return a Service at once: stop() -> status, kill, freeze, thaw, start, restart, wait,
                  configure(config), .log, .env, .running. `env` may replace DATABASE_URL or KUBECONFIG.
  .add_leaf(name, labels) -> URL; .leaf_urls, .database_url, .postgres
  .sql(query, *args) -> [tuple], .value(query, *args)     as the owner; placeholders are %s
  .cli(*args, env=None, check=True) -> CompletedProcess
                Afterwards services are killed, their logs are shown on failure, and a traceback in one
                fails the test.
cluster         One clean shared API server with the sample CRDs (not one of `fleet`'s).
  apply(obj), create(obj), get(obj) or get(kind, name, namespace) -> dict or None, delete(likewise),
  list(kind, namespace=None, labels=""), patch(obj, change), patch_status(obj, status), request(method, path),
  create_namespace(name), install_crds(crds), service_account_token(name, namespace), kubectl(*args),
  writes() -> Counter by plural, .kubeconfig, kubeconfig_for(token=, port=, user=), .port, .url, .token
                Shared clusters are wiped after each test, finalizers and CRDs included. They have no
                controllers: a deleted namespace stays Terminating, and nothing is garbage-collected.
new_cluster     new_cluster(crds=None, controllers=False, flags=()): a server of the test's own (3 s or more)
                to kill, freeze, thaw and start. It has the sample CRDs unless `crds` lists others.
postgres        The shared Postgres, fsync off: superuser_url, url(database), create_database(), psql(...),
                dump(url), restore(dump, url), .port.
new_postgres    new_postgres(tls=False, ...): one of the test's own, to kill, freeze, or give a standby().
database_url    A fresh empty database, as its owner, who has CREATEROLE and is no superuser.
migrated_url    A fresh migrated one (`fleet`'s, if both are used). Roles made by a test are dropped with it.
proxy           proxy(server.port, latency=0): drop, stall, cut, cut_after, heal. Reach it by
                `.url(database_url)` or `cluster.kubeconfig_for(port=p.port)`.
pgbouncer       Transaction pooling in front of `postgres`: .url(database_url). Skips without the program.
box             The test's own Sandbox: port(), folder(name), run(command), and Process(box, name, command).
corpus          .crds, .objects (Namespaces first) and .path, from HUBSYNC_CORPUS; skips without it.

tests.support has eventually(probe[, equals]), eventually_async, never(probe), and the builders rule, policy,
binding, config_map, namespace, crd and obj. tests.support.fleet has sql(url, query, *args).
"""

import os
import shutil
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
import yaml
from hypothesis import HealthCheck, settings
from pytest_postgresql.executors import NoopExecutor
from pytest_postgresql.janitor import DatabaseJanitor

from hubsync.sandbox import Cluster, Etcd, Postgres, Proxy, Sandbox, samples
from hubsync.sandbox.postgres import SUPERUSER, database_of
from hubsync.sandbox.scope import HOST
from hubsync.sandbox.service import HUBSYNC, environment
from tests.support.fleet import BorrowedFleet, sql
from tests.support.pgbouncer import PgBouncer
from tests.support.shared import Pool

settings.register_profile(
    "quick", max_examples=50, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_box():
    with Sandbox() as box:
        yield box


@pytest.fixture
def box():
    with Sandbox() as box:
        yield box


@pytest.fixture(scope="session")
def postgres(shared_box):
    return Postgres(shared_box, fsync=False, max_connections=200).start()


@pytest.fixture(scope="session")
def postgresql_noproc(postgres):
    """Points pytest-postgresql at the sandbox's server, since it cannot start one as root."""
    return NoopExecutor(
        host=HOST,
        port=postgres.port,
        user=SUPERUSER,
        password=postgres.password,
        options="",
        dbname="postgres",
    )


@contextmanager
def _database(postgres, server, **options):
    def roles():
        return {name for (name,) in sql(postgres.superuser_url, "SELECT oid::regrole::text FROM pg_roles")}

    url = postgres.create_database(**options)
    before = roles()
    yield url
    DatabaseJanitor(
        host=server.host,
        port=server.port,
        user=server.user,
        password=server.password,
        dbname=database_of(url),
    ).drop()
    # Roles belong to the server, so the next test's leaf "a" would meet this one's.
    for role in roles() - before:
        with suppress(psycopg.errors.DependentObjectsStillExist):
            sql(postgres.superuser_url, f"DROP ROLE {role}")


@pytest.fixture
def database_url(postgres, postgresql_noproc):
    with _database(postgres, postgresql_noproc) as url:
        yield url


@pytest.fixture(scope="session")
def migrated_template(postgres, shared_box):
    url = postgres.create_database()
    shared_box.run([*HUBSYNC, "db", "migrate"], env=environment(url, Path(os.devnull)))
    return database_of(url)


@pytest.fixture
def migrated_url(postgres, postgresql_noproc, migrated_template):
    with _database(postgres, postgresql_noproc, template=migrated_template) as url:
        sql(url, f"ALTER DATABASE {database_of(url)} SET jit = off")  # A copy does not inherit it.
        yield url


@pytest.fixture
def new_postgres(box):
    return lambda **options: Postgres(box, **{"fsync": False} | options).start()


@pytest.fixture(scope="session")
def etcd(shared_box):
    return Etcd(shared_box).start()


@pytest.fixture(scope="session")
def cluster_pool(shared_box, etcd):
    return Pool(shared_box, etcd)


@pytest.fixture
def borrow_cluster(cluster_pool, box):
    with ExitStack() as loans:

        def borrow():
            cluster = cluster_pool.lend()
            loans.callback(cluster_pool.take_back, cluster)
            return cluster

        yield borrow
        box.close()  # Whatever the test started must stop writing before the wipe.


@pytest.fixture
def cluster(borrow_cluster):
    return borrow_cluster()


@pytest.fixture
def new_cluster(box, etcd):
    def start(name="own", *, crds=None, **options):
        cluster = Cluster(box, etcd, name, **options).start()
        cluster.install_crds(samples.crds() if crds is None else crds)
        return cluster

    return start


@pytest.fixture
def fleet(box, postgres, migrated_url, borrow_cluster):
    fleet = BorrowedFleet(box, postgres, migrated_url, borrow_cluster)
    yield fleet
    fleet.finish()


@pytest.fixture
def proxy():
    with ExitStack() as proxies:
        yield lambda port, **options: proxies.enter_context(Proxy(port, **options))


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("HUBSYNC_CORPUS"):
        pytest.skip("HUBSYNC_CORPUS is not set")
    path = Path(os.environ["HUBSYNC_CORPUS"])

    def load(folder):
        texts = [file.read_bytes() for file in sorted((path / folder).glob("*.yaml"))]
        assert texts, f"HUBSYNC_CORPUS has no {folder}/*.yaml"
        return [found for text in texts for found in yaml.load_all(text, yaml.CSafeLoader) if found]

    objects = sorted(load("objects"), key=lambda found: found["kind"] != "Namespace")
    return SimpleNamespace(path=path, crds=load("crds"), objects=objects)


@pytest.fixture
def pgbouncer(box, postgres):
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        pytest.skip("pgbouncer is not installed")
    return PgBouncer(box, postgres, program).start()
