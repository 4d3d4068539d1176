"""Each NamespacePlacement's status says what Postgres enforces. It is written only where it differs."""

from datetime import UTC, datetime

from hubsync.hub.context import Context
from hubsync.hub.directives import DIRECTIVES
from hubsync.kube.errors import ApiError, KubeError
from hubsync.model.checks import conditions
from hubsync.model.directives import KIND
from hubsync.model.json import Json
from hubsync.runtime.waiting import wait
from hubsync.store.connection import Database, Row
from hubsync.store.placements import placements, placements_mark, rollout_marks, rollout_progress

# Names in each list, so that a status stays small at any fleet size. The counts are whole.
_MOST_NAMES = 100
# How soon a change to the registry shows.
_POLL_SECONDS = 1.0


def _camel(phase: str) -> str:
    return phase.title().replace("_", "")


def rollout_of(stages: list[Row]) -> Json | None:
    """Health is given only for a stage that is under way: elsewhere it would not be kept up to date."""
    if not stages:
        return None
    return {
        "phase": _camel(stages[0]["phase"]),
        "message": stages[0]["message"],
        "revision": stages[0]["target_revision"] or 0,
        "stages": [
            {
                "name": s["stage"],
                "state": _camel(s["state"]),
                "revision": s["revision"] or 0,
                "leaves": s["leaves"],
            }
            | ({"healthy": s["healthy"]} if s["state"] in ("progressing", "soaking") else {})
            for s in stages
        ],
    }


def _ready(status: str, reason: str, message: str, old: Json) -> Json:
    since = next(
        (c.get("lastTransitionTime") for c in conditions({"status": old}) if c.get("status") == status), None
    )
    return {
        "type": "Ready",
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": since or datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }


def status_of(row: Row, rollout: Json | None, old: Json) -> Json:
    message = f"{row['selected_count']} of {row['selected_count'] + row['unselected_count']} leaves selected"
    if row["unknown"]:
        message += f"; not registered: {', '.join(row['unknown'])}"
    ready = _ready("True", "UnknownLeaves" if row["unknown"] else "Placed", message, old)
    return {
        "observedGeneration": row["generation"],
        "conditions": [ready | {"observedGeneration": row["generation"]}],
        "selectedCount": row["selected_count"],
        "unselectedCount": row["unselected_count"],
        "selected": row["selected"],
        "unselected": row["unselected"],
        "unknown": row["unknown"],
        "rollout": rollout,
    }


async def keep_statuses(context: Context, db: Database) -> None:
    directives = context.directives
    mark, rows = None, []
    rollouts: dict[str, tuple[object, Json | None]] = {}
    while True:
        directives.changed.clear()
        if directives.statuses and mark != (latest := await placements_mark(db)):
            mark, rows = latest, await placements(db, _MOST_NAMES)
        marks = await rollout_marks(db) if any(row["staged"] for row in rows) else {}
        rollouts = {name: known for name, known in rollouts.items() if known[0] == (mark, marks.get(name))}
        for name in marks.keys() - rollouts.keys():
            rollouts[name] = (mark, marks[name]), rollout_of(await rollout_progress(db, name))
        stored = {row["namespace"]: row for row in rows}
        for name, old in list(directives.statuses.items()):
            row = stored.get(name)
            status = status_of(row, rollouts[name][1] if name in rollouts else None, old) if row else {}
            # The rest is then about the last version that was understood, which stays in force.
            if refusal := context.problems.message((KIND, "", name, "invalid")):
                status["conditions"] = [_ready("False", "Invalid", refusal, old)]
            if any(old.get(key) != value for key, value in status.items()):
                await _write(context, name, row["uid"] if row and not refusal else None, status)
        await wait(directives.changed, _POLL_SECONDS)


async def _write(context: Context, name: str, uid: str | None, status: Json) -> None:
    problem = (KIND, "", "", "status")
    try:
        patch = {"metadata": {"uid": uid} if uid else {}, "status": status}
        await context.kube.merge_patch(DIRECTIVES, "", name, patch, subresource="status")
    except KubeError as error:
        # Otherwise it was just deleted or made anew, and the next round has that.
        if not (isinstance(error, ApiError) and error.status in (404, 409)):
            context.problems.put(problem, error)
        return
    context.problems.clear(problem)
    if name in context.directives.statuses:
        context.directives.statuses[name] |= status
