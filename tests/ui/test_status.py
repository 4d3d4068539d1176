"""`hubsync status` tells of rollouts what the page does."""

from tests.cli.conftest import hubsync as hubsync


def test_status_shows_a_rollout_by_stage_and_as_a_problem(hubsync, troubled):
    lines = [
        " ".join(line.split()) for line in hubsync("status", "--database-url", troubled).out.splitlines()
    ]
    assert "Rollouts: 1 awaiting approval" in lines
    assert any(line.startswith("team awaiting_approval") and "canary 1/1, main" in line for line in lines)
    assert any('waits for "hubsync rollout approve team"' in line for line in lines)
