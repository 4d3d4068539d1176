import io
import os
import sys
from types import SimpleNamespace

import pytest

from hubsync.__main__ import main


class Terminal(io.StringIO):
    """Answers a prompt with what `typed` returns, which is called only when the prompt is up."""

    def __init__(self, typed):
        super().__init__()
        self.typed = typed

    def isatty(self):
        return True

    def readline(self, *_):
        return self.typed() + "\n"


@pytest.fixture
def hubsync(monkeypatch, capsys):
    """Runs a command in this process, which is much quicker than starting one, and checks its status."""
    for name in [name for name in os.environ if name.startswith(("PG", "HUBSYNC_", "DATABASE_URL"))]:
        monkeypatch.delenv(name)

    def run(*arguments, status=0, typed=None):
        monkeypatch.setattr(sys, "argv", ["hubsync", *arguments])
        monkeypatch.setattr(sys, "stdin", Terminal(typed) if typed else io.StringIO())
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def url(hubsync, migrated_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", migrated_url)
    return migrated_url
