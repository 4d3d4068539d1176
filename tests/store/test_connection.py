import asyncio
import uuid
from urllib.parse import urlsplit

import pytest

from hubsync.model.errors import RefusedError, UsageError
from hubsync.store.connection import STREAM_ROWS, connect
from hubsync.store.errors import BadData, Denied, Deposed, StoreError, Unavailable
from tests.support import eventually
from tests.support.fleet import sql

SLEEPERS = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"


@pytest.fixture
async def db(postgres):
    async with connect(postgres.superuser_url) as db:
        await db.execute("create temporary table t (n int)")
        yield db


async def test_json_is_dumped_and_parsed_and_bytes_are_taken_as_ready_json(db):
    row = await db.fetchrow(
        "select $1::jsonb, $2::jsonb, $3::json, $4::jsonb[]",
        {"é": [1]},
        b'{"a":2}',
        "text",
        [b"[]", {"b": 3}],
    )
    assert tuple(row) == ({"é": [1]}, {"a": 2}, "text", [[], {"b": 3}])


async def test_arrays_need_no_look_up_of_their_types(db):
    values = [[uuid.uuid4()], [2**40], [True], [b"\0"]]
    assert (
        list(await db.fetchrow("select $1::uuid[], $2::int8[], $3::bool[], $4::bytea[]", *values)) == values
    )
    assert not await db.fetch("select from pg_prepared_statements where statement ~ 'typeinfo[_]tree'")


async def test_another_tasks_call_waits_for_a_transaction_and_outlives_its_rollback(db):
    with pytest.raises(KeyError):
        async with db.transaction():
            await db.execute("insert into t values (1)")
            others = asyncio.gather(*(db.execute("insert into t values (2)") for _ in range(3)))
            await db.execute("select pg_sleep(0.05)")
            raise KeyError
    await others
    assert await db.fetchval("select array_agg(n) from t") == [2, 2, 2]


async def test_a_failed_statement_undoes_its_own_block_and_is_never_taken_for_a_commit(db):
    async with db.transaction():
        await db.execute("insert into t values (1)")
        with pytest.raises(BadData):
            async with db.transaction():
                await db.execute("insert into t values (2), (1 / 0)")
    with pytest.raises(StoreError, match="rolled back"):
        async with db.transaction():
            await db.execute("insert into t values (3)")
            with pytest.raises(BadData):
                await db.execute("select 1 / 0")
    assert await db.fetchval("select array_agg(n) from t") == [1]


async def test_a_stream_gives_every_row_and_frees_the_connection_when_abandoned(db):
    query, count = "select generate_series(1, $1::int)", STREAM_ROWS * 2 + 1
    assert [n async for (n,) in db.stream(query, count)] == list(range(1, count + 1))
    async for _ in db.stream(query, count):
        break
    async with db.transaction():
        async for (n,) in db.stream(query, 2):
            await db.execute("insert into t values ($1)", n)
    assert await db.fetchval("select array_agg(n) from t") == [1, 2]


@pytest.mark.parametrize(
    ("state", "kind"), [("HS001", Deposed), ("HS002", RefusedError), ("HS003", UsageError)]
)
async def test_our_own_sqlstates_keep_their_message(db, state, kind):
    with pytest.raises(kind, match=r"^as written$"):
        await db.execute(f"do $$ begin raise 'as written' using errcode = '{state}'; end $$")


@pytest.mark.parametrize(
    ("cast", "value"), [("jsonb", {"hunter": "\0"}), ("text::uuid", "hunter"), ("int", "hunter")]
)
async def test_refused_data_is_not_quoted(db, cast, value):
    with pytest.raises(BadData) as refusal:
        await db.execute(f"select $1::{cast}", value)
    assert "hunter" not in str(refusal.value)


async def test_a_wrong_password_says_what_to_do(postgres):
    with pytest.raises(Denied, match="check the user and password") as refusal:
        async with connect(postgres.superuser_url.replace(postgres.password, "hunter")):
            pass
    assert "hunter" not in str(refusal.value)


async def test_a_missed_deadline_ends_the_connection_and_the_statement(db, postgres):
    with pytest.raises(Unavailable, match="did not answer"):
        await db.execute("select pg_sleep(100)", timeout=0.1)
    eventually(lambda: sql(postgres.superuser_url, SLEEPERS), [(0,)])
    with pytest.raises(Unavailable):
        await db.execute("select")


async def test_a_cancellation_ends_the_connection_only_if_the_link_is_dead(postgres, proxy):
    link = proxy(postgres.port)
    async with connect(link.url(postgres.superuser_url)) as db:

        async def cancel():
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0.1), db.transaction():
                    await db.execute("select pg_sleep(100)")

        await cancel()
        assert await db.fetchval("select 1") == 1
        link.stall()
        await cancel()
        assert db.closed


async def test_a_deadline_and_a_close_both_end_on_a_dead_link(postgres, proxy):
    link = proxy(postgres.port)
    url = link.url(postgres.superuser_url)
    async with asyncio.timeout(30), connect(url) as idle, connect(url) as busy:
        link.stall()
        with pytest.raises(Unavailable):
            await busy.execute("select", timeout=0.1)
    assert idle.closed and busy.closed


async def test_a_listener_hears_notifications_and_the_loss_of_the_connection(db, postgres):
    heard = asyncio.Semaphore(0)
    await db.listen("news", heard.release)
    for statement in (
        "notify news",
        f"select pg_terminate_backend({await db.fetchval('select pg_backend_pid()')})",
    ):
        assert heard.locked()
        sql(postgres.superuser_url, statement)
        await asyncio.wait_for(heard.acquire(), 30)


async def test_a_writer_passes_over_a_hung_host_and_a_standby(postgres, new_postgres, proxy):
    primary = new_postgres()
    standby, hung = primary.standby(), proxy(postgres.port)
    hung.stall()

    def at(*servers):
        hosts = ",".join(f"127.0.0.1:{server.port}" for server in servers)
        return primary.superuser_url.replace(f"127.0.0.1:{primary.port}", hosts)

    async with connect(at(hung, standby, primary), timeout=1) as db:
        assert await db.fetchval("select inet_server_port()") == primary.port
    async with connect(at(standby, primary), writable=False) as db:
        with pytest.raises(Unavailable, match="read-only"):
            await db.execute("create table t ()")
    with pytest.raises(Unavailable, match="it is a standby"):
        async with connect(at(standby)):
            pass


async def test_a_server_that_cannot_be_verified_is_refused_with_a_way_forward(
    postgres, new_postgres, monkeypatch
):
    server = new_postgres(tls=True)
    url = urlsplit(server.superuser_url)._replace(query="sslmode=verify-full").geturl()
    for refused, advice in (url, "add sslrootcert"), (postgres.url() + "?sslmode=verify-full", "no TLS"):
        with pytest.raises(Unavailable, match=advice):
            async with connect(refused):
                pass
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificates.ca))
    async with connect(url) as db:
        assert await db.fetchval("select ssl from pg_stat_ssl where pid = pg_backend_pid()")


async def test_clients_of_pgbouncer_share_backends_and_leave_no_statement_behind(db, postgres, pgbouncer):
    async def client(n):
        async with connect(pgbouncer.url(postgres.superuser_url)) as pooled:
            assert pooled.pooled
            for _ in range(20):
                assert await pooled.fetchval("select $1::jsonb[]", [{"n": n}]) == [{"n": n}]
            assert [m async for (m,) in pooled.stream("select $1::int", n)] == [n]
            assert not await pooled.fetch("select from pg_prepared_statements")

    assert not db.pooled
    await asyncio.gather(*map(client, range(4)))
