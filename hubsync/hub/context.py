"""What the mirrors of all kinds share during one term."""

from collections.abc import Iterable

from hubsync.hub.commit import Committer
from hubsync.hub.directives import Directives
from hubsync.hub.finalizers import Finalizers
from hubsync.hub.problems import Problems
from hubsync.hub.tally import Tally
from hubsync.kube.identity import Guard
from hubsync.model.kinds import Kind
from hubsync.store.mirror import Term


class Context:
    def __init__(self, guard: Guard, term: Term, kinds: Iterable[Kind]) -> None:
        self.guard = guard
        self.kube = guard.kube
        self.term = term
        self.tally = Tally(map(str, kinds))
        self.problems = Problems(self.kube, term)
        self.directives = Directives(self.kube, term, self.problems, guard)
        self.committer = Committer(term, self.directives, self.problems)
        self.finalizers = Finalizers(self.kube, self.problems, self.committer.busy, self.tally.quiet)
        self.committer.on_committed = self.finalizers.resume
