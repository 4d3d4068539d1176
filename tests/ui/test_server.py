"""`hubsync ui` over HTTP: what it refuses, and how it fails."""

import html
import http.client
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from hubsync.sandbox.service import HUBSYNC, environment
from hubsync.store.readers import MOST_CONNECTIONS
from hubsync.ui import states
from tests.support import eventually, policy, rule
from tests.ui.scene import Scene, login, serve

WEB = "/object?kind=PlacementRule&namespace=team&name=web"
LISTS = ("/", "/problems", "/leaves", "/objects", "/policies", "/rollouts", "/changes", "/search?q=e")


def ask(site, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(site).netloc, timeout=60)
    try:
        connection.request(
            method, path, headers={key.replace("_", "-"): value for key, value in headers.items()}
        )
        response = connection.getresponse()
        response.source = response.read().decode()
        response.text = " ".join(html.unescape(re.sub("<[^>]*>", " ", response.source)).split())
        return response
    finally:
        connection.close()


def test_only_gets_that_are_addressed_to_loopback_are_answered(site):
    for host in ("localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:8385"):
        assert ask(site, "/leaves", Host=host).status == 200
    for host in (
        "example.test",
        "localhost.example.test",
        "127.0.0.1.example.test:80",
        "localhost@example.test",
        "",
    ):
        refused = ask(site, "/leaves", Host=host)
        assert (refused.status, "east" in refused.text) == (403, False), host
    for method in ("POST", "PUT", "DELETE", "OPTIONS", "HEAD"):
        assert ask(site, "/", method).status == 405
    assert ask(site, "/leaves", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="image").status == 403
    assert ask(site, "/leaves", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    for path in ("/", "/nowhere", "/static/page.js"):
        assert (
            ask(site, path)
            .headers["Content-Security-Policy"]
            .startswith("default-src 'none'; script-src 'self';")
        )


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/nowhere", 404, "no page at this address"),
        ("/static/../server.py", 404, "no page at this address"),
        ("/leaves/nobody", 404, "hubsync leaf add"),
        ("/rollouts/base", 404, "has no rollout"),
        ("/object?kind=Policy&namespace=base&name=nope", 404, "Policy base/nope is not mirrored"),
        ("/object", 404, "is not mirrored"),
        ("/leaves?selector=a%3Db%3Dc", 400, "A label selector looks like"),
        ("/leaves?page=0", 400, "whole number"),
        ("/leaves?page=" + "9" * 30, 400, "whole number"),
        ("/search?q=%00", 400, "unusual characters"),
        ("/search?q=%25", 200, "No leaf, object or cluster matches"),
        ("/search?q=%27%3B--%ff", 200, "No leaf, object or cluster matches"),
        ("/leaves?q=+EAST+", 200, "Leaves 1 "),
        ("/objects?page=999", 200, "51 to 66 of 66 objects"),
        ("/search?q=team/web", 200, "Objects 1 "),
        ("/object?kind=PlacementRule&namespace=base&name=prod-only&state=not_placed", 200, "Message north"),
        ("/objects?kind=Policy", 200, "Objects 2 "),
        ("/problems?cause=nothing", 200, "No problem has this cause"),
        ("/object?kind=PlacementRule&namespace=base&name=gone", 200, "It is deleted on the hub"),
    ],
)
def test_an_odd_address_gets_a_clear_answer(site, path, status, said):
    answer = ask(site, path)
    assert answer.status == status, answer.text
    assert said in answer.text


