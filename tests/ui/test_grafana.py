"""The dashboard's queries, as hubsync_viewer."""

import json
import re
from pathlib import Path

from tests.support.fleet import sql

DASHBOARD = json.loads((Path(__file__).parents[2] / "deploy/grafana/fleet.json").read_bytes())


def expanded(query, leaf):
    """As Grafana's Postgres data source expands it. Any other macro is left for Postgres to refuse."""
    query = re.sub(r"\$__timeFilter\((\w+)\)", r"\1 BETWEEN now() - interval '1 day' AND now()", query)
    query = re.sub(
        r"\$__timeGroupAlias\((\w+), \$__interval\)",
        r'floor(extract(epoch from \1) / 60) * 60 AS "time"',
        query,
    )
    return query.replace("${leaf:sqlstring}", f"'{leaf}'")


def answers(url, leaf):
    return {
        panel["title"]: [
            row for target in panel["targets"] for row in sql(url, expanded(target["rawSql"], leaf))
        ]
        for panel in DASHBOARD["panels"]
    }


def test_every_panel_answers_for_the_fleet_and_for_one_leaf(viewer_url):
    [variable] = [each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
    choices = [name for (name,) in sql(viewer_url, variable["query"])]
    assert choices == [variable["current"]["value"], "east", "new", "north", "south", "west"]

    fleet, west = answers(viewer_url, choices[0]), answers(viewer_url, "west")

    assert len(fleet) == len(DASHBOARD["panels"])
    assert [title for title, rows in fleet.items() if not rows] == []
    assert (fleet["Leaves connected"], west["Leaves connected"]) == ([("3 of 5",)], [("1 of 1",)])
    assert (fleet["Problems and holds"], west["Problems and holds"]) == ([(4,)], [(1,)])
    assert [float(each["Compliant"][0][0]) for each in (fleet, west)] == [0.656, 0.625]
    assert fleet["Policies, worst first"][0] == ("base/limits", 3, 0, 4, 9)
    assert {row[0] for row in fleet["Clusters that are not available"]} == {"south"}
