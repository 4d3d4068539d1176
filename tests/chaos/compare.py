"""How the hub, the tables and the leaves differ from what the history calls for, read afresh."""

from tests.chaos.history import LEAVES, Finding, Key, content_of, seen_of

# The design holds a sweep that finds more than this.
_MOST_INFERRED = 10


def differences(rig, history, workload):
    """Allows for the holds that the design calls for, and insists on those of directives."""
    wanted = {key: versions[-1] for key, versions in history.versions.items() if versions[-1].live}
    rows = rig.sql(
        "SELECT kind, namespace, name, id::text, payload, hold FROM spec.objects WHERE NOT deleted"
    )
    held = {Key(*row[:3]) for row in rows if row[5] == "missing"} - wanted.keys()
    expected = {key: (version.uid, version.content) for key, version in wanted.items()}

    objects = rig.objects(rig.servers.hub)
    on_hub = {key: (obj["metadata"]["uid"], content_of(obj)) for key, obj in objects.items()}
    found = _unequal("hub-differs", "the hub", expected, on_hub)
    for key, obj in objects.items():
        if bool(obj["metadata"].get("finalizers")) != (key.kind == "Widget"):
            found.append(
                Finding("hub-differs", f"{key} has the finalizers {obj['metadata'].get('finalizers')}")
            )

    stored = {Key(*row[:3]): (row[3], content_of(row[4])) for row in rows if Key(*row[:3]) not in held}
    found += _unequal("table-differs", "the table", expected, stored)
    directives = rig.sql("SELECT namespace, uid, generation, held FROM fleet.namespace_placements")
    in_force = {name: (*each, name in workload.removed) for name, each in workload.directives.items()}
    found += _unequal("table-differs", "the directive", in_force, {row[0]: row[1:] for row in directives})

    for hold, cause, namespace, count in rig.sql("SELECT id, cause, namespace, objects FROM fleet.holds"):
        inferable = cause == "missing" and count <= len(held) and _unguarded(history) > _MOST_INFERRED
        if not (inferable or (cause == "placement" and namespace in workload.removed)):
            found.append(Finding("needless-hold", hold))

    unfinished = (
        "SELECT DISTINCT message FROM fleet.rollouts WHERE phase <> 'complete' OR hub_revision > revision"
    )
    if any(key.namespace == workload.staged for key in held):
        # No canary can try a held version, so the rollout may wait for the hold.
        held |= {key for key in history.versions if key.namespace == workload.staged}
    else:
        found += [Finding("rollout-unfinished", message) for (message,) in rig.sql(unfinished)]

    conflicts = {}
    for leaf in LEAVES:
        there = {key: seen_of(key.kind, obj) for key, obj in rig.objects(rig.servers.leaves[leaf]).items()}
        labels = history.labels[leaf][-1].value
        placed = {
            key: (version.content, version.keep)
            for key, version in wanted.items()
            if version.place.allows(leaf, labels)
            and history.directives[key.namespace][-1].value.allows(leaf, labels)
        }
        for key in [key for key in placed if key in there and not there[key].owned]:
            conflicts[f"{key} on leaf {leaf}"] = "conflict"
            del placed[key]
        placed = {key: state for key, state in placed.items() if key not in held}
        copies = {
            key: (seen.content, seen.keep) for key, seen in there.items() if seen.owned and key not in held
        }
        found += _unequal("leaf-differs", f"leaf {leaf}", placed, copies)

    exceptions = rig.sql("SELECT kind, namespace, name, leaf, state FROM hubsync.exceptions")
    reported = {f"{Key(*row[:3])} on leaf {row[3]}": row[4] for row in exceptions}
    found += _unequal("report-differs", "the report", conflicts, reported)
    behind = """SELECT leaf FROM hubsync.leaf_states s, hubsync.feed f
                WHERE (s.epoch, s.revision, s.complete) IS DISTINCT FROM (f.epoch, f.revision, true)"""
    found += [Finding("report-differs", f"leaf {leaf} is behind the feed") for (leaf,) in rig.sql(behind)]
    problems = rig.sql("SELECT cause, message FROM fleet.problems WHERE source = 'hub'")
    return found + [Finding("report-differs", f"the hub reports {problem}") for problem in problems]


def _unguarded(history):
    """Deletions since the last convergence that no finalizer held."""
    return sum(
        not (version.live or version.guarded) and version.at > history.settled[-1]
        for versions in history.versions.values()
        for version in versions
    )


def _unequal(rule, where, expected, actual):
    return [
        Finding(rule, f"{where} has {actual.get(key)} for {key}, not {expected.get(key)}")
        for key in sorted(expected.keys() | actual.keys())
        if expected.get(key) != actual.get(key)
    ]
