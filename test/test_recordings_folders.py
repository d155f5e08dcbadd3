"""TUM, ScanNet, 7-Scenes and Replica folders."""

import json

import cv2
import numpy as np
import pytest

from qsr.errors import RecordingError
from qsr.frames.decode import read_color, read_depth
from qsr.frames.kinect import edge_agreement
from qsr.frames.recording import RecordingSettings, open_recording
from qsr.geometry.camera import Camera
from recording_writers import CAMERA, POSES, color_error, pose, render, save_images, write_scannet, write_tum

CAMERA_YAML = """\
image_width: 320
image_height: 240
camera_matrix: {rows: 3, cols: 3, data: [260, 0, 159.5, 0, 260, 119.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}
"""


def assert_shows_the_room(recording, count=12, tolerance=4):
    stamps = [frame.stamp for frame in recording]
    assert len(recording) == count
    assert stamps == sorted(set(stamps))
    for frame, at in zip(recording, POSES, strict=False):
        np.testing.assert_allclose(frame.camera_to_world, at, atol=1e-3)
        assert color_error(frame.load(), at) < tolerance


def test_scannet_with_a_larger_and_wider_colour_image(tmp_path):
    assert_shows_the_room(
        open_recording(write_scannet(tmp_path, color_camera=Camera(230, 230, 160, 125, 324, 242)))
    )


def test_lost_poses_and_missing_images(tmp_path):
    write_scannet(tmp_path, POSES[:6])
    (tmp_path / "pose/1.txt").write_text("-inf -inf -inf -inf\n" * 4)
    (tmp_path / "pose/2.txt").write_text("nan " * 16)
    (tmp_path / "pose/3.txt").unlink()
    (tmp_path / "color/5.png").unlink()
    recording = open_recording(tmp_path)
    assert [frame.camera_to_world is None for frame in recording] == [False, True, True, True, False]
    assert "1 image" in recording.warnings[0]


def test_tum_takes_intrinsics_from_a_flag_or_camera_yaml_and_never_guesses(tmp_path):
    write_tum(tmp_path)
    with pytest.raises(RecordingError, match=r"camera\.yaml.*--intrinsics"):
        open_recording(tmp_path)
    assert_shows_the_room(open_recording(tmp_path, RecordingSettings(intrinsics=(130, 130, 79.5, 59.5))))
    with pytest.raises(RecordingError, match="another size"):
        open_recording(tmp_path, RecordingSettings(intrinsics=(525, 525, 320, 240))).frames[0].load()
    (tmp_path / "camera.yaml").write_text(CAMERA_YAML, encoding="utf-8-sig", newline="\r\n")
    assert_shows_the_room(open_recording(tmp_path))


@pytest.mark.parametrize(
    ("name", "header"), [("rgbd_dataset_freiburg3_x", ""), ("x", "# file: 'freiburg3_x.bag'")]
)
def test_tum_knows_the_public_cameras(tmp_path, name, header):
    assert open_recording(write_tum(tmp_path / name, header)).frames[0].load().camera.fx == pytest.approx(
        535.4 / 4
    )


def write_frames(folder, poses, camera, color_camera=None, baseline=0):
    for n, at in enumerate(poses):
        color, depth = render(at @ pose((baseline, 0, 0)), color_camera or camera)
        if camera.width == 640:  # outlines where depth jumps, as real objects have
            color[cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0.1] = 0
        name = f"frame-{n:06d}"
        save_images(folder / f"{name}.color.png", folder / f"{name}.depth.png", color, render(at, camera)[1])
        np.savetxt(folder / f"{name}.pose.txt", at)


def test_seven_scenes_sequences_follow_one_another(tmp_path):
    write_frames(tmp_path / "seq-01", POSES[:3], CAMERA)
    write_frames(tmp_path / "seq-02", POSES[3:5], CAMERA)
    np.savetxt(tmp_path / "camera-intrinsics.txt", CAMERA.matrix)
    assert_shows_the_room(open_recording(tmp_path), 5)
    assert_shows_the_room(open_recording(tmp_path / "seq-01"), 3)


@pytest.mark.parametrize("registered", [True, False])
def test_seven_scenes_colour_is_warped_only_where_it_is_unregistered(tmp_path, registered):
    camera = Camera(585, 585, 320, 240, 640, 480)
    kinect = () if registered else (Camera(525, 525, 320, 240, 640, 480), 0.025)
    write_frames(tmp_path, POSES[:1], camera, *kinect)
    np.savetxt(tmp_path / "camera-intrinsics.txt", camera.matrix)
    assert_shows_the_room(open_recording(tmp_path), 1)


def test_replica(tmp_path):
    results = tmp_path / "room0" / "results"
    for n, at in enumerate(POSES):
        save_images(results / f"frame{n:06d}.jpg", results / f"depth{n:06d}.png", *render(at), scale=6553.5)
    np.savetxt(results.parent / "traj.txt", np.reshape(POSES, (-1, 16)))
    camera = {"w": 160, "h": 120, "fx": 130, "fy": 130, "cx": 79.5, "cy": 59.5, "scale": 6553.5}
    (tmp_path / "cam_params.json").write_text(json.dumps({"camera": camera}))
    assert_shows_the_room(open_recording(results.parent), tolerance=10)
    with pytest.raises(RecordingError, match=r"holds some: .*room0"):
        open_recording(tmp_path)


@pytest.mark.parametrize("separator", [" ", "\t", ",", ", "])
def test_pose_files_as_people_save_them(tmp_path, separator):
    write_scannet(tmp_path, POSES[:1])
    np.savetxt(
        tmp_path / "pose/0.txt", POSES[0][:3], "%.6f", separator, "\r\n", "camera", encoding="utf-8-sig"
    )
    assert_shows_the_room(open_recording(tmp_path), 1)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("pose/0.txt", b"1 0 0 0\n0 1,0 0 0,5\n", "line 2: '1,0' is not a number"),
        ("pose/0.txt", b"1 2 3", "3 numbers"),
        ("pose/0.txt", "1 0".encode("utf-16"), "UTF-8"),
        ("intrinsic/intrinsic_depth.txt", b"130 0 0 0 130 0 80 60 1", "no camera matrix"),
        ("camera.yaml", b"fx: 130", "needs camera_matrix"),
        ("camera.yaml", b"", "needs camera_matrix"),
        ("camera.yaml", b"a: [", "not valid YAML"),
        ("depth/0.png", b"", "cannot be decoded"),
        ("depth/0.png", cv2.imencode(".jpg", np.zeros((8, 8), np.uint8))[1].tobytes(), "JPEG"),
    ],
    ids=range(9),
)
def test_bad_files_are_named_with_their_cause(tmp_path, name, content, cause):
    (write_scannet(tmp_path, POSES[:1]) / name).write_bytes(content)
    with pytest.raises(RecordingError, match=f"{name}.*{cause}"):
        open_recording(tmp_path).frames[0].load()


def test_other_paths_are_refused(tmp_path):
    with pytest.raises(RecordingError, match="not a recording"):
        open_recording(tmp_path)
    with pytest.raises(RecordingError, match="does not exist"):
        open_recording(tmp_path / "absent")


def test_the_real_kitchen_lines_up(shared_data):
    folder = shared_data / "recordings" / "kitchen"
    for frame in open_recording(folder).frames[::60]:
        name, rgbd = f"frame-{round(frame.stamp * 30):06d}", frame.load()
        stored = read_color(folder / f"{name}.color.jpg"), read_depth(folder / f"{name}.depth.png", None)
        assert edge_agreement(rgbd.color, rgbd.depth) > 1.15 * edge_agreement(*stored)
