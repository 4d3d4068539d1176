"""What a check concludes. Whatever is not well comes with its fix."""

from enum import StrEnum
from typing import NamedTuple


class Result(StrEnum):
    OK = "ok"
    # The service runs all the same.
    WARN = "warn"
    FAIL = "FAIL"
    SKIP = "skip"


class Finding(NamedTuple):
    check: str
    result: Result
    message: str
    fix: str = ""


class Findings(list[Finding]):
    def ok(self, check: str, message: str) -> None:
        self.append(Finding(check, Result.OK, message))

    def skip(self, check: str, message: str) -> None:
        self.append(Finding(check, Result.SKIP, message))

    def warn(self, check: str, message: str, fix: str) -> None:
        self.append(Finding(check, Result.WARN, message, fix))

    def fail(self, check: str, message: str, fix: str) -> None:
        self.append(Finding(check, Result.FAIL, message, fix))
