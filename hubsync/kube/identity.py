"""One address can come to mean another cluster, as after a rebuild. Nothing read from it may count then."""

from dataclasses import dataclass

from hubsync.kube.client import Kube
from hubsync.model.errors import HubsyncError


class ClusterChanged(HubsyncError):
    """The service must start over, so that the database can judge the new cluster."""


@dataclass(frozen=True)
class Guard:
    kube: Kube
    cluster_id: str

    async def __call__(self) -> None:
        """Call it after a read and before acting on it."""
        if (found := await self.kube.cluster_id()) != self.cluster_id:
            raise ClusterChanged(f"the API server now serves the cluster {found}, not {self.cluster_id}")
