import threading

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from qsr.errors import InputError
from qsr.frames.frame import Frame
from qsr.geometry.poses import make_pose
from qsr.mapping.backlog import Backlog


def never_decoded():
    raise AssertionError("the backlog must choose by pose alone")


def frame_at(stamp, x=0.0, yaw=0.0, source="camera"):
    pose = make_pose((x, 0, 0), Rotation.from_euler("z", yaw).as_quat())
    return Frame(stamp, pose, never_decoded, source)


def survivors(frames, capacity):
    backlog = Backlog(capacity)
    for frame in frames:
        backlog.put(frame)
    kept = list(iter(backlog.take, None))
    assert len(kept) == min(capacity, len(frames))
    assert backlog.dropped == len(frames) - len(kept)
    return kept


@pytest.mark.parametrize("axis", ["x", "yaw"])
def test_a_steady_camera_is_thinned_evenly_and_in_order(axis):
    kept = survivors([frame_at(i, **{axis: i / 200}) for i in range(501)], capacity=11)
    stamps = [frame.stamp for frame in kept]
    assert (stamps[0], stamps[-1]) == (0, 500)
    assert 0 < np.diff(stamps).min() <= np.diff(stamps).max() <= 100


def test_a_glance_survives_a_long_standstill():
    frames = [frame_at(i, yaw=1.0 if i == 40 else 0.0) for i in range(200)]
    assert 40 in [frame.stamp for frame in survivors(frames, capacity=6)]


def test_a_frame_is_compared_with_those_of_its_own_camera():
    frames = []
    for i in range(50):
        frames += [frame_at(i, x=i / 50, source="hand"), frame_at(i, yaw=3.0, source="body")]
    assert [frame.source for frame in survivors(frames, capacity=10)].count("body") == 2


def test_frames_without_a_pose_go_first():
    frames = [frame_at(0), frame_at(1), Frame(2, None, never_decoded), frame_at(3)]
    assert [frame.stamp for frame in survivors(frames, capacity=3)] == [0, 1, 3]


def test_take_waits_for_another_thread():
    backlog = Backlog(2)
    assert backlog.take(timeout=0.01) is None
    threading.Timer(0.05, backlog.put, [frame_at(7)]).start()
    assert backlog.take(timeout=30).stamp == 7


def test_a_useless_capacity_is_refused():
    with pytest.raises(InputError, match="at least 2"):
        Backlog(0)
