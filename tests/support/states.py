"""Short questions about a running fleet."""

from tests.support.waiting import eventually

HOH = "hub-of-hubs.open-cluster-management.io"


def names(cluster, kind="PlacementRule", namespace=None):
    return sorted(obj["metadata"]["name"] for obj in cluster.list(kind, namespace))


def live(fleet, table="placementrules"):
    return [name for (name,) in fleet.sql(f"SELECT name FROM spec.{table} WHERE NOT deleted ORDER BY 1")]


def finalizers(fleet, obj):
    return fleet.hub.get(obj)["metadata"].get("finalizers", [])


def problems(fleet, cause):
    """The messages of the problems with this cause, by object name."""
    return dict(fleet.sql("SELECT name, message FROM fleet.problems WHERE cause = %s", cause))


def annotate(cluster, obj, annotations):
    return cluster.patch(obj, {"metadata": {"annotations": annotations}})


def settled(fleet, *leaves):
    """Wait until the hub has synced, and these leaves have tried all that is in the database now."""
    query = """
        SELECT count(*) FROM hubsync.leaf_states s JOIN hubsync.feed f USING (epoch, revision), hubsync.lease
        WHERE synced_at IS NOT NULL AND complete AND s.leaf = ANY (%s)
            AND NOT EXISTS (SELECT FROM hubsync.exceptions x WHERE x.leaf = s.leaf AND x.state = 'pending')
    """
    eventually(lambda: fleet.value("SELECT synced_at IS NOT NULL FROM hubsync.lease"))
    eventually(lambda: fleet.value(query, list(leaves)), len(leaves))
