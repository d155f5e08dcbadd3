"""Decoding and registering camera messages, and choosing topics."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from qsr.errors import RecordingError
from qsr.frames.check import check_depth
from qsr.frames.messages import to_rgbd
from qsr.frames.topics import choose_cameras, choose_world_frame
from qsr.geometry.camera import Camera
from recording_writers import CAMERA, POSES, Messages, color_error, pose, render, whole

ROS = Messages()
AT = POSES[3]
RGB, METRES = render(AT)
COLOR, DEPTH, INFO = ROS.image(RGB, "rgb8"), ROS.depth(METRES), ROS.info()


def mosaic(pattern):
    pixels = np.empty(RGB.shape[:2], np.uint8)
    for index, letter in enumerate(pattern):
        cells = np.s_[index // 2 :: 2, index % 2 :: 2]
        pixels[cells] = RGB[cells][..., "rgb".index(letter)]
    return pixels


@pytest.mark.parametrize(
    "message",
    [
        ROS.image(RGB, "rgb8", padding=5),
        ROS.image(RGB[..., ::-1], "bgr8"),
        ROS.image(cv2.cvtColor(RGB, cv2.COLOR_RGB2BGRA), "bgra8"),
        ROS.compressed(RGB[..., ::-1], "rgb8; jpeg compressed bgr8"),
        ROS.compressed(RGB[..., ::-1], "png"),
        *(ROS.image(mosaic(p), f"bayer_{p}8") for p in ("rggb", "bggr", "gbrg", "grbg")),
    ],
)
def test_colour_encodings(message):
    assert color_error(to_rgbd(message, DEPTH, INFO), AT) < 12


@pytest.mark.parametrize(
    "style",
    ["16UC1", "32FC1", "16UC1; compressedDepth", "32FC1; compressedDepth png", "16UC1; png compressed "],
)
def test_depth_encodings(style):
    metres = METRES.copy()
    metres[:5] = 0
    depth = to_rgbd(COLOR, ROS.depth(metres, style), INFO).depth
    assert depth.dtype == np.float32
    np.testing.assert_allclose(depth, metres, atol=0.003)


def test_padded_big_endian_depth_in_another_unit():
    message = ROS.image(whole(METRES, 4000).astype(">u2"), "16UC1", padding=3)
    np.testing.assert_allclose(to_rgbd(COLOR, message, INFO, depth_scale=4000).depth, METRES, atol=0.001)


@pytest.mark.parametrize("seed", range(12))
def test_any_two_cameras_are_registered(seed):
    random = np.random.default_rng(seed)
    cameras = []
    for _ in range(2):
        width, height = random.integers(120, 330), random.integers(100, 200)
        focal = width * random.uniform(0.6, 1.2)
        cameras.append(Camera(focal, focal * 1.02, width * 0.52, height * 0.47, int(width), int(height)))
    depth_to_color = pose(
        random.uniform(-0.05, 0.05, 3), *random.uniform(-4, 4, 2), roll=random.uniform(-4, 4)
    )
    if seed % 4 == 0:
        depth_to_color = depth_to_color @ pose(yaw=90)
    color = ROS.image(render(AT @ np.linalg.inv(depth_to_color), cameras[0])[0], "rgb8")
    rgbd = to_rgbd(color, ROS.depth(render(AT, cameras[1])[1]), *map(ROS.info, cameras), depth_to_color)
    assert rgbd.color.shape[:2] == rgbd.depth.shape == (rgbd.camera.height, rgbd.camera.width)
    assert (rgbd.depth > 0).mean() > 0.7
    assert color_error(rgbd, AT) < 8


@pytest.mark.parametrize(
    ("model", "distortion", "undistort"),
    [
        ("plumb_bob", (-0.2, 0.05, 0.002, -0.001, 0), cv2.undistortPoints),
        ("equidistant", (0.02, -0.01, 0, 0), cv2.fisheye.undistortPoints),
    ],
)
def test_distortion_is_removed_unless_the_images_are_rectified(model, distortion, undistort):
    pixels = np.stack(np.meshgrid(np.arange(160.0), np.arange(120.0)), axis=-1).reshape(-1, 1, 2)
    rays = undistort(pixels, CAMERA.matrix, np.array(distortion, float)).reshape(120, 160, 2)
    color, depth = render(AT, rays=np.dstack([rays, np.ones((120, 160))]))
    info = ROS.info(distortion=distortion, model=model)
    assert color_error(to_rgbd(ROS.image(color, "rgb8"), ROS.depth(depth), info), AT) < 5
    assert color_error(to_rgbd(ROS.image(color, "rgb8"), ROS.depth(depth), INFO), AT) > 12
    assert color_error(to_rgbd(COLOR, DEPTH, info, rectified=(True, True)), AT) < 2


def test_aligned_depth_at_half_size_keeps_the_colour_detail():
    rgbd = to_rgbd(COLOR, ROS.depth(render(AT, CAMERA.resized(80, 60))[1]), INFO)
    assert rgbd.camera == CAMERA
    assert color_error(rgbd, AT) < 12


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((COLOR, ROS.depth(METRES, "16UC1; jpeg compressed mono8"), INFO), "JPEG"),
        ((COLOR, ROS.depth(METRES[:90]), INFO), "160x90.*160x120"),
        ((COLOR, COLOR, INFO), "depth encoding 'rgb8'"),
        ((COLOR, ROS.compressed(RGB, "png"), INFO), "not distances"),
        ((COLOR, ROS.depth(METRES, "16UC1; compressedDepth rvl"), INFO), "RVL"),
        ((ROS.image(RGB, "hsv8"), DEPTH, INFO), "colour encoding 'hsv8'"),
        ((replace(COLOR, data=COLOR.data[:-7]), DEPTH, INFO), "disagree"),
        ((replace(ROS.compressed(RGB, "jpeg"), data=b""), DEPTH, INFO), "cannot be decoded"),
        ((COLOR, DEPTH, replace(INFO, k=np.zeros(9))), "uncalibrated"),
        ((COLOR, DEPTH, ROS.info(distortion=(0.5,), model="fov")), "distortion model 'fov'"),
        ((COLOR, DEPTH, INFO, INFO, pose(pitch=120)), "do not overlap"),
    ],
)
def test_bad_messages_are_refused_with_their_cause(arguments, cause):
    with pytest.raises(RecordingError, match=cause):
        to_rgbd(*arguments)


def test_one_depth_image_shows_a_wrong_unit():
    check_depth(METRES)
    check_depth(METRES * 0)
    for factor in (1000, 0.001):
        with pytest.raises(RecordingError, match="depth scale"):
            check_depth(METRES * factor)


@pytest.mark.parametrize(
    "names",
    [
        "/camera/color/image_raw /camera/aligned_depth_to_color/image_raw /camera/depth/image_rect_raw "
        "/camera/color/image_raw/compressed /camera/infra1/image_rect_raw /qsr/annotated",
        "/spot/camera/frontleft/image /spot/depth_registered/frontleft/image /spot/depth/frontleft/image "
        "/spot/camera/back/image /spot/depth_registered/back/image",
        "/rgb/image_raw /depth_to_rgb/image_raw /depth/image_raw /rgb_to_depth/image_raw /ir/image_raw",
        "/oak/rgb/image_rect /oak/stereo/image_raw /oak/rgb/image_raw /oak/left/image_raw",
        "/zed/node/rgb/image_rect_color /zed/node/depth/depth_registered /zed/node/left/image_rect_color",
        "/depth_camera/image_raw /depth_camera/depth/image_raw",
        "/rgb/image/compressed /depth/image/compressedDepth /depth/image/compressed "
        "/rgb/image/compressedDepth",
    ],
)
def test_the_usual_drivers_topics_are_found(names):
    camera, *others = choose_cameras(dict.fromkeys(names.split(), "sensor_msgs/msg/Image"))
    assert [camera.color, camera.depth] == names.split()[:2]
    assert len(others) == ("spot" in names)


def test_world_frames_are_ranked():
    assert choose_world_frame(["odom", "base_link", "map"]) == "map"
    assert choose_world_frame(["spot/odom", "spot/body", "spot/vision"]) == "spot/vision"
    assert choose_world_frame(["base_link", "heatmap"]) is None
