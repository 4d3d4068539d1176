"""The only code that changes a leaf's copies.

Every write names the UID and resourceVersion that it was decided on, and a creation fails if anything has the name.
A deletion needs the database's word on that very copy, and the cursor is recorded before it.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from hubsync.kube.client import ONLY_IF_ABSENT, Kube
from hubsync.kube.errors import ApiError, KubeError
from hubsync.leaf.fights import Fights
from hubsync.leaf.inventory import Inventory
from hubsync.leaf.namespaces import Namespaces
from hubsync.leaf.record import Record
from hubsync.model import markers
from hubsync.model.copies import Copy, fingerprint, first_unmet, marked, render
from hubsync.model.delivery import WELL, Answer, Standing, State, Verdict, Verified, Wanted
from hubsync.model.errors import ObjectError
from hubsync.model.json import Json
from hubsync.model.targets import ADOPT, KEEP, flagged
from hubsync.runtime import metrics
from hubsync.store.errors import Deposed
from hubsync.store.feed import Feed, Key

# Not every hold lifts with a new revision, so a copy under one is asked about again this often.
_HELD_SECONDS = 30.0
_WRITES = metrics.writes.labels(target="copies")


class Outcome(NamedTuple):
    # None: the copy has changed, and is to be judged afresh.
    standing: Standing | None = None
    # When to ask again, if not by the usual backoff or on news.
    after: float = 0.0


@dataclass(slots=True)
class Job:
    inventory: Inventory
    key: Key
    answer: Answer
    # The copy vanished while it was wanted, or was last found to be someone else's.
    lost: bool = False
    contested: bool = False
    desired: Json = field(default_factory=dict)
    fingerprint: str = ""

    @property
    def wanted(self) -> Wanted:
        wanted = self.inventory.salted(self.answer.wanted)
        assert wanted
        return wanted


class _Stop(Exception):
    def __init__(self, state: State, message: str, after: float = 0.0) -> None:
        self.outcome = Outcome(Standing(state, message), after)


class Applier:
    def __init__(self, kube: Kube, feed: Feed, record: Record, leaf: str) -> None:
        self.labels: Json = {}
        self.paused = True
        self.verified: dict[Key, Verified] = {}
        self.fights = Fights()
        self._kube = kube
        self._feed = feed
        self._record = record
        self._leaf = leaf
        self._namespaces = Namespaces(kube)

    async def act(self, job: Job) -> Outcome:
        copy = job.inventory.copies.get(job.key)
        try:
            if job.answer.verdict is Verdict.PRESENT:
                return await self._deliver(job, copy)
            return await self._remove(job, copy)
        except _Stop as stop:
            return stop.outcome
        except (KubeError, ObjectError) as error:
            if copy and isinstance(error, ApiError) and error.status in (404, 409):
                with suppress(KubeError):
                    if await self._moved_on(job, copy):
                        return Outcome()
            metrics.errors.labels(cause=type(error).__name__).inc()
            return Outcome(Standing(State.FAILED, str(error)))

    async def _deliver(self, job: Job, copy: Copy | None) -> Outcome:
        answer, kind = job.answer, job.inventory.kind
        assert answer.payload is not None
        job.desired = render(kind, answer.payload, answer.patches or [], self._leaf, self.labels)
        job.fingerprint = fingerprint(kind, job.desired)
        metadata = job.desired["metadata"]
        if copy is None:
            async with self._namespaces.entering(metadata.get("namespace", "")):
                return await self._create(job)
        if kind.create_only:
            return await self._succeed(job, copy)
        if (copy.namespace, copy.name) != (metadata.get("namespace", ""), metadata["name"]):
            raise ObjectError(
                f"its template no longer names the child {copy.name}: delete it and create it again"
            )
        # A gate tells from the tag which version a copy's status is about.
        tagged = copy.tag == job.wanted.tag if job.wanted.staged else bool(copy.tag)
        if copy.made_by_us and tagged and (copy.origin, copy.applied) == (job.wanted.id, job.fingerprint):
            if await self._as_good_as_applied(job, copy):
                return Outcome()
            self._repairing(job)
        await self._may("change")
        try:
            await self._apply(job, uid=copy.uid, resourceVersion=copy.resource_version)
        except ApiError as error:
            if not (error.immutable and self._may_replace(job, copy)):
                raise
            await self._delete(job, copy)
        return Outcome()

    async def _create(self, job: Job) -> Outcome:
        if not (self.paused or job.contested):
            if job.lost:
                self._repairing(job)
            await self._may("create")
            try:
                await self._apply_with_namespace(job)
                return Outcome()
            except ApiError as error:
                if error.status != 409:
                    raise
        metadata = job.desired["metadata"]
        found = await self._kube.get(job.inventory.resource, metadata.get("namespace", ""), metadata["name"])
        if found is None:
            await self._may("create")
            await self._apply_with_namespace(job)
        elif job.inventory.key_of(found) == job.key:
            job.inventory.put(job.key, found)
        elif self._may_adopt(job, found):
            await self._may("adopt")
            await self._apply(
                job, uid=found["metadata"]["uid"], resourceVersion=found["metadata"]["resourceVersion"]
            )
        else:
            raise _Stop(
                State.CONFLICT,
                f'the leaf has its own object of this name: set {ADOPT}: "true" to take it over',
            )
        return Outcome()

    async def _succeed(self, job: Job, copy: Copy) -> Outcome:
        """A copy that is never updated, under a new object of the same name."""
        await self._may("change")
        if self._may_replace(job, copy):
            await self._delete(job, copy)
        else:
            metadata = {"labels": {markers.MANAGED: "true"}, "annotations": self._notes(job)}
            patch = {"metadata": {**metadata, "uid": copy.uid, "resourceVersion": copy.resource_version}}
            job.inventory.put(
                job.key,
                await self._kube.merge_patch(job.inventory.resource, copy.namespace, copy.name, patch),
            )
        return Outcome()

    async def _remove(self, job: Job, copy: Copy | None) -> Outcome:
        answer, kind = job.answer, job.inventory.kind
        if answer.verdict is Verdict.HELD:
            return Outcome(WELL, _HELD_SECONDS)
        if copy is None or copy.origin != answer.about:
            return Outcome()
        if not copy.made_by_us:
            return Outcome(WELL)
        if answer.verdict not in (Verdict.DELETED, Verdict.WITHDRAWN):
            return Outcome(Standing(State.ORPHAN, "the database does not know this copy's object"))
        if answer.wait > 0:
            return Outcome(Standing(State.DELETING, "waits out deleteAfter"), answer.wait)
        if answer.keep or copy.keep or kind.never_delete:
            await self._may("release", deleting=True)
            patch = markers.unmarking(copy.uid, copy.resource_version, reclaimable=kind.never_delete)
            await self._kube.merge_patch(job.inventory.resource, copy.namespace, copy.name, patch)
            job.inventory.copies.pop(job.key, None)
        else:
            await self._delete(job, copy)
        return Outcome()

    async def _may(self, verb: str, *, deleting: bool = False) -> None:
        """Comes right before every write."""
        if not self.paused:
            await self._record.save(self.labels, deleting=deleting)
        if self.paused:
            raise _Stop(State.PAUSED, f"would {verb}")
        if not self._feed.leased:
            raise Deposed(
                "this process has not reached Postgres for too long, and another may act for the leaf"
            )

    def _repairing(self, job: Job) -> None:
        if not self.paused and (wait := self.fights.wait(job.key)):
            raise _Stop(
                State.CONFLICT, "another writer on the leaf keeps changing or deleting this copy", wait
            )

    def _may_replace(self, job: Job, copy: Copy) -> bool:
        answer = job.answer
        assert answer.payload
        kept = copy.keep or flagged(answer.payload["metadata"], KEEP) or job.inventory.kind.never_delete
        return answer.seen and answer.about == copy.origin and copy.made_by_us and not kept

    def _may_adopt(self, job: Job, found: Json) -> bool:
        assert job.answer.payload
        reclaimable = job.inventory.kind.never_delete and flagged(found["metadata"], markers.RECLAIMABLE)
        return not markers.is_copy(found) and (reclaimable or flagged(job.answer.payload["metadata"], ADOPT))

    def _notes(self, job: Job) -> dict[str, str]:
        notes = {
            markers.ORIGIN: job.wanted.id,
            markers.DIGEST: f"{job.wanted.tag} {job.fingerprint}",
            markers.CURSOR: str(self._record.cursor),
        }
        return notes | {markers.SOURCE: markers.path(*job.key)} if job.inventory.kind.child else notes

    async def _send(self, job: Job, dry_run: bool, preconditions: dict[str, str]) -> Json:
        resource = job.inventory.resource
        body = marked(job.desired, resource.api_version, self._notes(job), **preconditions)
        return await self._kube.apply(resource, body, dry_run=dry_run)

    async def _apply(self, job: Job, **preconditions: str) -> None:
        live = await self._send(job, False, preconditions)
        _WRITES.inc()
        metrics.sync_lag.observe(time.monotonic() - job.answer.pulled_at)
        if job.inventory.key_of(live) != job.key:
            raise ObjectError(
                f"the cluster removes or rewrites the annotation {markers.COPY}, which marks a copy"
            )
        self.verified.pop(job.key, None)
        copy = job.inventory.put(job.key, live)
        latest = copy.resource_version == live["metadata"]["resourceVersion"]
        if latest and (copy.origin, copy.applied, copy.made_by_us) != (job.wanted.id, job.fingerprint, True):
            raise ObjectError(
                f"the cluster removes or rewrites the label {markers.MANAGED} or our annotations"
            )
        if latest and copy.fingerprint != job.fingerprint and not self._unmet(job, live):
            self._verify(job, copy.fingerprint)
        if job.inventory.kind.first:
            self._kube.discovery.refresh()  # It may have been a CRD that another kind waits for.

    async def _apply_with_namespace(self, job: Job) -> None:
        began = time.monotonic()
        try:
            await self._apply(job, resourceVersion=ONLY_IF_ABSENT)
            return
        except ApiError as error:
            if not error.missing_namespace:
                raise
        await self._namespaces.make(job.desired["metadata"]["namespace"], began)
        await self._apply(job, resourceVersion=ONLY_IF_ABSENT)

    async def _as_good_as_applied(self, job: Job, copy: Copy) -> bool:
        """Only the API server knows which differences are ours to undo, so a dry run asks it."""
        if copy.fingerprint != job.fingerprint:
            trial = await self._send(job, True, {"uid": copy.uid, "resourceVersion": copy.resource_version})
            if fingerprint(job.inventory.kind, trial) != copy.fingerprint:
                return False
            if unmet := self._unmet(job, trial):
                raise _Stop(State.CONFLICT, f"the cluster rewrites {unmet}, most likely by a webhook")
        self._verify(job, copy.fingerprint)
        return True

    def _unmet(self, job: Job, live: Json) -> str | None:
        return first_unmet(job.desired, live | {"apiVersion": job.desired["apiVersion"]})

    def _verify(self, job: Job, found: str) -> None:
        self.verified[job.key] = Verified(str(job.wanted.tag), found)

    async def _delete(self, job: Job, copy: Copy) -> None:
        await self._may("delete", deleting=True)
        resource = job.inventory.resource
        await self._kube.delete(
            resource, copy.namespace, copy.name, uid=copy.uid, resource_version=copy.resource_version
        )
        _WRITES.inc()
        copy.terminating = True  # Until the watch says that it is gone.

    async def _moved_on(self, job: Job, copy: Copy) -> bool:
        """After a failed precondition: whether the copy is in fact another than the one that was decided on."""
        inventory = job.inventory
        found = await self._kube.get(inventory.resource, copy.namespace, copy.name)
        if found and inventory.key_of(found) == job.key:
            return inventory.put(job.key, found).resource_version != copy.resource_version
        if (known := inventory.copies.get(job.key)) and known.uid == copy.uid:
            del inventory.copies[job.key]
        return True
