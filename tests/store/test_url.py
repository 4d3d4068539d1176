import os
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hubsync.model.errors import UsageError
from hubsync.store.url import Host, parse_url


@pytest.fixture(autouse=True)
def no_pg_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    "text",
    [
        "postgres://ann:p%40ss@db:6432/fleet",
        "  postgresql://ann:p@ss@db:6432/fleet\r\n",
        "postgresql+asyncpg://ann:p@ss@db:6432/fleet?",
        "postgres://ann:p@ss@db:6432/fleet?pool_max_conns=50&keepalives_idle=30",
        "postgres://db:6432?user=ann&password=p@ss&database=fleet",
        "postgres:///fleet?host=db&port=6432&user=ann&password=p%40ss",
        "host=db port = 6432\nuser=ann password='p\\@ss' dbname=fleet\n",
    ],
)
def test_every_spelling_names_the_same_database(text):
    url = parse_url(text)
    assert url.hosts == (Host("db", 6432),)
    assert [url.parameters[key] for key in ("user", "password", "dbname")] == ["ann", "p@ss", "fleet"]


def test_hosts_may_be_several_ipv6_or_sockets():
    assert parse_url("postgres://a,[::1]:7,%2Frun%2Fpg/x").hosts == (
        Host("a", 5432),
        Host("::1", 7),
        Host("/run/pg", 5432),
    )


def test_the_url_beats_the_service_file_which_beats_the_variables(monkeypatch, tmp_path):
    (tmp_path / "services").write_text("[prod]\nhost=filed\nuser=filed\n")
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    for name, value in {"PGHOST": "set", "PGUSER": "set", "PGPORT": "7", "PGDATABASE": "set"}.items():
        monkeypatch.setenv(name, value)
    url = parse_url("postgres://written@?service=prod")
    assert (url.hosts, url.parameters["user"]) == ((Host("filed", 7),), "written")
    assert parse_url(None).hosts == (Host("set", 7),)
    assert parse_url("postgres://a,b").hosts == (Host("a", 7), Host("b", 7))


@pytest.mark.parametrize(
    ("text", "mode"),
    [
        ("postgres://db.example/x", "verify-full"),
        ("postgres://localhost.example/x", "verify-full"),
        ("postgres://192.0.2.1/x", "verify-full"),
        ("postgres://db.example/x?sslmode=disable", "disable"),
        ("postgres://db.example/x?sslmode=require&channel_binding=require", "verify-full"),
        ("postgres://localhost/x?sslrootcert=system", "verify-full"),
        ("postgres://127.0.0.1/x", "prefer"),
        ("postgres://[::1]/x", "prefer"),
    ],
)
def test_a_connection_that_leaves_the_machine_is_verified_unless_told_otherwise(text, mode):
    url = parse_url(text)
    assert parse_qs(urlsplit(url.driver_dsn(url.hosts[0])).query)["sslmode"] == [mode]


def test_pgsslmode_counts_as_being_told(monkeypatch):
    monkeypatch.setenv("PGSSLMODE", "require")
    url = parse_url("postgres://db.example/x")
    assert url.sslmode(url.hosts[0]) == "require"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "set DATABASE_URL"),
        ("mysql://ann:hunter@db/x", "malformed"),
        ("postgres://ann:hunter/2@db/x", "percent-encoded"),
        ("postgres://ann:12/hunter@db/x", "percent-encoded"),
        ("postgres://ann:12?hunter=2@db/x", "unknown parameter"),
        ("postgres://ann:hunter/x", "malformed"),
        ("postgres://db/x?password=a&hunter=2", "unknown parameter"),
        ("host=db password=my hunter", "single quotes"),
        ("host=db password='hunter", "single quotes"),
        ("postgres://ann:hunter@db/x?ssl_mode=require", "'ssl_mode': did you mean sslmode"),
        ("postgres://ann:hunter@db/x?sslmode=yes", "bad sslmode"),
        ("postgres://ann:hunter@db:99999/x", "bad port"),
        ("postgres://ann:hunter%00@db/x", "NUL"),
        ("postgres://db/x?connect_timeout=5s", "connect_timeout"),
        ("postgres://db/x?sslrootcert=/no/such/file", "sslrootcert file"),
        ("host=a,b,c port=1,2", "2 ports for 3 hosts"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause_and_without_its_password(text, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        parse_url(text)
    assert "hunter" not in str(refusal.value)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_any_encoded_password_is_read_back(password):
    assert parse_url(f"postgres://ann:{quote(password, safe='')}@db/x").parameters["password"] == password


def test_a_url_for_another_role_carries_none_of_the_callers_credentials():
    url = parse_url(f"postgres://ann:hunter@a:1,[::1]:2?sslmode=require&sslkey={__file__}&sslpassword=hunter")
    assert url.for_role("leaf", "new", "ann's") == "postgres://leaf:new@a:1,[::1]:2/ann%27s?sslmode=require"
    assert "hunter" not in repr(url)
