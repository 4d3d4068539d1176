"""Links that break or go silent, and credentials that expire."""

from contextlib import closing
from http.client import HTTPConnection

from tests.faults.rights import RBAC
from tests.faults.scene import GONE, RULE, numbered
from tests.support import eventually, obj
from tests.support.states import settled


def test_a_read_that_is_cut_or_meets_an_emptied_database_deletes_nothing(fleet, scene, proxy):
    """Failure case 1."""
    wanted = numbered("rule", 40)
    scene.put(wanted)
    hub, (leaf, link) = scene.start_hub(), scene.linked_leaf(proxy)
    scene.reach(wanted)

    # A change of labels makes it pull everything, which is some 6 KB.
    for passed in (100, 2000, 4000):
        accepted = link.accepted
        link.cut_after(passed)
        fleet.cli("leaf", "label", "a", f"cut-{passed}=true")
        eventually(lambda accepted=accepted: link.accepted > accepted)
        scene.reach(wanted)

    fleet.sql("TRUNCATE spec.objects")
    link.cut()
    eventually(scene.holds, {"orphans/a": 40})
    scene.restart(leaf)
    hub.restart()
    eventually(scene.holds, {})
    scene.saw({name: [1] for name in wanted})


def test_a_list_that_fails_on_a_later_page_is_followed_by_no_sweep(fleet, scene, proxy):
    """Failure case 3."""
    wire = proxy(fleet.hub.port)
    # The second page is the large ones, few enough that no hold would save them from a sweep.
    scene.put(numbered("a", 251))
    scene.put(numbered("z", 3), padding="x" * 600_000)
    env = {"KUBECONFIG": fleet.hub.kubeconfig_for(port=wire.port)}
    hub = scene.start_hub(env, kinds=[RULE | {"finalizer": False}])
    settled(fleet)
    hub.stop()
    scene.delete("a-0000")
    revision = fleet.value("SELECT revision FROM hubsync.feed")

    wire.cut_after(1_000_000)
    port = fleet.box.port()
    hub.command.append(f"--metrics-address=127.0.0.1:{port}")
    hub.start()
    eventually(lambda: len(scene.rows()), 253)
    with closing(HTTPConnection("127.0.0.1", port)) as metrics:
        metrics.request("GET", "/metrics")
        assert b'hubsync_errors_total{cause="unreadable"} 1' in metrics.getresponse().read()
    assert fleet.sql("SELECT name FROM spec.objects WHERE feed_revision > %s", revision) == [("a-0000",)]


def test_sync_outlasts_silent_links_lost_notifications_and_expired_tokens(fleet, scene, proxy, tmp_path):
    """Failure cases 1, 17, 18 and 19, at once since each is a wait for a deadline."""

    def by_token(cluster, port):
        """A kubeconfig, and the function that replaces its token and ends the old one."""
        path = tmp_path / str(port)
        reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
        subjects = [{"apiGroup": RBAC, "kind": "Group", "name": "system:serviceaccounts:default"}]
        cluster.apply(obj(f"{RBAC}/v1", "ClusterRoleBinding", "sync", subjects=subjects, roleRef=reference))
        path.write_text(cluster.service_account_token("old", "default"))

        def replace():
            path.write_text(cluster.service_account_token("new", "default"))
            cluster.delete("ServiceAccount", "old", "default")

        return cluster.kubeconfig_for(port=port, user={"tokenFile": str(path)}), replace

    advance = fleet.value("SELECT pg_get_functiondef('hubsync.feed_advance'::regproc)")
    assert "NOTIFY hubsync;" in advance
    hub_wire, b_wire = proxy(fleet.hub.port), proxy(fleet.leaves["b"].port)
    hub_config, replace_hubs = by_token(fleet.hub, hub_wire.port)
    b_config, replace_bs = by_token(fleet.leaves["b"], b_wire.port)
    scene.put({"web": 1, "missed": 1, "drifts": 1})
    hub = scene.start_hub({"KUBECONFIG": hub_config})
    (a, link), b = scene.linked_leaf(proxy, "a"), scene.start_leaf("b", KUBECONFIG=b_config)
    scene.reach({"web": 1, "missed": 1, "drifts": 1})
    scene.protected()

    fleet.sql(advance.replace("NOTIFY hubsync;", ""))
    for each in (hub_wire, b_wire, link):
        each.stall(new=False)
    replace_hubs()
    replace_bs()
    scene.put({"web": 2})
    scene.vanish("missed")
    fleet.leaves["b"].delete(scene.rule("drifts"))

    eventually(scene.rows, {"web": 2, "drifts": 1}, timeout=90)
    scene.reach({"web": 2, "drifts": 1})
    assert hub.log.count('"listed"') > 1
    assert "no answer in time" in b.log
    assert "Postgres" in a.log
    story = {"web": [1, 2], "missed": [1, GONE], "drifts": [1]}
    assert scene.stories() == [story, story | {"drifts": [1, GONE, 1]}]
