"""Saved results as Markdown and a plot. A missed target, a failed group and a reduced scale all show."""

import platform
import re
from collections import defaultdict
from pathlib import Path
from statistics import median

import psutil

from benchmarks.results import Results, Row
from hubsync import __version__
from hubsync.sandbox import Sandbox, program

BEGIN, END = "<!-- results -->", "<!-- /results -->"


def machine(box: Sandbox) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = [
        name + " " + re.search(r"\d+\.\d+(\.\d+)?", box.run([program(name), "--version"]).stdout)[0]
        for name in ("postgres", "etcd", "kube-apiserver")
    ]
    return (
        f"{psutil.cpu_count()} cores ({model[1] if model else platform.machine()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux; hubsync {__version__}, "
        f"Python {platform.python_version()}, {', '.join(versions)}"
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cells(row: Row) -> list[str]:
    ours = f"{_number(median(row.ours))} {row.unit}"
    if min(row.ours) != max(row.ours):
        ours += f" ({_number(min(row.ours))} to {_number(max(row.ours))})"
    theirs = ratio = ""
    if row.ratio is not None:
        theirs = f"{row.against}: {_number(median(row.theirs))} {row.unit}"
        ratio = f"{_number(1 / row.ratio)}x better" if row.rule == "faster" else f"{_number(row.ratio)}x"
    target = {
        "within": f"within {row.bound:g}x",
        "faster": f"{row.bound:g}x better",
        "most": f"at most {row.bound:g} {row.unit}",
        None: "",
    }[row.rule]
    return [row.title, ours, theirs, ratio, target, {True: "met", False: "**missed**", None: ""}[row.met]]


def table(groups: list[Results]) -> str:
    lines = ["| Path | hubsync (range) | Beside | Ratio | Target | Result |", "|---|---|---|---|---|---|"]
    remarks = []
    for results in groups:
        if results.rows:
            runs = min(len(row.ours) for row in results.rows)
            scale = "" if results.scale == 1 else f", at scale {results.scale:g}"
            lines.append(f"| **`{results.group}`**, median of {runs}{scale} | | | | | |")
        lines += [f"| {' | '.join(_cells(row))} |" for row in results.rows]
        remarks += [f"- `{results.group}`: {note}" for note in results.notes]
        if results.error:
            remarks.append(f"- `{results.group}` **failed**: {results.error}")
    remarks += [f"- Measured on {each}." for each in dict.fromkeys(results.machine for results in groups)]
    return "\n".join([*lines, "", *remarks, *_profiles(groups)])


def _profiles(groups: list[Results]) -> list[str]:
    runs = defaultdict(list)
    for path, who, spent in (profile for results in groups for profile in results.profiles):
        runs[path, who].append(spent)
    if not runs:
        return []
    paths = list(dict.fromkeys(path for path, _ in runs))
    parts = list(dict.fromkeys(part for samples in runs.values() for part in samples[0]))
    lines = [
        "",
        f"| CPU seconds, medians | Contender | {' | '.join(parts)} |",
        "|---" * (2 + len(parts)) + "|",
    ]
    for path, who in sorted(runs, key=lambda pair: paths.index(pair[0])):
        samples = runs[path, who]
        cells = (
            f"{median(each[part] for each in samples):.1f}" if part in samples[0] else "" for part in parts
        )
        lines.append(f"| {path} | {who} | {' | '.join(cells)} |")
    return lines


def publish(groups: list[Results], page: Path) -> None:
    before, begin, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise SystemExit(f"{page} needs the lines {BEGIN} and {END}")
    picture = page.with_suffix(".svg")
    _plot([row for results in groups for row in results.rows if row.allowed], picture)
    body = f"![Each figure as a multiple of what its target allows]({picture.name})\n\n{table(groups)}"
    page.write_text(f"{before}{begin}\n{body}\n{end}{after}", encoding="utf-8")


def _plot(rows: list[Row], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # Text stays text, and ids are fixed, so that the file is small and the same results give the same bytes.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "hubsync", "font.size": 9}):
        figure = Figure(figsize=(7, 0.8 + 0.25 * len(rows)))
        axes = figure.subplots()
        shares = [median(row.ours) / row.allowed for row in rows]
        colours = ["#2b7bba" if row.met else "#d9541e" for row in rows]
        bars = axes.barh([row.title for row in rows], shares, color=colours)
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.axvline(1, color="black", linewidth=1)
        axes.invert_yaxis()
        axes.margins(x=0.1, y=0.01)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlabel("hubsync's figure over what the target allows: up to 1 is met")
        figure.savefig(path, bbox_inches="tight", metadata={"Date": None})
