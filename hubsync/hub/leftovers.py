"""What an earlier config left behind. Its rows are held and its finalizers released; nothing is deleted."""

import asyncio
import itertools

from hubsync.hub.commit import Change
from hubsync.hub.context import Context
from hubsync.kube.client import Kube
from hubsync.kube.errors import KubeError
from hubsync.kube.finalizers import release
from hubsync.model.kinds import Kind
from hubsync.model.rows import gone_row
from hubsync.runtime.backoff import delay
from hubsync.store.mirror import Name, StoredKind, Version


async def retire(context: Context, stored: StoredKind, rows: dict[Name, Version]) -> None:
    """For a kind that the config no longer has."""
    for name, (uid, _) in rows.items():
        row = gone_row(stored.former[-1], stored.label, uid, name, "config", None, False)
        context.committer.put((stored.label, *name), Change(row))
    await context.committer.flushed()
    await release_leftovers(context, stored, None)


async def release_leftovers(context: Context, stored: StoredKind, current: Kind | None) -> None:
    """Release what the current mirror will not: other finalizers, and any in namespaces that it does not watch."""
    problem = (stored.label, "", "", "finalizer")
    for attempt in itertools.count():
        try:
            for former in stored.former:
                await _release(context.kube, former, current)
            break
        except KubeError as error:
            context.problems.put(
                problem,
                f"cannot release the finalizers that an earlier config left: {error}. "
                'Give the rights back for now, or run "hubsync release"',
            )
            await asyncio.sleep(delay(attempt))
    context.problems.clear(problem)
    await context.term.forget_former(stored.label)


async def _release(kube: Kube, former: Kind, current: Kind | None) -> None:
    watched = current.filter.watch_namespaces if current else ()
    other_names = former.finalizers - current.finalizers if current else former.finalizers
    for scope in former.filter.watch_namespaces or [""]:
        unwatched = watched and scope not in watched
        if former.finalizer is None or not (unwatched or other_names):
            continue
        resource = await kube.discovery.find(former.group, former.name, former.version)
        if resource is None or not (resource.namespaced or other_names):
            return
        async for page in kube.pages(resource, scope if resource.namespaced else "", metadata_only=True):
            for obj in page:
                outside = unwatched and resource.namespaced and obj["metadata"]["namespace"] not in watched
                await release(kube, resource, obj, former.finalizers if outside else other_names)
