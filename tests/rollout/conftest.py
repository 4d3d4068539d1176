import pytest
import yaml

from hubsync.model.crds import crds
from tests.rollout.bench import Bench


@pytest.fixture
def bench(migrated_url):
    """Leaves c1 and c2 (ring=canary), p1 and p2 (ring=prod) and r1, played in SQL."""
    with Bench(migrated_url) as made:
        for name, ring in {"c1": "canary", "c2": "canary", "p1": "prod", "p2": "prod", "r1": "other"}.items():
            made.add_leaf(name, ring=ring)
        yield made


@pytest.fixture
def staged(fleet):
    """A fleet whose hub has our CRDs."""
    fleet.hub.install_crds(yaml.safe_load_all(crds()))
    return fleet
