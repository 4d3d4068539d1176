"""Runs groups one by one, each on its own servers. A group that fails keeps its rows, and stops no other."""

import argparse
import resource
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

import uvloop

from benchmarks import report
from benchmarks.groups import GROUPS
from benchmarks.results import Bench, Results
from hubsync.runtime.supervise import calm_collector
from hubsync.sandbox import Sandbox

HERE = Path(__file__).parent
# 1,000 leaves' connections, with room to spare.
OPEN_FILES = 4096


def parse() -> argparse.Namespace:
    summaries = (f"  {name:10} {_module(name).__doc__.splitlines()[0]}" for name in GROUPS)
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        epilog="groups:\n" + "\n".join(summaries),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help="by default, all")
    add("--runs", type=int, default=3, metavar="N", help="samples behind each median (3)")
    add("--scale", type=float, default=1.0, metavar="X", help="multiplies every size (1)")
    add("--no-kopf", action="store_true", help="leave out the peer, which takes a minute in each run")
    add("--results", type=Path, default=HERE / "results", metavar="DIR", help="where results are saved")
    add("--report", action="store_true", help="run nothing, and put the saved results in the page")
    add("--page", type=Path, default=HERE.parent / "docs/performance.md", metavar="FILE", help="that page")
    options = parser.parse_args()
    if unknown := sorted(set(options.groups) - set(GROUPS)):
        parser.error(f"no group is named {unknown[0]}: choose from {', '.join(GROUPS)}")
    if options.runs < 1 or not 0 < options.scale <= 10:
        parser.error("--runs is at least 1, and --scale is above 0 and at most 10")
    return options


def _module(group: str):
    return import_module(f"benchmarks.groups.{group}")


def run_group(group: str, options: argparse.Namespace) -> Results:
    print(f"{group}:", file=sys.stderr)
    started = time.monotonic()
    with Sandbox() as box:
        results = Results(group, options.scale, report.machine(box))
        try:
            uvloop.run(_module(group).run(Bench(box, results, options.runs, not options.no_kopf)))
        except Exception as error:
            traceback.print_exc()
            results.error = f"{type(error).__name__}: {error}".splitlines()[0]
        except KeyboardInterrupt:
            results.error = "it was interrupted"
            raise
        finally:
            results.save(options.results)
    print(f"{group} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return results


def main() -> int:
    options = parse()
    groups = options.groups or GROUPS
    if options.report:
        paths = (options.results / f"{group}.json" for group in groups)
        saved = [Results.load(path) for path in paths if path.exists()]
        if not saved:
            sys.exit(f"{options.results} has no results: run the benchmarks first")
        report.publish(saved, options.page)
        return 0
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    calm_collector()  # As in a service: this process runs the code of 1,000 leaves, and their floor.
    finished = [run_group(group, options) for group in groups]
    print(report.table(finished))
    return int(any(results.error for results in finished))


sys.exit(main())