def test_a_viewer_sees_every_page_but_no_spec_or_diff(site, box, viewer_url):
    server = serve(box, viewer_url)
    for path in (
        *LISTS,
        "/leaves/west",
        "/leaves/new",
        "/rollouts/team",
        "/object?kind=Policy&namespace=base&name=audit",
    ):
        assert ask(server.address, path).status == 200, path
    text = ask(server.address, WEB).text
    assert "member of hubsync_reader" in text and "generation 2" in text
    assert "clusterReplicas" not in text
    assert "clusterReplicas" in ask(site, WEB).text

    port = urlsplit(server.address).port
    sockets = psutil.Process(server.pid).net_connections()
    assert [tuple(each.laddr) for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", port)]
    assert server.stop() == 0
    assert server.log == f"http://127.0.0.1:{port}/\n"


def test_a_database_that_is_down_and_then_empty_says_what_to_do(box, postgres, migrated_url, proxy):
    link = proxy(postgres.port)
    link.drop()
    server = serve(box, link.url(login(postgres, migrated_url, "hubsync_reader")))
    down = ask(server.address, "/")
    assert down.status == 503
    assert "Check that Postgres is running" in down.text
    eventually(lambda: "warning: " in server.log)
    assert "the-password" not in down.source + server.log

    link.heal()
    overview = ask(server.address, "/").text
    assert 'start "hubsync run hub"' in overview and "hubsync leaf add NAME" in overview
    for path in LISTS:
        assert ask(server.address, path).status == 200, path


def test_placements_long_specs_old_versions_and_local_policies_are_told_apart(box, migrated_url):
    with Scene(migrated_url) as scene:
        scene.add_leaf("east", env="prod")
        scene.direct(spec={"leafSelector": {"matchLabels": {"env": "prod"}}})
        scene.store(policy("audit", "team"), policy("own", "team"), rule("long", "team", items=[0] * 2100))
        for replicas in range(7):
            scene.store(rule("web", "team", clusterReplicas=replicas))
        scene.ack()
        scene.report(2)
        scene.sql("UPDATE hubsync.policy_counts SET local = true, id = gen_random_uuid() WHERE name = 'own'")
        scene.store(policy("audit", "team", disabled=True))
    site = serve(box, migrated_url).address

    assert 'NamespacePlacement team: leafSelector {"matchLabels": {"env": "prod"}}' in ask(site, WEB).text
    older = ask(site, f"{WEB}&history-page=2").text
    assert "- clusterReplicas: 0 + clusterReplicas: 1" in older and "6 to 7 of 7 versions" in older
    assert "107 more lines" in ask(site, WEB.replace("web", "long")).text
    leaf = ask(site, "/leaves/east").text
    assert "team/audit ✓ compliant about another version" in leaf and "team/own local ✓ compliant 0" in leaf
    cells = re.findall(r'aria-label="east: ([^"]*)"', ask(site, "/policies").source)
    assert [cell.endswith("about another version") for cell in cells] == [True, False]


def test_many_tabs_share_a_few_connections_through_pgbouncer(box, pgbouncer, troubled):
    server = serve(box, pgbouncer.url(troubled))
    with ThreadPoolExecutor(len(LISTS)) as tabs:
        assert set(tabs.map(lambda path: ask(server.address, path).status, LISTS)) == {200}
    port = urlsplit(pgbouncer.url(troubled)).port
    links = [each for each in psutil.Process(server.pid).net_connections() if each.raddr[1:] == (port,)]
    assert 1 <= len(links) <= MOST_CONNECTIONS


def test_a_database_without_the_schema_says_to_migrate(box, database_url):
    answer = ask(serve(box, database_url).address, "/")
    assert (answer.status, "hubsync db migrate" in answer.text) == (503, True)


def test_a_port_that_is_taken_is_a_usage_error(site, troubled):
    command = [*HUBSYNC, "ui", "--port", str(urlsplit(site).port)]
    done = subprocess.run(
        command, env=environment(troubled, Path(os.devnull)), capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "choose another --port" in done.stderr


def test_a_leaf_is_up_to_date_only_if_nothing_speaks_against_it():
    well = {"state": "connected", "paused": False, "problems": 0, "lag": 0}
    changes = [{"state": "disconnected"}, {"problems": 1}, {"paused": True, "problems": 1}, {"lag": None}]
    changes += [{"lag": 100}, {"lag": 99}, {"state": "never_seen", "lag": None}, {}]
    assert tuple(states.condition(well | change) for change in changes) == states.CONDITIONS
    assert len({states.SIGNS[states.tone(each)] for each in states.CONDITIONS}) == len(states.CONDITIONS)
