import pytest
import yaml

from hubsync.model.crds import crds


@pytest.fixture
def placed(fleet):
    """A fleet whose hub has our CRDs."""
    fleet.hub.install_crds(yaml.safe_load_all(crds()))
    return fleet
