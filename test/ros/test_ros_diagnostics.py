"""Why nothing is mapped. No frame here gets a pose, so no model is loaded."""

import copy
import subprocess

import numpy as np
import pytest
from qsr_interfaces.srv import Edit
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage

from qsr import Camera, Frame, MapStore, Rgbd
from qsr_ros import visuals
from qsr_ros.player import COLOR, DEPTH, INFO, OPTICAL_FRAME, start_node, transform_message

WALL = Rgbd(
    np.zeros((480, 640, 3), np.uint8),
    np.full((480, 640), 2, np.float32),
    Camera(525, 525, 320, 240, 640, 480),
)
UNPOSED = Frame(0, None, lambda: WALL)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("diagnostics")


def told(player, *words):
    return all(word in player.status.get("message", "") for word in words)


def silent_depth(messages):
    del messages[DEPTH]


def stamps_apart(messages):
    messages[DEPTH].header = copy.deepcopy(messages[DEPTH].header)
    messages[DEPTH].header.stamp.sec += 100


def camera_not_in_tf(messages):
    stamp = messages[INFO].header.stamp
    messages["/tf"] = TFMessage(transforms=[transform_message(np.eye(4), "odom", "base_link", stamp)])


def other_size(messages):
    messages[DEPTH] = visuals.image(np.full((240, 424), 2000, np.uint16), "16UC1", messages[INFO].header)


def cut_short(messages):
    messages[DEPTH].data = messages[DEPTH].data[:1000]


def millimetres_as_floats(messages):
    messages[DEPTH] = visuals.image(np.full((480, 640), 2000, np.float32), "32FC1", messages[INFO].header)


def tf_on_another_clock(messages):
    stamp = copy.deepcopy(messages[INFO].header.stamp)
    stamp.sec += 1000
    messages["/tf"] = TFMessage(transforms=[transform_message(np.eye(4), "map", OPTICAL_FRAME, stamp)])


class TestOneMapper:
    """In order: TF never forgets a frame."""

    @pytest.fixture(scope="class")
    @classmethod
    def player(cls, new_player, home):
        with new_player() as player, (home / "log").open("w") as log:
            player.watched.append(start_node("mapper", {"map": str(home / "map")}, stderr=log))
            yield player

    def test_no_camera(self, player):
        player.wait(lambda: told(player, "no colour or depth image topic"))
        player.publish(player.messages(UNPOSED))
        assert player.call(Edit, "/qsr/edit", operation="ADD").error_code == Edit.Response.NO_MAP

    @pytest.mark.parametrize(
        ("fault", "words"),
        [
            (silent_depth, [f"{DEPTH} is silent"]),
            (stamps_apart, ["never pair", COLOR, DEPTH]),
            (camera_not_in_tf, [f"no TF path from '{OPTICAL_FRAME}'", "base_link, odom"]),
            (other_size, ["424x240", "640x480"]),
            (cut_short, ["1000 bytes"]),
            (millimetres_as_floats, ["implausible", "depth_scale:="]),
            (tf_on_another_clock, [f"no pose of '{OPTICAL_FRAME}' in 'map'", "clock"]),
        ],
    )
    def test_the_cause_is_on_diagnostics_and_in_the_log(self, player, home, fault, words):
        def publish():
            messages = player.messages(UNPOSED)
            fault(messages)
            player.publish(messages)
            player.spin(0.1)

        player.wait(lambda: publish() or told(player, *words))
        assert words[0] in (home / "log").read_text()
        assert not (home / "map").exists()


def test_a_best_effort_camera_loses_no_frame_and_another_cameras_trouble_is_named(player, tmp_path):
    best_effort = QoSProfile(depth=30, reliability=ReliabilityPolicy.BEST_EFFORT)
    player.qos = dict.fromkeys((COLOR, DEPTH, INFO), best_effort)
    player.publish({"/wrist/color/image_raw": Image(), "/wrist/depth/image_raw": Image()})
    player.publish(player.messages(UNPOSED))
    with (tmp_path / "log").open("w") as log:
        player.watched.append(start_node("mapper", {"map": str(tmp_path / "map")}, stderr=log))
    player.wait(
        lambda: player.publish(player.messages(UNPOSED)) or player.spin(0.2) or player.count("received")
    )
    player.wait(lambda: told(player, f"{COLOR} is silent"))
    before = player.count("received")
    for _ in range(15):  # 23 MB at once
        player.publish(player.messages(UNPOSED))
    player.wait(lambda: player.count("received") == before + 15)
    assert "no CameraInfo for /wrist/color/image_raw" in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"recording.colour_topic": "x"}, "there is no setting 'recording.colour_topic'"),
        ({"color_topic": "x"}, "it is called 'recording.color_topic'"),
        ({"settings": "missing.yaml"}, "missing.yaml"),
        ({"recording.world_frame": "odom"}, "is in the frame 'map', not 'odom'"),
    ],
)
def test_a_bad_setting_stops_the_node_with_one_message(ros, tmp_path, parameters, cause):
    MapStore.create(tmp_path / "map").close()
    node = start_node(
        "mapper", {"map": str(tmp_path / "map"), **parameters}, stderr=subprocess.PIPE, text=True
    )
    try:
        log = node.communicate(timeout=60)[1]
    finally:
        node.kill()
    assert (node.returncode, log.count(cause), "Traceback" in log) == (1, 1, False), log
