"""Bags with several cameras, named as Spot's are."""

import json
from collections import Counter

import numpy as np
import pytest

from qsr.frames.check import check_recording
from qsr.frames.recording import RecordingSettings, open_recording
from recording_writers import MOUNT, TIMES, Messages, base_pose, pose, render

ROS = Messages()
YAWS = {"frontleft": 25, "frontright": -25, "left": 90, "right": -90, "back": 180}
MOUNTS = {name: pose(yaw=yaw) @ MOUNT for name, yaw in YAWS.items()}


def camera(name, mount=None, depth_factor=1):
    color, depth = f"/spot/camera/{name}", f"/spot/depth_registered/{name}"
    stream = [(0, f"{color}/camera_info", ROS.info()), (0, f"{depth}/camera_info", ROS.info())]
    stream.append((-1, "/tf_static", ROS.tf("base_link", name, MOUNTS[name] if mount is None else mount)))
    for seconds in TIMES + 0.01 * list(YAWS).index(name):
        rgb, metres = render(base_pose(seconds) @ MOUNTS[name])
        stream += [
            (seconds, f"{color}/image", ROS.image(rgb[..., 1], "mono8", seconds, name)),
            (seconds, f"{color}/compressed", ROS.compressed(rgb[..., 1], "jpeg", seconds, name)),
            (seconds, f"{depth}/image", ROS.depth(metres * depth_factor, "16UC1", seconds, name)),
        ]
    return stream


def opened(tmp_path, stream, poses=None, **settings):
    path = ROS.write(tmp_path / "run", stream + (poses or ROS.tf_stream()))
    return open_recording(path, RecordingSettings(**settings))


def sources(recording):
    for frame in recording:
        expected = base_pose(frame.stamp % 1000) @ MOUNTS[frame.source]
        np.testing.assert_allclose(frame.camera_to_world, expected, atol=1e-3)
    return Counter(frame.source for frame in recording)


def test_five_grey_cameras_are_interleaved_and_checked_each_against_itself(tmp_path, qsr_main):
    recording = opened(tmp_path, [entry for name in YAWS for entry in camera(name)])
    assert sources(recording) == dict.fromkeys(YAWS, len(TIMES))
    assert [frame.source for frame in recording] == list(YAWS) * len(TIMES)
    report = json.loads(qsr_main("check", recording.path, "--json").stdout)
    assert (report["ok"], report["warnings"], report["up"]) == (True, [], [0, 0, 1])
    assert all(report["cameras"][name]["view_agreement"] > 0.9 for name in YAWS)


@pytest.mark.parametrize(
    "settings",
    [
        {"color_topic": "spot/camera/back/image"},
        {"depth_topic": "/spot/depth_registered/back/image"},
        {"camera_info_topic": "/spot/camera/back/camera_info"},
    ],
)
def test_a_named_topic_means_that_camera(tmp_path, settings):
    assert list(sources(opened(tmp_path, camera("frontleft") + camera("back"), **settings))) == ["back"]


def test_intrinsics_are_not_applied_to_every_camera(tmp_path):
    recording = opened(tmp_path, camera("frontleft") + camera("back"), intrinsics="130 130 79.5 59.5")
    assert list(sources(recording)) == ["frontleft"]
    assert "--color-topic /spot/camera/back/image" in recording.warnings[0]


@pytest.mark.parametrize(("lost", "cause"), [("/tf_static", "no TF path"), ("camera_info", "no CameraInfo")])
def test_an_unusable_camera_is_left_out_with_its_cause(tmp_path, lost, cause):
    broken = [entry for entry in camera("frontleft") if lost not in entry[1]]
    recording = opened(tmp_path, broken + camera("back"))
    [warning] = recording.warnings
    assert list(sources(recording)) == ["back"]
    assert "/spot/camera/frontleft/image" in warning
    assert cause in warning


def test_a_camera_pose_topic_is_the_pose_of_one_camera_only(tmp_path):
    times = np.arange(-0.1, 2.5, 0.02)
    poses = [(t, "/camera_pose", ROS.pose("map", base_pose(t) @ MOUNTS["frontleft"], t)) for t in times]
    assert len(sources(opened(tmp_path, camera("frontleft") + camera("back"), poses))) == 2


def test_the_check_names_the_camera_at_fault(tmp_path):
    opengl = MOUNTS["back"] @ np.diag([1, -1, -1, 1])
    [problem] = check_recording(opened(tmp_path, camera("frontleft") + camera("back", opengl))).problems
    assert problem.startswith("camera 'back': views disagree")


def test_a_blind_camera_does_not_stop_the_others(tmp_path):
    report = check_recording(opened(tmp_path, camera("frontleft", depth_factor=0) + camera("back")))
    assert (report.problems, report.warnings) == (
        [],
        ["camera 'frontleft': the depth images hold no readings"],
    )
