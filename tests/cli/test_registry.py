import getpass
import json
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest
import yaml

from tests.support.fleet import sql

HOLDER = "00000000-0000-0000-0000-000000000001"


def join(cluster="one"):
    return f"select hubsync.leaf_join('{HOLDER}', '{cluster}', '1.0', false)"


def add_object(url, name, *, selector=None, hold=None):
    sql(
        url,
        "insert into spec.objects (id, kind, namespace, name, directive, revision, feed_revision, payload, "
        "leaf_selector, hold) values (gen_random_uuid(), 'Policy', 'n', %s, 'n', 0, 0, '{}', %s, %s)",
        *(name, selector, hold),
    )


def leaves(hubsync):
    return {leaf["name"]: leaf for leaf in json.loads(hubsync("leaf", "list", "-o", "json").out)}


def test_adding_a_leaf_prints_only_a_url_that_logs_in_as_it_and_reads_nothing(hubsync, url):
    (leaf_url,) = hubsync("leaf", "add", "a", "--label", "env=prod", "-l", "x.io/y=,z=1").out.splitlines()
    assert urlsplit(url).password not in leaf_url
    assert leaves(hubsync)["a"]["status"] == "never-seen"
    assert sql(leaf_url, join()) == [("a",)]
    row = hubsync("leaf", "list").out.splitlines()[1].split()
    assert row[:3] + row[4:] == ["a", "connected", "false", "1.0", "env=prod,x.io/y=,z=1"]
    for table in ("spec.objects", "hubsync.leaves", "hubsync.installed"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            sql(leaf_url, f"table {table}")
    assert "exists already" in hubsync("leaf", "add", "a", status=1).err


def test_a_leafs_password_never_reaches_the_servers_log(hubsync, url, postgres):
    postgres.psql(f"alter database {urlsplit(url).path[1:]} set log_statement = 'all'")
    login = urlsplit(hubsync("leaf", "add", "a").out.strip())
    assert f'create role "{login.username}"' in postgres.log
    assert login.password not in postgres.log


def test_a_secret_for_the_longest_name_works_in_a_database_closed_to_public(hubsync, url):
    sql(url, f"revoke connect on database {urlsplit(url).path[1:]} from public")
    secret = yaml.safe_load(hubsync("leaf", "add", "a" * 63, "-o", "secret").out)
    assert sql(secret["stringData"]["DATABASE_URL"], join()) == [("a" * 63,)]
    hubsync("leaf", "remove", "a" * 63)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "Bad_Name"], "not a DNS label"),
        (["add", "a", "-l", "env-"], "not KEY=VALUE"),
        (["add", "a", "-l", "a b=c"], "not a label key"),
        (["label", "a", "env=x'y"], "not a label value"),
        (["label", "a", "env=x", "env-"], "given twice"),
    ],
)
def test_a_bad_name_or_label_is_refused_before_connecting(hubsync, arguments, cause):
    assert cause in hubsync("leaf", *arguments, status=2).err


def test_a_label_that_withdraws_objects_needs_overwrite_and_a_yes(hubsync, url):
    hubsync("leaf", "add", "a", "-l", "env=prod")
    add_object(url, "everywhere")
    add_object(url, "prod-only", selector='$.env == "prod"')
    change = ("leaf", "label", "a", "env=dev", "--overwrite")
    assert "--overwrite" in hubsync(*change[:-1], status=2).err
    assert "withdraw 1 object" in hubsync(*change, status=2).err
    hubsync(*change, typed=lambda: "n", status=1)
    assert leaves(hubsync)["a"]["labels"] == {"env": "prod"}
    assert "0 object(s) added, 1 withdrawn" in hubsync(*change, typed=lambda: "y").out
    assert sql(url, "select l.feed_revision, f.revision from hubsync.leaves l, hubsync.feed f") == [(2, 2)]
    assert "1 object(s) added" in hubsync("leaf", "label", "a", "env=prod", "--overwrite").out
    hubsync("leaf", "label", "a", "env-", "--yes")
    assert leaves(hubsync)["a"]["labels"] == {}


def test_no_more_is_withdrawn_than_was_agreed(hubsync, url):
    hubsync("leaf", "add", "a", "-l", "env=prod")
    add_object(url, "first", selector="exists($.env)")

    def agree_as_another_arrives():
        add_object(url, "second", selector="exists($.env)")
        return "y"

    assert "withdraw 2" in hubsync("leaf", "label", "a", "env-", typed=agree_as_another_arrives, status=1).err
    assert leaves(hubsync)["a"]["labels"] == {"env": "prod"}


