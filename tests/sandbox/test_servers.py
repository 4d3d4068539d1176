import psycopg
import pytest

from hubsync.sandbox import ApiError, Client, samples
from tests.support import config_map, crd, eventually, obj, rule
from tests.support.fleet import sql


def test_a_database_belongs_to_a_role_that_creates_roles_and_is_no_superuser(database_url):
    query = "SELECT rolsuper, rolcreaterole, getdatabaseencoding() FROM pg_roles WHERE rolname = user"
    assert sql(database_url, query) == [(False, True, "UTF8")]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        sql(database_url.replace("@", "x@"), "SELECT 1")


def test_a_restore_goes_back_to_the_dump(postgres, database_url):
    sql(database_url, "CREATE TABLE t AS SELECT 1 AS n")
    dump = postgres.dump(database_url)
    sql(database_url, "INSERT INTO t VALUES (2)")
    postgres.restore(dump, database_url)
    assert sql(database_url, "TABLE t") == [(1,)]


def test_a_standby_over_tls_takes_over_from_a_killed_primary_which_then_recovers(new_postgres):
    primary = new_postgres(tls=True)
    url = primary.create_database("app")
    standby = primary.standby()
    standby_url = standby.url("app", "hubsync")
    sql(url, "CREATE TABLE t AS SELECT 1 AS n")
    eventually(lambda: sql(standby_url, "SELECT to_regclass('t')"), [("t",)])
    primary.kill()
    standby.promote()
    sql(standby_url, "INSERT INTO t VALUES (2)")
    primary.start()
    assert sql(standby_url, "TABLE t") == [(1,), (2,)]
    assert sql(url, "TABLE t") == [(1,)]


def test_writes_are_counted_but_reads_and_dry_runs_are_not(cluster):
    before = cluster.writes()["placementrules"], cluster.writes()["placementrules/status"]
    made = cluster.apply(rule("r", "default", note="\x85\u2028\U0001f600"))
    cluster.patch_status(made, {"decisions": []})
    cluster.request("DELETE", cluster.path(made) + "?dryRun=All")
    assert cluster.get(made)["spec"] == {"note": "\x85\u2028\U0001f600"}
    after = cluster.writes()
    assert (after["placementrules"], after["placementrules/status"]) == (before[0] + 1, before[1] + 1)


def test_a_service_account_is_known_but_has_no_rights(cluster, box):
    client = Client(cluster.port, cluster.certificates.ca, cluster.service_account_token("sa", "default"))
    box.defer(client.disconnect)
    with pytest.raises(ApiError) as refusal:
        client.list("PlacementRule")
    assert refusal.value.status == 403


def test_a_wipe_leaves_a_shared_cluster_as_it_started(cluster):
    cluster.install_crds([crd("example.com/v1", "Widget")])
    extra = [
        obj("example.com/v1", "Widget", "w", "team-a", finalizers=["example.com/stuck"]),
        config_map("hubsync-leaf", "kube-system", cursor="1"),
    ]
    made = [cluster.apply(each) for each in samples.objects() + extra]
    paths = [cluster.path(each) for each in made]
    cluster.create_namespace("default", annotations={"note": "x"})
    cluster.delete("CustomResourceDefinition", "peers.clusterlink.net")
    assert all(map(cluster.answers, paths))

    cluster.wipe()

    assert not any(map(cluster.answers, paths))
    assert "annotations" not in cluster.get("Namespace", "default")["metadata"]
    assert {each["metadata"]["name"] for each in cluster.list("CustomResourceDefinition")} == {
        each["metadata"]["name"] for each in samples.crds()
    }
    assert cluster.list("Peer") == []
