"""Keeps the cluster's copies equal to what is placed on it.

News from either side only makes a name be judged again, from present state. Where there may be something to do, the
database is asked, and one worker acts on its answer. Absence is never an answer, so it never deletes.
"""

import itertools
from collections.abc import Iterable

from hubsync.kube.client import Kube
from hubsync.leaf.acks import Acks
from hubsync.leaf.apply import Applier, Job
from hubsync.leaf.backlog import Backlog
from hubsync.leaf.inventory import Inventory, Phase
from hubsync.leaf.pull import Update
from hubsync.model.delivery import WELL, Answer, Standing, State, Verdict, Wanted, standing
from hubsync.runtime import metrics
from hubsync.runtime.queue import Lane, Timers, WorkQueue
from hubsync.store.feed import Key

# More changes than this at once are a load, which a later edit may overtake.
_MOST_URGENT = 100
_RETRIED = (State.FAILED, State.CONFLICT)


class Reconciler:
    def __init__(self, kube: Kube, applier: Applier, acks: Acks) -> None:
        self.inventories: dict[str, Inventory] = {}
        self._applier = applier
        self._acks = acks
        self._wanted: dict[Key, Wanted] = {}
        # Removals come as ids alone: those of wanted rows, and those on copies that were asked about.
        self._keys: dict[str, Key] = {}
        self._backlog = Backlog()
        self.wake = self._backlog.wake
        self._queue = WorkQueue(self._work, congested=kube.congested)
        self._timers = Timers[Key](lambda key: self._review(key, Lane.RETRY))
        # Names in a worker's hands, and whether the database has had news of each meanwhile.
        self._working: dict[Key, bool] = {}
        self._lost: set[Key] = set()
        metrics.queue_depth.labels(queue="apply").set_function(lambda: len(self._backlog))

    async def run(self) -> None:
        try:
            await self._queue.run()
        finally:
            self._timers.close()

    # For the puller.

    def questions(self) -> list[tuple[Key, str | None]]:
        only_first = any(
            each.kind.first and each.phase is Phase.LISTING for each in self.inventories.values()
        )
        asked = []
        for key in self._backlog.questions(self._size, only_first):
            copy = self.inventories[key[0]].copies.get(key)
            if copy and copy.origin:
                self._keys[copy.origin] = key
            asked.append((key, copy.origin if copy else None))
        return asked

    def receive(self, update: Update) -> None:
        news = self._replace(update) if update.setup else self._amend(update)
        if update.paused != self._applier.paused:
            self._applier.paused = update.paused
            news.update(dict.fromkeys(self._acks.keys()))
        lane = Lane.URGENT if len(news) <= _MOST_URGENT else Lane.BULK
        for key in news:
            self._timers.forget(key)
            self._applier.fights.forget(key)
            if key in self._working:
                self._working[key] = True
            elif key not in update.answers:
                self._backlog.remove(key)
                self._review(key, lane)
        for key, answer in update.unasked.items():
            # It may need more than the payload: a word on the copy that has the name now.
            if key in self._backlog and key not in self._working and self._plain(key, answer):
                self._hand_over(key, answer, lane)
        for key, answer in update.answers.items():
            # Where a name has several rows, the answer has weighed them all.
            if answer.wanted:
                self._wanted[key], self._keys[answer.wanted.id] = answer.wanted, key
            elif answer.verdict is not Verdict.HELD:
                self._wanted.pop(key, None)
            if key not in self._working:
                self._hand_over(key, answer, lane if key in news else None)

    def _replace(self, update: Update) -> dict[Key, None]:
        news = dict.fromkeys(itertools.chain(self._wanted, update.wanted, self._acks.keys()))
        for inventory in self.inventories.values():
            news.update(dict.fromkeys(inventory.copies))
        self._wanted = update.wanted
        self._keys = {wanted.id: key for key, wanted in self._wanted.items()}
        return news

    def _amend(self, update: Update) -> dict[Key, None]:
        news: dict[Key, None] = {}
        for uid in update.removed:
            if key := self._keys.pop(uid, None):
                news[key] = None
                if key in self._wanted and self._wanted[key].id == uid:
                    del self._wanted[key]
        for key, wanted in update.wanted.items():
            if self._wanted.get(key) != wanted:
                news[key] = None
                self._wanted[key] = wanted
                self._keys[wanted.id] = key
        return news

    def _plain(self, key: Key, answer: Answer) -> bool:
        copy = self.inventories[key[0]].copies.get(key)
        return not self._backlog.first and (
            copy is None or (answer.wanted is not None and copy.origin == answer.wanted.id)
        )

    def _hand_over(self, key: Key, answer: Answer, lane: Lane | None) -> None:
        if (lane := self._backlog.answer(key, answer, lane)) is not None:
            self._queue.add(key, lane)

    def _size(self, key: Key) -> int:
        return self._wanted[key].size if key in self._wanted else 0

    # For the inventories.

    def copy_changed(self, key: Key, gone: bool) -> None:
        if gone and key in self._wanted:
            self._lost.add(key)
        self._review(key, Lane.URGENT)

    def phase_changed(self, inventory: Inventory) -> None:
        trouble = inventory.phase is Phase.FAILED and not inventory.retired
        self._acks.put(
            (inventory.label, "", ""), None, Standing(State.UNKNOWN, inventory.error) if trouble else WELL
        )
        self._acks.nudge()
        self.wake.set()
        if inventory.phase in (Phase.READY, Phase.ABSENT):
            known = (
                key for key in itertools.chain(self._wanted, self._acks.keys()) if key[0] == inventory.label
            )
            self._review_all(dict.fromkeys(itertools.chain(known, inventory.copies)))

    def _review_all(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._timers.forget(key)
            self._review(key, Lane.BULK)

    # For the acknowledgements.

    @property
    def idle(self) -> bool:
        return not self._backlog and not any(
            each.phase is Phase.LISTING for each in self.inventories.values()
        )

    def undone(self, most: int) -> dict[Key, str | None] | None:
        if len(self._backlog) > most:
            return None
        undone = {key: self._id(key) for key in self._backlog.untried()} if self._backlog else {}
        listing = (label for label, each in self.inventories.items() if each.phase is Phase.LISTING)
        return undone | {(label, "", ""): None for label in listing}

    # Judging and acting.

    def _review(self, key: Key, lane: Lane) -> None:
        if key in self._backlog or not key[2]:
            return
        if (found := self._judge(key)) is not None:
            self._timers.forget(key)
            self._lost.discard(key)
            self._acks.put(key, self._id(key), found)
        elif not self._timers.pending(key) and self.inventories[key[0]].phase is Phase.READY:
            self._backlog.ask(key, lane, self.inventories[key[0]].kind.first)

    def _judge(self, key: Key) -> Standing | None:
        inventory, wanted = self.inventories[key[0]], self._wanted.get(key)
        if inventory.phase is Phase.ABSENT and wanted and wanted.tag:
            made = inventory.kind.child or inventory.kind
            return Standing(
                State.FAILED, f"the leaf does not serve {made.name}.{made.group}: install its CRD there"
            )
        if inventory.phase not in (Phase.READY, Phase.ABSENT):
            return None
        copy = inventory.copies.get(key)
        if copy is None:
            self._applier.verified.pop(key, None)
        return standing(inventory.kind, inventory.salted(wanted), copy, self._applier.verified.get(key))

    def _id(self, key: Key) -> str | None:
        if key in self._wanted:
            return self._wanted[key].id
        copy = self.inventories[key[0]].copies.get(key)
        return copy.origin if copy else None

    async def _work(self, key: Key) -> None:
        answer, inventory = self._backlog.answer_for(key), self.inventories[key[0]]
        if answer is None:
            return
        before = inventory.copies.get(key)
        outcome, news = None, False
        if inventory.phase is Phase.READY and self._judge(key) is None:
            contested = self._acks.state(key) == State.CONFLICT and key not in self._lost
            self._working[key] = False
            outcome = await self._applier.act(Job(inventory, key, answer, key in self._lost, contested))
            news = self._working.pop(key)
        lane = self._backlog.remove(key) or Lane.URGENT
        if outcome and outcome.standing is not None and not news:
            self._acks.put(key, self._id(key), outcome.standing)
            if outcome.after:
                self._timers.after(key, outcome.after)
            elif outcome.standing.state in _RETRIED:
                self._timers.retry(key)
            elif inventory.copies.get(key) != before:
                self._review(key, lane)
        else:
            self._lost.discard(key)
            self._review(key, Lane.URGENT if news else lane)
        if not self._backlog:
            self._acks.nudge()
