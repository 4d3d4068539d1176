"""The page of guarantees cites tests, which get renamed."""

import re
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_every_promise_and_failure_case_names_tests_that_exist():
    page = (TESTS.parent / "docs" / "guarantees.md").read_text(encoding="utf-8")
    cited = re.findall(r"`([\w/]+\.py)::(\w+)`", page)
    assert [name for file, name in cited if f"def {name}(" not in (TESTS / file).read_text("utf-8")] == []
    promises = re.findall(r"^## (\d)\. [^#]*::test_", page, re.MULTILINE)
    cases = re.findall(r"^\| (\d+) \|.*::test_", page, re.MULTILINE)
    assert list(map(int, promises + cases)) == [*range(1, 9), *range(1, 21)]
