import json
from datetime import UTC, datetime

import pytest
import yaml

from hubsync.cli.output import Format, print_rows

TEXT = "[red]a\x1b[2J\nb\u202e\x9bé"
ROWS = [{"name": TEXT, "last_seen": datetime(2030, 1, 2, tzinfo=UTC), "labels": {"b": "2", "a": "1"}}]


def test_a_table_is_aligned_and_keeps_users_text_from_steering_the_terminal(capsys):
    print_rows([*ROWS, {"name": "x", "last_seen": None, "labels": {}}], Format.TABLE)
    assert capsys.readouterr().out.splitlines() == [
        r"NAME                          LAST-SEEN              LABELS",
        r"[red]a\x1b[2J\nb\u202e\x9bé   2030-01-02T00:00:00Z   a=1,b=2",
        r"x                             <none>                 <none>",
    ]


@pytest.mark.parametrize(("output", "load"), [(Format.JSON, json.loads), (Format.YAML, yaml.safe_load)])
def test_json_and_yaml_give_the_text_back_exactly(capsys, output, load):
    print_rows(ROWS, output)
    printed = capsys.readouterr().out
    assert load(printed) == [ROWS[0] | {"last_seen": "2030-01-02T00:00:00Z"}]
    assert printed.isascii() and "\x1b" not in printed


def test_an_empty_table_leaves_stdout_empty(capsys):
    print_rows([], Format.TABLE, empty="No leaves.")
    assert capsys.readouterr() == ("", "No leaves.\n")