@pytest.mark.parametrize("command", ["rotate", "rebind", "remove"])
def test_a_leafs_open_transaction_is_ended_and_does_not_block_the_operator(hubsync, url, command):
    old = hubsync("leaf", "add", "a").out.strip()
    sql(old, f"{join()}; select lo_create(0)")
    with closing(psycopg.connect(old)) as session:
        session.execute(f"{join()}; alter role session_user password 'its own'")
        printed = hubsync("leaf", command, "a").out.strip()
        with pytest.raises(psycopg.OperationalError):
            session.commit()
    if command == "rebind":
        assert sql(old, join("rebuilt")) == [("a",)]
        return
    with pytest.raises(psycopg.OperationalError, match="authentication failed"):
        sql(old, "select")
    if command == "rotate":
        assert (urlsplit(printed).username, sql(printed, join())) == (urlsplit(old).username, [("a",)])
    else:
        assert sql(url, "select to_regrole(%s)", urlsplit(old).username) == [(None,)]
        assert "no leaf is named a" in hubsync("leaf", "remove", "a", status=1).err


def test_the_brake_is_recorded_and_a_leafs_own_pause_outlasts_the_fleets(hubsync, url):
    hubsync("leaf", "add", "a")
    hubsync("leaf", "add", "b", "--paused")
    hubsync("pause", "--reason", "it's \x1b[2Jbad")
    assert r"it's \x1b[2Jbad" in hubsync("pause", "--reason", "again").out
    assert "fleet is still paused" in hubsync("resume", "--leaf", "a").err
    assert [leaf["paused"] for leaf in leaves(hubsync).values()] == [True, True]
    assert "still paused by name: b" in hubsync("resume", "--reason", "mended").err
    assert [leaf["paused"] for leaf in leaves(hubsync).values()] == [False, True]
    who = f"{urlsplit(url).username} ({getpass.getuser()})"
    record = "select paused_by, resumed_by, resume_reason from hubsync.pauses where leaf is null"
    assert sql(url, record) == [(who, who, "mended")]
    assert "no leaf is named typo" in hubsync("pause", "--leaf", "typo", status=1).err


def test_the_brake_works_while_the_feed_is_locked_and_on_another_releases_functions(hubsync, url):
    sql(url, "update hubsync.installed set checksum = 'other'")
    with psycopg.connect(url) as hub:
        hub.execute("select hubsync.feed_advance()")
        assert hubsync("pause").out == "the fleet is paused\n"


def test_a_hold_is_confirmed_only_as_it_was_shown(hubsync, url):
    add_object(url, "first", hold="missing")
    assert "deletes their copies" in hubsync("holds", "list").out
    assert "--all" in hubsync("holds", "confirm", status=2).err
    assert "no hold typo" in hubsync("holds", "confirm", "typo", status=1).err
    assert "deletes their copies" in hubsync("holds", "confirm", "--all", status=2).err

    def agree_as_another_goes():
        add_object(url, "second", hold="missing")
        return "y"

    assert "has changed" in hubsync("holds", "confirm", "--all", typed=agree_as_another_goes, status=1).err
    assert sql(url, "select distinct deleted from spec.objects") == [(False,)]
    hubsync("holds", "confirm", "missing/Policy", "--yes")
    add_object(url, "third", hold="crd")
    assert "leaves the copies" in hubsync("holds", "confirm", "--all", "--keep", "--yes").err
    states = sql(url, "select deleted, keep from spec.objects order by name")
    assert states == [(True, False), (True, False), (True, True)]
    assert hubsync("holds", "list", "-o", "json").out == "[]\n"


def test_the_operators_commands_work_through_pgbouncer(hubsync, url, pgbouncer, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", pgbouncer.url(url))
    old = hubsync("leaf", "add", "a").out.strip()
    assert (urlsplit(old).port, sql(old, join())) == (pgbouncer.port, [("a",)])
    add_object(url, "held", hold="missing")
    for command in ("leaf label a k=v", "pause", "resume", "holds confirm --all --yes", "leaf rebind a"):
        hubsync(*command.split())
    assert sql(hubsync("leaf", "rotate", "a").out.strip(), join("rebuilt")) == [("a",)]
    hubsync("leaf", "remove", "a")
    assert leaves(hubsync) == {}
