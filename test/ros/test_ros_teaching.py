"""Teaching by a click and by the robot's pose, and several cameras, on one mapper."""

import numpy as np
import pytest
from geometry_msgs.msg import Point, PointStamped
from qsr_interfaces.srv import Teach
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

import qsr
from qsr_ros import visuals
from qsr_ros.player import COLOR, DEPTH, INFO, start_node, transform_message
from recording_writers import CAMERA, MOUNT, pose, render

MOUNTS = {"frontleft": MOUNT, "back": pose(yaw=180) @ MOUNT}
ODOM, BODY = pose((1, 0, 0), yaw=90), pose((0.5, 0, 0))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("teaching")
    qsr.MapStore.create(home / "map").close()
    return home


@pytest.fixture(scope="module")
def player(new_player, home):
    with new_player() as player, (home / "log").open("w") as log:
        player.watched.append(start_node("mapper", {"map": str(home / "map")}, stderr=log))
        yield player


def publish(player, *cameras):
    stamp = player.node.get_clock().now().to_msg()
    links = [(ODOM, "map", "odom"), (BODY, "odom", "body"), *((at, "body", n) for n, at in MOUNTS.items())]
    player.publish({"/tf": TFMessage(transforms=[transform_message(*link, stamp) for link in links])})
    for name in cameras:
        rgbd, header = (
            qsr.Rgbd(*render(ODOM @ BODY @ MOUNTS[name]), CAMERA),
            Header(stamp=stamp, frame_id=name),
        )
        messages = player.messages(qsr.Frame(0, None, lambda rgbd=rgbd: rgbd))
        messages[COLOR] = visuals.image(rgbd.color[..., 1].copy(), "mono8", header)
        messages[DEPTH].header = header
        topics = {
            f"/spot/camera/{name}/image": COLOR,
            f"/spot/camera/{name}/camera_info": INFO,
            f"/spot/depth_registered/{name}/image": DEPTH,
        }
        player.publish({topic: messages[role] for topic, role in topics.items()})
    player.spin(0.1)


def click(player, frame, x):
    player.publish({"/clicked_point": PointStamped(header=Header(frame_id=frame), point=Point(x=x, z=0.5))})


def teach(player, **fields):
    return player.call(Teach, "/qsr/teach", **fields)


def test_a_place_is_named_where_the_robot_stands(player, home):
    assert "no fresh pose" in teach(player, label="dock", here=True).error_msg
    player.wait(lambda: publish(player) or teach(player, label="dock", here=True).id)
    [dock] = qsr.open_map(home / "map")
    assert (dock.label, dock.center, dock.attributes) == ("dock", (1, 0.5, 0), {"kind": "place"})


def test_a_click_adds_only_a_name_that_waits_for_it(player, home):
    assert teach(player, label=" ").error_code == Teach.Response.REFUSED
    assert teach(player, label="withdrawn").waiting
    assert not teach(player).waiting
    for _ in range(10):
        click(player, "map", 9.0)
        publish(player)
    assert teach(player, label="kettle").waiting
    player.wait(lambda: click(player, "moon", 5.0) or "no TF path from 'moon'" in (home / "log").read_text())
    scene = qsr.open_map(home / "map")
    player.wait(lambda: click(player, "odom", 2.0) or scene.refresh())
    click(player, "map", 7.0)
    player.spin(0.5)
    [kettle] = [item for item in qsr.open_map(home / "map") if item.label != "dock"]
    assert (kettle.label, kettle.attributes) == ("kettle", {})
    np.testing.assert_allclose(kettle.center, (1, 2, 0.5))


def test_a_late_camera_joins_and_a_silent_one_is_named_while_the_other_goes_on(player, home):
    player.wait(lambda: publish(player, "frontleft") or player.count("mapped"), timeout=300)
    player.wait(lambda: publish(player, *MOUNTS) or player.count("cameras_sending") == 2)
    player.wait(lambda: publish(player, "back") or "frontleft/image is silent" in player.status["message"])
    assert "back" not in player.status["message"]
    before = player.count("mapped")
    player.wait(lambda: publish(player, "back") or player.count("mapped") > before + 3)
    assert player.stop_nodes() == [0]
    with qsr.MapStore.open(home / "map") as store:
        assert {keyframe.source for keyframe in store.keyframes()} == set(MOUNTS)
