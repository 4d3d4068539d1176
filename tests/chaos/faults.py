"""Faults begin on the caller's thread and end on their own, so they overlap. A target has one at a time."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.chaos.history import LEAVES

# By weight. Restarts are rare because they cost seconds of a core, API servers' most of all.
_MIX = {
    ("service", "kill"): 10,
    ("service", "freeze"): 14,
    ("postgres", "kill"): 3,
    ("postgres", "freeze"): 3,
    ("api", "kill"): 2,
    ("api", "freeze"): 6,
    ("link", "cut"): 14,
    ("link", "drop"): 12,
    ("link", "stall"): 12,
    ("link", "half-open"): 12,
    ("link", "truncate"): 12,
}
# One in so many lasts past the hub's 15 s lease.
_LONG_ODDS, _LONG_SECONDS = 60, 17.0
# How long after a stall or freeze a request that it held back may still land.
_LANDING_SECONDS = 2.0


class Faults:
    def __init__(self, rig, history, random, brief):
        self.counts = Counter()
        self.log = []
        self._rig, self._history, self._random, self._brief = rig, history, random, brief
        self._targets = {
            "service": rig.services,
            "postgres": {"postgres": rig.servers.postgres},
            "api": rig.servers.clusters,
            "link": rig.links,
        }
        self._active = {}
        self._pool = rig.enter_context(ThreadPoolExecutor(32))

    def is_up(self, name):
        if name in self._active and self._active[name].done():
            self._active.pop(name).result()
        return name not in self._active

    def strike(self):
        """Begin a random fault, unless its target has one."""
        ((group, how),) = self._random.choices(list(_MIX), list(_MIX.values()))
        name = self._random.choice(list(self._targets[group]))
        seconds = min(self._random.expovariate(1 / 0.7), 4.0)
        if self._random.randrange(_LONG_ODDS) == 0 and group in ("service", "link") and not self._brief:
            seconds = _LONG_SECONDS
        if self.is_up(name) and not (self._brief and (group, how) == ("api", "kill")):
            self.begin(group, name, how, seconds)

    def begin(self, group, name, how, seconds):
        end = self.hold(group, name, how)
        if seconds >= _LONG_SECONDS and how != "cut":
            self.counts["of which long"] += 1

        def finish():
            time.sleep(0 if how == "cut" else seconds)
            end()

        self._active[name] = self._pool.submit(finish)

    def hold(self, group, name, how):
        """Begin a fault, and return what ends it."""
        target, since = self._targets[group][name], self._rig.now()
        match how:
            case "kill" | "freeze" | "cut" | "drop" | "stall":
                getattr(target, how)()
            case "half-open":
                target.stall(new=False)
            case "truncate":
                target.cut_after(
                    self._random.randrange(2000), sent_by=self._random.choice(["server", "client"])
                )
        self.counts[f"{group} {how}"] += 1
        leaf = name.removeprefix("leaf-").removesuffix(">api")
        delaying = leaf in LEAVES and group != "service" and how in ("freeze", "stall", "half-open")

        def end():
            getattr(target, {"kill": "start", "freeze": "thaw"}.get(how, "heal"))()
            self.log.append((since, self._rig.now(), name, how))
            if delaying:
                time.sleep(_LANDING_SECONDS)
                self._history.delays[leaf].append((since, self._rig.now()))

        return end

    def wait(self):
        """Until every fault has ended."""
        while self._active:
            self._active.popitem()[1].result()

    @property
    def total(self):
        return sum(count for name, count in self.counts.items() if not name.startswith("of which"))
