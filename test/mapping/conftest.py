import shutil
from dataclasses import replace

import pytest

import qsr
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording


@pytest.fixture(scope="session")
def walk():
    return SimulatedRecording(make_home(3, rooms=1))


@pytest.fixture(scope="session")
def frames(walk):
    """The walk's frames, rendered once."""
    return [replace(frame, load=lambda images=frame.load(): images) for frame in walk]  # noqa: B008


@pytest.fixture(scope="session")
def recording(walk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings") / "living-room"
    walk.write(folder)
    return folder


@pytest.fixture(scope="session")
def first_map(frames, tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "living-room"
    with qsr.Mapper(path, frame="world") as mapper:
        for frame in frames:
            mapper.add(frame)
    return path


@pytest.fixture
def mapped(first_map, tmp_path):
    """A copy of the living room's map."""
    return shutil.copytree(first_map, tmp_path / "map")
