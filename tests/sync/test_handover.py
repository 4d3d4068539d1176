"""A leader that can reach Postgres but not the top hub."""

from tests.support import eventually, rule
from tests.support.states import live, settled


def test_a_leader_that_loses_the_api_server_makes_way_for_the_standby(fleet, proxy):
    link = proxy(fleet.hub.port)
    fleet.start_hub(env={"KUBECONFIG": str(fleet.hub.kubeconfig_for(port=link.port))})
    settled(fleet)
    standby = fleet.start_hub()
    eventually(lambda: "standing by" in standby.log)
    link.drop()
    link.cut()
    fleet.hub.apply(rule("r", fleet.namespace))
    eventually(lambda: live(fleet), ["r"])
