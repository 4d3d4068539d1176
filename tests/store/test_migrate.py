import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from hubsync.model.errors import RefusedError
from hubsync.sandbox.postgres import database_of
from hubsync.sandbox.programs import program
from hubsync.store import registry
from hubsync.store.connection import connect
from hubsync.store.errors import Denied, Unavailable
from hubsync.store.migrate import inspect, migrate, pending, wrap
from hubsync.store.schema import Schema, State, head, require_schema
from hubsync.store.url import parse_url
from tests.support.fleet import sql

ROOT = Path(__file__).parents[2]
STALE = "update hubsync.installed set checksum = 'other'"


async def run(url, **options):
    async with connect(url) as db:
        return (await migrate(db, **options)).state


async def state(url):
    async with connect(url) as db:
        return (await inspect(db)).state


async def test_of_three_runs_at_once_one_makes_the_schema(database_url):
    found = await asyncio.gather(*(run(database_url) for _ in range(3)))
    assert sorted(found) == [State.CURRENT, State.CURRENT, State.MISSING]
    assert sql(database_url, "select count(*) from spec.placementrules") == [(0,)]


async def test_a_repeat_waits_for_no_reader_and_a_renewal_gives_way_to_one(migrated_url):
    with psycopg.connect(migrated_url) as reader:
        reader.execute("select from fleet.problems, spec.objects")
        assert await run(migrated_url, patience=0) is State.CURRENT
        sql(migrated_url, STALE)
        with pytest.raises(Unavailable, match="nothing was migrated"):
            await run(migrated_url, patience=0)


async def test_a_leaf_cannot_hold_up_a_migration(migrated_url):
    async with connect(migrated_url) as db:
        login = await registry.add(db, "a", {})
    sql(migrated_url, STALE)
    with closing(psycopg.connect(parse_url(migrated_url).for_role(login.role, login.password, ""))) as leaf:
        leaf.execute("prepare p as delete from hubsync.installed")
        assert await run(migrated_url, patience=0) is State.STALE
        leaf.execute("prepare q as select from hubsync.verdicts")
        sql(migrated_url, STALE)
        assert await run(migrated_url) is State.STALE


async def test_a_table_that_the_config_renamed_keeps_its_name(migrated_url):
    sql(migrated_url, "select hubsync.kinds_register('app.k8s.io', 'Application', 'apps')")
    await run(migrated_url)
    assert sql(migrated_url, "select table_name from hubsync.kinds where kind = 'Application'") == [("apps",)]


async def test_a_renewal_keeps_a_users_view(migrated_url):
    sql(migrated_url, f"create view fleet.mine as select count(*) from fleet.problems; {STALE}")
    assert await run(migrated_url) is State.STALE
    assert sql(migrated_url, "table fleet.mine") == sql(migrated_url, "select count(*) from fleet.problems")


async def test_foreign_spec_tables_are_refused_and_nothing_is_touched(database_url):
    sql(database_url, "create schema spec; create table spec.policies (id uuid, payload jsonb)")
    with pytest.raises(RefusedError, match=r"spec\.policies was not made by hubsync"):
        await run(database_url)
    assert sql(database_url, "select to_regnamespace('hubsync')") == [(None,)]


async def test_a_database_that_is_not_utf8_is_refused(postgres):
    postgres.psql("create database latin encoding 'LATIN1' template template0")
    with pytest.raises(RefusedError, match="LATIN1"):
        await run(postgres.url("latin"))
    postgres.drop_database(postgres.url("latin"))


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ("drop table hubsync.alembic_version", "no hubsync schema: run"),
        ("update hubsync.alembic_version set version_num = '0000'", "is needed: run"),
        ("update hubsync.alembic_version set version_num = '9999'", "upgrade hubsync"),
        (f"{STALE}, release = '999.0'", "upgrade hubsync"),
        (STALE, "not this release's: run"),
    ],
)
async def test_a_schema_of_another_release_is_refused_with_what_to_do(migrated_url, change, advice):
    sql(migrated_url, change)
    async with connect(migrated_url) as db:
        with pytest.raises(RefusedError, match=advice):
            await require_schema(db)
        if advice == "upgrade hubsync":
            with pytest.raises(RefusedError, match=advice):
                await migrate(db)


@pytest.mark.parametrize("role", ["hubsync_hub", "hubsync_reader", "hubsync_viewer"])
async def test_each_shipped_role_can_check_the_schema_but_not_migrate(postgres, migrated_url, role):
    async with connect(postgres.url(parse_url(migrated_url).parameters["dbname"])) as db:
        await db.execute(f"set role {role}")
        await require_schema(db)
        with pytest.raises(Denied, match="as the database's owner"):
            await migrate(db)


async def test_a_dump_restored_to_a_new_server_gets_its_roles_and_grants_back(
    postgres, migrated_url, new_postgres
):
    async with connect(migrated_url) as db:
        await registry.add(db, "a", {})
    server = new_postgres()
    url = server.create_database()
    restore = [program("pg_restore"), "-d", url, postgres.dump(migrated_url)]
    assert b'"hubsync_hub" does not exist' in subprocess.run(restore, capture_output=True).stderr
    assert await run(url) is State.STALE
    assert (
        server.psql("set role hubsync_reader", "table spec.policies", url=server.url(database_of(url))) == ""
    )
    async with connect(url) as db:
        assert [leaf["status"] for leaf in await registry.leaves(db)] == ["needs-rotate"]
        login = await registry.rotate(db, "a")
    leaf_url = parse_url(url).for_role(login.role, login.password, "")
    assert sql(leaf_url, "select hubsync.leaf_join(gen_random_uuid(), 'c', '1', false)") == [("a",)]


async def test_the_printed_script_gives_the_same_schema(database_url):
    sql(database_url, wrap(pending(Schema())))
    assert await state(database_url) is State.CURRENT


async def test_migrating_works_through_pgbouncer(database_url, pgbouncer):
    assert [await run(pgbouncer.url(database_url)) for _ in range(2)] == [State.MISSING, State.CURRENT]


async def test_plain_alembic_gives_a_complete_schema_and_numbers_the_next_revision(database_url, tmp_path):
    shutil.copytree(ROOT / "migrations", tmp_path / "migrations")
    shutil.copy(ROOT / "alembic.ini", tmp_path)

    def alembic(*arguments):
        environment = os.environ | {"DATABASE_URL": database_url}
        command = [sys.executable, "-m", "alembic", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    alembic("upgrade", "head")
    assert await state(database_url) is State.CURRENT
    alembic("revision", "-m", "Add a thing")
    alembic("upgrade", "head")
    assert alembic("current").split() == [f"{int(head()) + 1:04}", "(head)"]
