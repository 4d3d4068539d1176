"""What users do, one action at a time, each written into the history.

An action whose server is under a fault is skipped, and no fault begins during one, so every outcome is known.
"""

import itertools
from collections import Counter
from dataclasses import replace

from hubsync.sandbox import ApiError, SandboxError
from tests.chaos.history import LEAVES, Key, Place, Setting, Version, seen_of
from tests.chaos.rig import KINDS, first_labels

# Few names, so that actions meet on them, yet enough ConfigMaps for a sweep to be held.
_NAMES = {"ConfigMap": 5, "Widget": 3}
_LABELS = {"env": ("dev", "prod"), "zone": ("east", "west")}
_ROLLOUT = {
    "stages": [
        {"name": "canary", "leafSelector": {"matchLabels": {"ring": "a"}}},
        {"name": "gated", "leafSelector": {"matchLabels": {"ring": "b"}}, "approval": True},
    ]
}


def _body(key, content, annotations, **metadata):
    metadata |= {"name": key.name, "namespace": key.namespace, "annotations": annotations}
    field = "data" if key.kind == "ConfigMap" else "spec"
    return {"apiVersion": KINDS[key.kind], "kind": key.kind, "metadata": metadata, field: content}


def _annotations(version):
    place = version.place
    selector = place.label and f"{place.label}{'!=' if place.negated else '='}{place.value}"
    return {
        "hubsync.io/keep": "true" if version.keep else None,
        "hubsync.io/leaves": place.leaves and ",".join(place.leaves),
        "hubsync.io/leaf-selector": selector,
    }


def _spec(place):
    if place.leaves:
        return {"leaves": list(place.leaves)}
    rule = {"key": place.label, "operator": "NotIn" if place.negated else "In", "values": [place.value]}
    return {"leafSelector": {"matchExpressions": [rule]}}


