import hashlib
import shutil
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import pytest

import qsr
from qsr.models.runtime import load_network
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording


@cache
def remembering_network(role, name, settings):
    """The real network, loaded once and run once for each input: these tests show it the same room often."""
    one_thread = settings.model_copy(update={"threads": 1})  # The other core is another worker's.
    network, known = load_network(role, name, one_thread), {}

    def run(*arrays):
        key = tuple((array.shape, hashlib.sha256(array.tobytes()).digest()) for array in arrays)
        if key not in known:
            known[key] = network(*arrays)
        return [output.copy() for output in known[key]]

    return run


@contextmanager
def remembering():
    with pytest.MonkeyPatch.context() as patch:
        for user in ("detector", "embedder"):
            patch.setattr(f"qsr.models.{user}.load_network", remembering_network)
        yield


@pytest.fixture(scope="module", autouse=True)
def _networks_remember():
    with remembering():
        yield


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
    with remembering(), qsr.Mapper(path, frame="world") as mapper:
        for frame in frames:
            mapper.add(frame)
    return path


@pytest.fixture
def mapped(first_map, tmp_path):
    """A copy of the living room's map."""
    return shutil.copytree(first_map, tmp_path / "map")
