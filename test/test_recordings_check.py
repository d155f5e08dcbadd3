"""Finding up, and refusing depth and poses that cannot be right."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from qsr.errors import RecordingError
from qsr.frames.check import check_recording
from qsr.frames.frame import Frame, Rgbd
from qsr.frames.recording import Recording, open_recording
from recording_writers import CAMERA, MOUNT, OPTICAL_TO_BODY, POSES, pose, render

OPENGL = np.diag([1.0, -1, -1, 1])
MISTAKES = {
    "inverted": np.linalg.inv,
    "OpenGL axes": lambda at: at @ OPENGL,
    "body axes": lambda at: at @ OPTICAL_TO_BODY.T,
    "millimetres": lambda at: np.column_stack([at[:, :3], at[:, 3] * (1000, 1000, 1000, 1)]),
    "inverted .* and have OpenGL": lambda at: np.linalg.inv(at @ OPENGL),
    "only .* line up": lambda at: np.eye(4),
}


def checked(poses=POSES, reported=lambda at: at, depth_factor=1.0):
    frames = []
    for index, at in enumerate(poses):
        color, depth = render(at)
        rgbd = Rgbd(color, depth * depth_factor, CAMERA)
        frames.append(Frame(index * 0.2, reported(at), lambda rgbd=rgbd: rgbd))
    return check_recording(Recording(Path("room"), "test", frames))


def degrees(a, b):
    return np.degrees(np.arccos(min(1, np.dot(a, b) / np.linalg.norm(b))))


@pytest.mark.parametrize("mistake", MISTAKES)
def test_wrong_poses_are_refused_with_their_correction(mistake):
    with pytest.raises(RecordingError, match=f"views disagree.*{mistake}"):
        checked(reported=MISTAKES[mistake]).require_ok()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"depth_factor": 1000}, "implausible"),
        ({"depth_factor": 0.001}, "implausible"),
        ({"depth_factor": 5}, "5 times too long"),
        ({"depth_factor": 0.2}, "5 times too short"),
        ({"depth_factor": 0}, "no readings"),
        ({"reported": lambda at: None}, "has a pose"),
        ({"reported": np.transpose}, "transposed"),
        ({"reported": lambda at: at @ np.diag([1, -1, 1, 1])}, "mirrors"),
    ],
)
def test_other_problems(options, cause):
    with pytest.raises(RecordingError, match=cause):
        checked(**options).require_ok()


@pytest.mark.parametrize(
    "poses",
    [POSES[:1], POSES[:1] * 8, *([pose(yaw=step * n) @ MOUNT for n in range(8)] for step in (10, 45, 90))],
    ids=["one frame", "still", "turning", "turning fast", "no overlap"],
)
def test_a_camera_that_goes_nowhere_is_accepted(poses):
    report = checked(poses)
    assert (report.problems, report.up) == ([], (0, 0, 1))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("poses", [POSES, POSES[:1] * 12], ids=["driving", "still"])
def test_drifting_odometry_is_accepted(poses, seed):
    random, drift = np.random.default_rng(seed), [np.eye(4)]

    def reported(at):
        drift.append(drift[-1] @ pose((*random.normal(0.005, 0.01, 2), 0), yaw=random.normal(0.2, 0.3)))
        return drift[-1] @ at

    assert checked(poses, reported).problems == []


@pytest.mark.parametrize("seed", range(8))
def test_up_is_found_in_any_world_however_the_camera_is_rolled(seed):
    world = pose((3, -2, 1))
    world[:3, :3] = Rotation.from_quat(np.random.default_rng(seed).normal(size=4)).as_matrix()
    report = checked([at @ pose(yaw=90 * seed) for at in POSES], lambda at: world @ at)
    assert report.problems == []
    assert degrees(report.up, world[:3, 2]) < 1


def test_a_y_up_world_gives_exactly_y():
    assert checked(reported=lambda at: pose(roll=-90) @ at).up == (0, 1, 0)


@pytest.mark.parametrize(
    "name", ["kitchen", "apartment", "hololens", "tum_rpy", "changes/first", "changes/second"]
)
def test_real_recordings(shared_data, name):
    recording = open_recording(shared_data / "recordings" / name)
    report = check_recording(recording)
    assert (report.problems, report.warnings) == ([], [])
    assert degrees(report.up, (0.01, -0.90, -0.43)) < 2 if name == "kitchen" else report.up == (0, 0, 1)
    for mistake in list(MISTAKES)[:4]:
        frames = [
            replace(frame, camera_to_world=MISTAKES[mistake](frame.camera_to_world)) for frame in recording
        ]
        assert mistake in check_recording(replace(recording, frames=frames)).problems[0]
