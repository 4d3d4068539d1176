"""Each NamespacePlacement's status says what Postgres enforces. It is written only where it differs."""

from datetime import UTC, datetime

from hubsync.hub.context import Context
from hubsync.hub.directives import DIRECTIVES
from hubsync.kube.errors import ApiError, KubeError
from hubsync.model.directives import KIND
from hubsync.model.json import Json
from hubsync.runtime.waiting import wait
from hubsync.store.connection import Database, Row
from hubsync.store.placements import placements, placements_mark

# Names in each list, so that a status stays small at any fleet size. The counts are whole.
_MOST_NAMES = 100
# How soon a change to the registry shows.
_POLL_SECONDS = 1.0


def status_of(row: Row, old: Json) -> Json:
    message = f"{row['selected_count']} of {row['selected_count'] + row['unselected_count']} leaves selected"
    if row["unknown"]:
        message += f"; not registered: {', '.join(row['unknown'])}"
    since = next(
        (c.get("lastTransitionTime") for c in old.get("conditions", ()) if c.get("status") == "True"), None
    )
    ready = {
        "type": "Ready",
        "status": "True",
        "reason": "UnknownLeaves" if row["unknown"] else "Placed",
        "message": message,
        "observedGeneration": row["generation"],
        "lastTransitionTime": since or datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    return {
        "observedGeneration": row["generation"],
        "conditions": [ready],
        "selectedCount": row["selected_count"],
        "unselectedCount": row["unselected_count"],
        "selected": row["selected"],
        "unselected": row["unselected"],
        "unknown": row["unknown"],
    }


async def keep_statuses(context: Context, db: Database) -> None:
    directives = context.directives
    mark, rows = None, []
    while True:
        directives.changed.clear()
        if directives.statuses and mark != (latest := await placements_mark(db)):
            mark, rows = latest, await placements(db, _MOST_NAMES)
        for row in rows:
            old = directives.statuses.get(row["namespace"])
            if old is not None and not (status := status_of(row, old)).items() <= old.items():
                await _write(context, row, status)
        await wait(directives.changed, _POLL_SECONDS)


async def _write(context: Context, row: Row, status: Json) -> None:
    name, problem = row["namespace"], (KIND, "", "", "status")
    try:
        patch = {"metadata": {"uid": row["uid"]}, "status": status}
        await context.kube.merge_patch(DIRECTIVES, "", name, patch, subresource="status")
    except KubeError as error:
        # Otherwise it was just deleted or made anew, and the next round has that.
        if not (isinstance(error, ApiError) and error.status in (404, 409)):
            context.problems.put(problem, error)
        return
    context.problems.clear(problem)
    if name in context.directives.statuses:
        context.directives.statuses[name] |= status
