import pytest

from qsr.scene.store import MapStore
from scene.map_helpers import kitchen


@pytest.fixture
def path(tmp_path):
    return kitchen(tmp_path / "kitchen")


@pytest.fixture
def store(path):
    with MapStore.open(path) as opened:
        yield opened