class Workload:
    def __init__(self, rig, history, random, is_up):
        self.counts = Counter()
        # The (uid, generation) of each namespace's last directive, and those that were removed and not confirmed.
        self.directives, self.removed = {}, set()
        self.rig, self.history, self.random, self.is_up = rig, history, random, is_up
        self.hub = rig.servers.hub
        self.open, *self.directed = (f"{rig.prefix}-{name}" for name in ("open", "one", "two"))
        self.staged = f"{rig.prefix}-staged"
        self.namespaces = [self.open, *self.directed, self.staged]
        self.keys = [
            Key(kind, namespace, f"n{number}")
            for namespace in self.namespaces
            for kind, count in _NAMES.items()
            for number in range(count)
        ]
        self._stamps = itertools.count(1)

    def populate(self):
        for cluster, namespace in itertools.product(self.rig.servers.clusters.values(), self.namespaces):
            cluster.create_namespace(namespace)
        for leaf in LEAVES:
            self.history.labels[leaf] = [Setting(0, first_labels(leaf))]
            self.plant(leaf, self.random.choice([key for key in self.keys if key.namespace == self.open]))
        for namespace in self.directed:
            self.direct(namespace)
            # Never deleted, so a removed directive's hold never lifts by itself.
            self.create(Key("Widget", namespace, "anchor"), Place(), False)
        for key in self.keys:
            self.create(key, Place(), False)

    def act(self):
        """One random action. Those that run the command line are rare, since each costs a process."""
        actions = {
            self.edit: 30, self.create: 24, self.delete: 10, self.recreate: 6, self.annotate: 10, self.keep: 3,
            self.keep_and_delete: 1, self.direct: 3, self.direct_and_create: 2, self.undirect: 1,
            self.hand_edit: 5, self.hand_delete: 4, self.plant: 3, self.uproot: 4,
            self.relabel: 1, self.confirm: 1, self.approve: 2,
        }  # fmt: skip
        (action,) = self.random.choices(list(actions), list(actions.values()))
        on_leaves = (self.hand_edit, self.hand_delete, self.plant, self.uproot)
        in_database = (self.relabel, self.confirm, self.approve, self.undirect)
        if action in on_leaves:
            if self.is_up(leaf := self.random.choice(LEAVES)):
                action(leaf)
        elif self.is_up("hub") and (action not in in_database or self.is_up("postgres")):
            action()

    # On the hub.

    def current(self, key):
        return self.history.versions[key][-1]

    def pick(self, live, among=None):
        keys = [key for key in among or self.keys if self.current(key).live == live]
        return self.random.choice(keys) if keys else None

    def _unstaged(self):
        return [key for key in self.keys if key.namespace != self.staged]

    def _place(self, *ways):
        place, way = Place(), self.random.choice(ways)
        if "names" in way:
            place = Place(tuple(sorted(self.random.sample(LEAVES, self.random.randint(1, 2)))))
        if "label" in way:
            label = self.random.choice(list(_LABELS))
            value = self.random.choice(_LABELS[label])
            place = replace(place, label=label, value=value, negated=self.random.random() < 0.6)
        return place

    def create(self, key=None, place=None, keep=None):
        if not (key := key or self.pick(False)):
            return
        plain = key.namespace == self.staged
        place = place or (Place() if plain else self._place("", "", "", "names", "label"))
        keep = not plain and self.random.random() < 0.05 if keep is None else keep
        at = self.rig.now()
        version = Version(at, "", next(self._stamps), at, place, keep)
        notes = {name: value for name, value in _annotations(version).items() if value}
        if made := _unless_raced(self.hub.create, _body(key, version.content, notes)):
            self.history.versions[key].append(replace(version, uid=made["metadata"]["uid"]))
            self.counts["create"] += 1

    def edit(self, key=None, action="edit", **changes):
        if key := key or self.pick(True):
            version = replace(self.current(key), at=self.rig.now(), stamp=next(self._stamps), **changes)
            body = _body(key, version.content, _annotations(version))
            self.hub.patch(body, body)
            self.history.versions[key].append(version)
            self.counts[action] += 1

    def annotate(self):
        if key := self.pick(True, self._unstaged()):
            self.edit(key, "annotate", place=self._place("", "", "names", "label", "names label"))

    def keep(self):
        if key := self.pick(True, self._unstaged()):
            self.edit(key, "keep", keep=not self.current(key).keep)

    def keep_and_delete(self):
        if key := self.pick(True, self._unstaged()):
            self.edit(key, "keep", keep=True)
            self.delete(key)

    def delete(self, key=None):
        if key := key or self.pick(True):
            at = self.rig.now()
            answer = self.hub.request("DELETE", self.hub.path(key.kind, key.name, key.namespace))
            guarded = bool(answer["metadata"].get("finalizers"))
            self.history.versions[key].append(replace(self.current(key), at=at, stamp=None, guarded=guarded))
            self.counts["delete"] += 1

    def recreate(self):
        if key := self.pick(True):
            self.delete(key)
            self.create(key)
            self.counts["of which at once re-created"] += self.current(key).live

    def mark(self):
        """The last change to each kind: a mirror that has these has seen all before them."""
        for kind in KINDS:
            key = Key(kind, self.open, "mark")
            self.edit(key) if self.current(key).live else self.create(key, Place(), False)

    def _apply_directive(self, namespace, spec):
        body = {"apiVersion": "hubsync.io/v1alpha1", "kind": "NamespacePlacement", "spec": spec}
        metadata = self.hub.apply(body | {"metadata": {"name": namespace}})["metadata"]
        self.directives[namespace] = (metadata["uid"], metadata["generation"])
        self.removed.discard(namespace)

    def direct(self, namespace=None):
        namespace, place = namespace or self.random.choice(self.directed), self._place("names", "label")
        self.history.directives[namespace].append(Setting(self.rig.now(), place))
        self._apply_directive(namespace, _spec(place))
        self.counts["directive"] += 1

    def direct_and_create(self):
        if key := self.pick(False, [key for key in self.keys if key.namespace in self.directed]):
            self.direct(key.namespace)
            self.create(key, Place())

    def _stored(self, namespace):
        rows = self.rig.sql("SELECT uid, generation FROM hubsync.placements WHERE namespace = %s", namespace)
        return namespace in self.directives and rows == [self.directives[namespace]]

    def undirect(self):
        """Placement stays as it is stored, so only a directive that is known to be stored is removed."""
        namespace = self.random.choice(self.directed)
        if namespace not in self.removed and self._stored(namespace):
            self.hub.delete("NamespacePlacement", namespace)
            self.removed.add(namespace)
            self.counts["directive removal"] += 1

    def stage(self):
        """Only on a converged fleet, where every stage starts with all that there is."""
        self._apply_directive(self.staged, {"rollout": _ROLLOUT})
        self.history.approvals[self.staged] = [Setting(self.rig.now(), 0)]

    # By the command line. A command may time out behind a frozen service, so the tables say what it did.

    def relabel(self):
        leaf, label = self.random.choice(LEAVES), self.random.choice(list(_LABELS))
        old = self.history.labels[leaf][-1].value
        value = self.random.choice([each for each in (*_LABELS[label], None) if each != old.get(label)])
        new = {name: each for name, each in (old | {label: value}).items() if each}
        at = self.rig.now()
        change = f"{label}={value}" if value else f"{label}-"
        if self._command(
            "label change", "leaf", "label", leaf, change, "--overwrite", "--yes"
        ) or self.rig.sql("SELECT labels FROM hubsync.leaves WHERE name = %s", leaf) == [(new,)]:
            self.history.labels[leaf].append(Setting(at, new))

    def confirm(self):
        """Confirm the holds that the design calls for. Any other stays, and keeps the fleet from converging."""
        for hold, cause, namespace in self.rig.sql("SELECT id, cause, namespace FROM fleet.holds"):
            if cause == "missing":
                self._command("missing hold confirmed", "holds", "confirm", hold, "--yes")
            elif cause == "placement" and namespace in self.removed and self._stored(namespace):
                at = self.rig.now()
                self._command("directive hold confirmed", "holds", "confirm", hold, "--yes")
                if not self._stored(namespace):
                    self.history.directives[namespace].append(Setting(at, Place()))
                    self.removed.remove(namespace)
                    del self.directives[namespace]

    def approve(self):
        """Open the gate. A leaf that cannot reach its API server reports failures, so a rollout may halt, too."""
        query = "SELECT DISTINCT phase, target_revision FROM fleet.rollouts WHERE namespace = %s"
        for phase, revision in self.rig.sql(query, self.staged):
            if phase == "halted":
                self._command("halted rollout restarted", "rollout", "restart", self.staged)
            elif phase == "awaiting_approval":
                at = self.rig.now()
                if self._command("approval", "rollout", "approve", self.staged, f"--revision={revision}"):
                    self.history.approvals[self.staged].append(Setting(at, revision))

    def _command(self, action, *arguments):
        done = self.rig.cli(*arguments, check=False, timeout=180)
        if done.returncode not in (0, 1) or "Traceback" in done.stderr:
            raise SandboxError(f"hubsync {' '.join(arguments)}: {done.stderr}")
        self.counts["refused command" if done.returncode else action] += 1
        return done.returncode == 0

    # On a leaf.

    def _on_leaf(self, leaf, owned):
        kind, cluster = self.random.choice(list(KINDS)), self.rig.servers.leaves[leaf]
        objects = cluster.list(kind, self.random.choice(self.namespaces))
        objects = [obj for obj in objects if seen_of(kind, obj).owned == owned]
        return cluster, self.random.choice(objects) if objects else None

    def _by_hand(self, action, written):
        if written:
            self.history.by_hand.add(int(written["metadata"]["resourceVersion"]))
            self.counts[action] += 1

    def hand_edit(self, leaf):
        cluster, obj = self._on_leaf(leaf, True)
        if obj:
            field = "data" if obj["kind"] == "ConfigMap" else "spec"
            change = {
                "metadata": {"resourceVersion": obj["metadata"]["resourceVersion"]},
                field: {"text": f"by hand {next(self._stamps)}"},
            }
            self._by_hand("hand edit", _unless_raced(cluster.patch, obj, change))

    def hand_delete(self, leaf, owned=True):
        cluster, obj = self._on_leaf(leaf, owned)
        if obj:
            same = {"preconditions": {name: obj["metadata"][name] for name in ("uid", "resourceVersion")}}
            if _unless_raced(cluster.request, "DELETE", cluster.path(obj), same):
                self.history.by_hand.add(obj["metadata"]["uid"])
                self.counts["hand deletion" if owned else "foreign object removed"] += 1

    def plant(self, leaf, key=None):
        """A foreign object. Half have a copy's label and origin, as the child of a copy would."""
        key = key or self.random.choice(self._unstaged())
        notes, labels = {"example.com/owner": "the leaf"}, {}
        if self.random.random() < 0.5:
            labels = {"hubsync.io/managed": "true"}
            notes["hubsync.io/copy"] = f"Deployment/{key.namespace}/{key.name}"
            notes["hub-of-hubs.open-cluster-management.io/originOwnerReferenceUid"] = self.current(key).uid
        body = _body(key, {"text": "foreign"}, notes, labels=labels)
        self._by_hand("foreign object", _unless_raced(self.rig.servers.leaves[leaf].create, body))

    def uproot(self, leaf):
        self.hand_delete(leaf, owned=False)


def _unless_raced(request, *arguments):
    try:
        return request(*arguments)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
    return None
