"""The benchmarks run, and judge rightly. No speed is asserted."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import report
from benchmarks.results import Results, Row


def bench(*args, **env):
    command = [sys.executable, "-m", "benchmarks", *map(str, args)]
    root = Path(__file__).parent.parent
    return subprocess.run(
        command, cwd=root, env=os.environ | env, capture_output=True, text=True, timeout=200
    )


def test_a_group_runs_and_is_saved_though_the_one_before_it_failed(tmp_path):
    missing = str(tmp_path / "no-corpus")
    done = bench("wide", "fanout", "--scale=0.003", "--runs=1", "--results", tmp_path, HUBSYNC_CORPUS=missing)

    assert done.returncode == 1, done.stderr
    assert "HUBSYNC_CORPUS has no" in Results.load(tmp_path / "wide.json").error
    fanout = Results.load(tmp_path / "fanout.json")
    assert not fanout.error, done.stderr
    assert fanout.rows[0].ratio > 0
    assert "| One edit pulled and acknowledged by 3 leaves |" in done.stdout
    assert "| Fan-out: 5 edits | floor |" in done.stdout
    assert "`wide` **failed**" in done.stdout
    assert "at scale 0.003" in done.stdout


@pytest.mark.parametrize(
    ("rule", "bound", "cells"),
    [
        ("within", 0.5, "0.5x | within 0.5x | met"),
        ("within", 0.4, "0.5x | within 0.4x | **missed**"),
        ("faster", 2, "2x better | 2x better | met"),
        ("faster", 3, "2x better | 3x better | **missed**"),
        ("most", 2, "0.5x | at most 2 s | met"),
        ("most", 1, "0.5x | at most 1 s | **missed**"),
    ],
)
def test_a_target_is_judged_by_the_medians(rule, bound, cells):
    row = Row("Path", "s", "floor", rule, bound, ours=[1, 2, 90], theirs=[4, 3, 5])

    table = report.table([Results("group", 1, "a machine", [row])])

    assert f"| Path | 2 s (1 to 90) | floor: 4 s | {cells} |" in table


def test_the_report_replaces_only_what_is_between_its_markers(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"before\n{report.BEGIN}\nstale\n{report.END}\nafter\n")
    Results("sync", 1, "a machine", [Row("A path", "s", "floor", "within", 2, [3], [1])]).save(tmp_path)

    done = bench("--report", "--results", tmp_path, "--page", page)

    assert done.returncode == 0, done.stderr
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("\nafter\n")
    assert "**missed**" in text and "stale" not in text
    assert "A path" in (tmp_path / "page.svg").read_text()
