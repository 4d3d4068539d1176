import pytest

from tests.faults.scene import Scene


@pytest.fixture
def scene(fleet):
    return Scene(fleet)
