from tests.chaos.rig import Servers
from tests.chaos.run import run_seed


def test_a_short_chaos_run_finds_nothing(box, tmp_path):
    result = run_seed(Servers(box), 1, 30, patience=120, brief=True, evidence=tmp_path)
    assert result.findings == [], f"logs and the history are in {tmp_path}"
    assert min(result.judged[write] for write in ("created", "updated", "deleted")) > 10
