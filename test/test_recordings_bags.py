"""ROS 1 and ROS 2 bags."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from qsr.errors import RecordingError
from qsr.frames.bagfile import BagFile
from qsr.frames.check import check_recording
from qsr.frames.decode import decode_color, decode_depth
from qsr.frames.recording import RecordingSettings, open_recording
from qsr.geometry.camera import Camera
from recording_writers import (
    COLOR,
    DEPTH,
    INFO,
    MOUNT,
    POSES,
    START,
    TIMES,
    Messages,
    base_pose,
    color_error,
    pose,
    render,
)

ROS = Messages()
IMAGES, TF = ROS.camera_stream(), ROS.tf_stream()
KINDS = ["ros1", "mcap", "sqlite3", "bare mcap", "bare sqlite3"]


def write(tmp_path, kind):
    if kind == "ros1":
        ros1 = Messages(ros1=True)
        return ros1.write(tmp_path / "run.bag", ros1.camera_stream() + ros1.tf_stream("/odom"))
    folder = ROS.write(tmp_path / "run", IMAGES + TF, kind.split()[-1])
    return next(folder.glob("run*")) if "bare" in kind else folder


def opened(tmp_path, stream, **settings):
    path = ROS.write(tmp_path / f"run{len(list(tmp_path.iterdir()))}", stream)
    return open_recording(path, RecordingSettings(**settings))


def assert_poses(recording, expected=POSES):
    np.testing.assert_allclose([frame.camera_to_world for frame in recording], expected, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_every_container_gives_the_same_frames(tmp_path, kind):
    recording = open_recording(write(tmp_path, kind))
    assert (len(recording), recording.world_frame) == (12, "odom")
    np.testing.assert_allclose([frame.stamp - START for frame in recording], TIMES, atol=1e-5)
    assert_poses(recording)
    report = check_recording(recording)
    assert (report.up, report.problems, report.warnings) == ((0, 0, 1), [], [])
    frames = list(recording)[::-1] * 4
    del recording
    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(lambda frame: color_error(frame.load(), frame.camera_to_world), frames)) < 2


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("share", [0, 0.3, 0.97])
def test_a_truncated_bag_is_refused(tmp_path, kind, share):
    path = write(tmp_path, kind)
    file = path if path.is_file() else next(path.glob("run*"))
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])
    with pytest.raises(RecordingError, match="truncated"):
        open_recording(path)


def test_a_folder_without_its_metadata_is_read(tmp_path):
    (write(tmp_path, "sqlite3") / "metadata.yaml").unlink()
    assert_poses(open_recording(tmp_path / "run"))


def test_a_localiser_s_leap_is_not_spread_over_the_frames_before_it(tmp_path):
    wrong, right = pose((5, 1, 0), yaw=30), pose((1, 0, 0))
    stream = [(at, "/tf", ROS.tf("map", "odom", fix, at)) for at, fix in ((-0.5, wrong), (1.1, right))]
    recording = open_recording(ROS.write(tmp_path / "bag", IMAGES + TF + stream))
    assert_poses(recording, [*wrong @ POSES[:6], *right @ POSES[6:]])


def test_map_comes_before_odom_and_its_last_correction_stands(tmp_path):
    correction = pose((5, 1, 0), yaw=30)
    stream = IMAGES + TF + [(0, "/tf", ROS.tf("map", "odom", correction, -0.5))]
    recording = opened(tmp_path, stream)
    assert recording.world_frame == "map"
    assert "odom" in recording.details["poses"]
    assert_poses(recording, correction @ POSES)
    assert_poses(opened(tmp_path, stream, world_frame="odom"))


def test_a_world_frame_below_the_body_is_found(tmp_path):
    times = np.arange(-0.1, 2.5, 0.1)
    vision = [(t, "/tf", ROS.tf("base_link", "vision", np.linalg.inv(base_pose(t)), t)) for t in times]
    recording = opened(tmp_path, IMAGES + TF + vision)
    assert recording.world_frame == "vision"
    assert_poses(recording)


def test_a_gap_in_tf_loses_only_its_frames(tmp_path):
    times = [t for t in np.arange(-0.13, 2.5, 0.07) if not 0.5 < t < 1.7]
    recording = opened(tmp_path, IMAGES + ROS.tf_stream(times=times))
    assert [frame.camera_to_world is None for frame in recording] == [0.5 < t < 1.7 for t in TIMES]


@pytest.mark.parametrize("source", ["odometry", "base pose", "camera pose"])
def test_poses_from_a_topic(tmp_path, source):
    mount = MOUNT if source == "camera pose" else np.eye(4)
    child = "base_link" if source == "odometry" else None
    poses = [
        (t, "/slam/pose", ROS.pose("map", base_pose(t) @ mount, t, child)) for t in np.arange(-0.1, 2.5, 0.02)
    ]
    goal = [(0, "/goal_pose", ROS.pose("map", pose(), 0))]
    recording = opened(tmp_path, IMAGES + poses + goal + ([] if source == "camera pose" else TF[:1]))
    assert (recording.world_frame, recording.warnings) == ("map", ())
    assert_poses(recording)


def test_unaligned_depth_is_registered_through_tf(tmp_path):
    camera, offset = Camera(90, 90, 70, 44, 140, 90), pose((0.06, 0, 0), pitch=3)
    stream = [entry for entry in IMAGES if entry[1] != DEPTH] + TF
    stream += [
        (0, "/camera/depth/camera_info", ROS.info(camera)),
        (0, "/tf_static", ROS.tf("optical", "ir", offset)),
    ]
    for t, at in zip(TIMES, POSES, strict=True):
        stream.append(
            (t, "/camera/depth/image_raw", ROS.depth(render(at @ offset, camera)[1], "32FC1", t, "ir"))
        )
    for frame in opened(tmp_path, stream):
        assert color_error(frame.load(), frame.camera_to_world) < 6


def test_images_logged_at_one_instant_stay_apart(tmp_path):
    for frame in opened(tmp_path, [(0, topic, message) for _, topic, message in IMAGES + TF]):
        assert color_error(frame.load(), frame.camera_to_world) < 2


def test_intrinsics_stand_in_for_camera_info(tmp_path):
    assert opened(tmp_path, IMAGES[1:] + TF, intrinsics="130 130 79.5 59.5").frames[0].load().camera.fx == 130


LATE = [(t, n, replace(m, header=ROS.header(t + 60, "optical")) if n == DEPTH else m) for t, n, m in IMAGES]


@pytest.mark.parametrize(
    ("stream", "settings", "cause"),
    [
        (IMAGES, {}, f"(?s)no poses.*\nros2 bag record {COLOR} {DEPTH} {INFO} .*/tf /tf_static$"),
        (IMAGES[1:] + TF, {}, f"(?s)no CameraInfo.*ros2 bag record .*{INFO}"),
        (TF, {}, "(?s)no colour or depth.*ros2 bag record"),
        (IMAGES + TF[1:], {}, "(?s)no TF path from 'optical'.*base_link, odom.*ros2 bag record"),
        (IMAGES + TF[:1], {}, "no TF path"),
        (IMAGES + TF, {"world_frame": "map"}, "no TF path from 'optical' to 'map'"),
        (IMAGES + TF, {"depth_topic": "/depht"}, f"no image topic /depht.*{DEPTH}"),
        (IMAGES + ROS.tf_stream(times=[50, 51]), {}, "different clocks"),
        (LATE + TF, {}, "never pair"),
        (ROS.camera_stream("16UC1; jpeg compressed mono8") + TF, {}, "JPEG"),
    ],
    ids=range(10),
)
def test_unusable_bags_are_refused_with_their_cause(tmp_path, stream, settings, cause):
    with pytest.raises(RecordingError, match=cause):
        opened(tmp_path, stream, **settings)


def test_check_command(tmp_path, qsr_main):
    good = qsr_main(
        "check", write(tmp_path, "mcap"), "--intrinsics", 130, 130, 79.5, 59.5, "--up", "-y", "--json"
    )
    report = json.loads(good.stdout)
    assert (good.returncode, report["ok"], report["frames"], report["up"]) == (0, True, 12, [0, -1, 0])

    scaled = qsr_main("check", tmp_path / "run", "--depth-scale", 1)
    assert scaled.returncode == 1
    assert COLOR in scaled.stdout
    assert "depth scale" in scaled.stderr

    lacking = qsr_main("check", ROS.write(tmp_path / "lacking", IMAGES), "--json")
    assert lacking.returncode == 1
    assert "ros2 bag record" in json.loads(lacking.stdout)["problems"][0]

    mistyped = qsr_main("check", tmp_path / "run", "--up", "sky")
    assert (mistyped.returncode, mistyped.stderr.count("\n")) == (1, 1)


def test_real_bags_say_what_they_lack(shared_data):
    for path in (shared_data / "bags").iterdir():
        with pytest.raises(RecordingError, match="ros2 bag record"):
            open_recording(path)


def test_real_spot_images_decode_alike_from_every_transport(shared_data):
    def message(bag, topic):
        return BagFile(shared_data / "bags" / f"spot_{bag}.bag").first(f"/spot/{topic}")

    raw = decode_depth(message("raw", "depth/frontleft/image"))
    for transport in ("compressed", "compressedDepth"):
        np.testing.assert_array_equal(
            decode_depth(message(transport, f"depth/frontleft/image/{transport}")), raw
        )
    color = decode_color(message("raw", "camera/hand_color/image")).astype(int)
    jpeg = decode_color(message("compressed", "camera/hand_color/image/compressed"))
    np.testing.assert_allclose(jpeg.mean(axis=(0, 1)), color.mean(axis=(0, 1)), atol=1)
