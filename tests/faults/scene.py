"""A fleet that mirrors PlacementRules alone, each of which holds one number: its version."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from tests.support import eventually, rule
from tests.support.builders import APPS
from tests.support.states import settled

RULE = {"apiVersion": f"{APPS}/v1", "kind": "PlacementRule"}
RULES = {"profiles": [], "kinds": [RULE]}
CRD = ("CustomResourceDefinition", f"placementrules.{APPS}")
GONE = "gone"


def numbered(prefix, count, version=1):
    return {f"{prefix}-{n:04}": version for n in range(count)}


def _version(obj):
    return obj["spec"].get("clusterReplicas")


class Scene:
    def __init__(self, fleet):
        self.fleet = fleet
        self.space = fleet.namespace
        self._since = {}

    def start_hub(self, env=None, **settings):
        return self.fleet.start_hub(RULES | settings, env=env)

    def start_leaf(self, name="a", labels=None, **env):
        cluster = self.fleet.leaves[name]
        listed = cluster.request("GET", cluster.resource("PlacementRule").path())
        self._since.setdefault(name, listed["metadata"]["resourceVersion"])
        return self.fleet.start_leaf(name, labels, env=env)

    def linked_leaf(self, proxy, name="a", **env):
        """A leaf's service, and the proxy by which it reaches Postgres."""
        link = proxy(self.fleet.postgres.port)
        url = self.fleet.leaf_urls.get(name) or self.fleet.add_leaf(name)
        return self.start_leaf(name, DATABASE_URL=link.url(url), **env), link

    def rule(self, name, version=1, **more):
        return rule(name, self.space, clusterReplicas=version, **more)

    def put(self, versions, **more):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.fleet.hub.apply, [self.rule(*each, **more) for each in versions.items()]))

    def delete(self, *names):
        for name in names:
            self.fleet.hub.delete(self.rule(name))

    def vanish(self, *names):
        """Delete without waiting for our finalizer, as a restore of etcd would."""
        for name in names:
            self.fleet.hub.patch(self.rule(name), {"metadata": {"finalizers": None}})
        self.delete(*names)

    def on_hub(self):
        return {each["metadata"]["name"]: each for each in self.fleet.hub.list("PlacementRule", self.space)}

    def copy(self, name, leaf="a"):
        return self.fleet.leaves[leaf].get(self.rule(name))

    def copies(self, leaf="a"):
        found = self.fleet.leaves[leaf].list("PlacementRule")
        return {each["metadata"]["name"]: _version(each) for each in found}

    def rows(self):
        query = "SELECT name, payload #> '{spec,clusterReplicas}' FROM spec.objects WHERE NOT deleted"
        return dict(self.fleet.sql(query))

    def holds(self):
        return dict(self.fleet.sql("SELECT id, objects FROM fleet.holds"))

    def confirm(self, *args):
        self.fleet.cli("holds", "confirm", "--yes", *args)

    def state(self, column, leaf="a"):
        return self.fleet.value(f"SELECT {column} FROM hubsync.leaf_states WHERE leaf = %s", leaf)

    def exceptions(self, leaf="a"):
        return dict(self.fleet.sql("SELECT name, state FROM hubsync.exceptions WHERE leaf = %s", leaf))

    def reach(self, versions):
        """Wait until every leaf has exactly these and has said so."""
        for leaf in self._since:
            eventually(lambda leaf=leaf: self.copies(leaf), versions)
        settled(self.fleet, *self._since)

    def protected(self):
        """Wait until every object on the hub has its finalizer."""
        eventually(lambda: all(each["metadata"].get("finalizers") for each in self.on_hub().values()))

    def restart(self, leaf, name="a"):
        """Kill a leaf's service, and wait until its successor has compared in full."""
        before = self.state("holder", name)
        leaf.kill()
        leaf.start()
        eventually(lambda: self.state("holder", name) != before and self.state("complete", name))
        settled(self.fleet, name)

    def stories(self):
        """For each leaf, every version that each copy ever had, from the leaf's own watch stream."""

        def story(leaf):
            cluster = self.fleet.leaves[leaf]
            query = f"?watch=true&timeoutSeconds=1&resourceVersion={self._since[leaf]}"
            seen = {}
            for line in cluster.send("GET", cluster.resource("PlacementRule").path() + query).splitlines():
                event = json.loads(line)
                assert event["type"] != "ERROR", event
                step = GONE if event["type"] == "DELETED" else _version(event["object"])
                seen.setdefault(event["object"]["metadata"]["name"], []).append(step)
            return {name: [step for step, _ in groupby(steps)] for name, steps in seen.items()}

        with ThreadPoolExecutor() as pool:
            return list(pool.map(story, self._since))

    def saw(self, expected):
        """No copy went back, came back or was deleted, on any leaf, but as given."""
        __tracebackhide__ = True
        stories = self.stories()
        assert stories == [expected] * len(self._since), f"saw {stories}, expected {expected}"
