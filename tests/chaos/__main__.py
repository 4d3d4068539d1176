"""`make chaos`. Exit status 0 means no finding, or with --break, that the break was caught."""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

from hubsync.sandbox import Sandbox
from tests.chaos.breaks import BREAKS
from tests.chaos.rig import Servers
from tests.chaos.run import Result, run_seed

# One defect tends to show many times.
_MOST_SHOWN = 10


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="the first seed (default 1)")
    parser.add_argument("--seeds", type=int, default=1, help="how many seeds (default 1)")
    parser.add_argument("--faults", type=int, help="faults for each seed (default 60, or 10 with --break)")
    parser.add_argument(
        "--patience", type=float, help="seconds to converge (default 180, or 30 with --break)"
    )
    parser.add_argument(
        "--break", dest="broken", choices=BREAKS, help="break a mechanism, which must be caught"
    )
    parser.add_argument(
        "--evidence", type=Path, default=Path("build/chaos"), help="where failed seeds' logs go"
    )
    options = parser.parse_args()
    if options.faults is None:
        options.faults = 10 if options.broken else 60
    if options.patience is None:
        options.patience = 30 if options.broken else 180
    if min(options.seeds, options.faults, options.patience) <= 0:
        parser.error("--seeds, --faults and --patience must be above 0")
    return options


def _total(counts):
    return sum(count for name, count in counts.items() if not name.startswith("of which"))


def main():
    options, total = _options(), Result()
    broken = BREAKS.get(options.broken)
    with Sandbox() as box:
        servers = Servers(box)
        for seed in range(options.seed, options.seed + options.seeds):
            began = time.monotonic()
            result = run_seed(
                servers,
                seed,
                options.faults,
                patience=options.patience,
                brief=bool(broken),
                broken=broken,
                evidence=None if broken else options.evidence,
            )
            total.add(result)
            print(
                f"seed {seed}: {_total(result.faults)} faults, {_total(result.actions)} actions, "
                f"{len(result.findings)} findings, {time.monotonic() - began:.0f} s",
                *(f"  {rule}: {detail}" for rule, detail in result.findings[:_MOST_SHOWN]),
                sep="\n",
                flush=True,
            )
    rules = Counter(finding.rule for finding in total.findings)
    for title, counts in (
        (f"{_total(total.faults)} faults", total.faults),
        (f"{_total(total.actions)} actions", total.actions),
        ("judged", total.judged),
        (f"{len(total.findings)} findings", rules),
    ):
        print(f"\n{title}", *(f"{count:8}  {name}" for name, count in sorted(counts.items())), sep="\n")
    if broken:
        print(
            f"\nthe broken {options.broken} was {'' if rules[broken.rule] else 'NOT '}caught by {broken.rule}"
        )
        return not rules[broken.rule]
    if rules:
        print(f"\nlogs, histories and dumps are in {options.evidence}")
    return bool(rules)


if __name__ == "__main__":
    sys.exit(int(main()))
