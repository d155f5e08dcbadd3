import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from qsr.geometry.cells import BoxIndex, cell_keys
from qsr.geometry.fitting import UprightBox
from qsr.geometry.poses import levelling, make_pose, motion


@pytest.mark.parametrize("seed", range(20))
def test_a_box_is_recovered_from_two_of_its_faces(seed):
    random = np.random.default_rng(seed)
    size, center, yaw = (
        random.uniform([1, 0.3, 0.3], [2, 0.9, 2]),
        random.normal(0, 50, 3),
        random.uniform(-1.5, 1.5),
    )
    faces = random.uniform(-0.5, 0.5, (2000, 3))
    faces[np.arange(2000), random.integers(0, 2, 2000)] = 0.5
    box = UprightBox.around(Rotation.from_euler("z", yaw).apply(faces * size) + center)
    assert box.center == pytest.approx(center, abs=0.05)
    assert box.size == pytest.approx(size, abs=0.08)
    assert np.sin(box.yaw - yaw) == pytest.approx(0, abs=0.05)


def test_keys_are_equal_exactly_within_a_cell():
    points = np.random.default_rng(0).uniform(-0.3, 0.3, (300, 3))
    keys, cells = cell_keys(points, 0.1), np.floor(points / 0.1)
    assert np.array_equal(keys[:, None] == keys, (cells[:, None] == cells).all(axis=2))


def test_the_index_misses_no_box_and_forgets_discarded_ones():
    random, index = np.random.default_rng(0), BoxIndex()
    lows = random.uniform(-10, 10, (300, 3))
    highs = lows + random.uniform(0, 4, (300, 3))
    for member in range(300):
        index.put(member, lows[member], highs[member])
    index.discard(0)
    for low, high in zip(lows, highs, strict=True):
        meeting = set(np.flatnonzero(((lows <= high) & (highs >= low)).all(axis=1)).tolist())
        assert meeting - {0} <= index.near(low, high) <= set(range(1, 300))


@pytest.mark.parametrize("up", [(0, 0, 1), (0, 0, -1), (0, -1, 0), (0.3, 2, -1)])
def test_levelling_turns_up_onto_z(up):
    assert levelling(up)[:3, :3] @ up == pytest.approx([0, 0, np.linalg.norm(up)])


def test_motion_is_the_distance_and_the_angle():
    start = Rotation.from_euler("xyz", [0.3, -1, 2])
    end = start * Rotation.from_rotvec([0, 0.3, 0.4])
    assert motion(
        make_pose((1, 1, 0), start.as_quat()), make_pose((4, 5, 0), end.as_quat())
    ) == pytest.approx((5, 0.5))
