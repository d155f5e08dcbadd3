"""The grounding node's viewpoint from TF, and its LLM."""

import math

import pytest
from geometry_msgs.msg import Point
from qsr_interfaces.srv import Query
from rclpy.duration import Duration
from tf2_msgs.msg import TFMessage

import qsr
from llm_server import LlmServer, hangs, says
from qsr.geometry.poses import make_pose
from qsr.scene.operations import Add
from qsr_ros.player import start_node, transform_message

CHAIRS = [{"id": y, "label": "chair", "center": [0, y, 0.4], "size": [0.5, 0.5, 0.8]} for y in (1, 6)]


@pytest.fixture
def start(player, tmp_path):
    with qsr.MapStore.create(tmp_path) as store:
        store.commit(map(Add, qsr.SceneMap.from_objects(CHAIRS)), author="test")
    return lambda parameters: player.watched.append(
        start_node("grounding", {"map": str(tmp_path)} | parameters)
    )


def place(player, frame, y, yaw, age=0):
    pose = make_pose((0, y, 0), (0, 0, math.sin(yaw / 2), math.cos(yaw / 2)))
    stamp = (player.node.get_clock().now() - Duration(seconds=age)).to_msg()
    player.publish({"/tf": TFMessage(transforms=[transform_message(pose, "map", frame, stamp)])})
    player.spin(0.1)


def found(player, text, **fields):
    answer = player.ask(text, **fields)
    return answer.matches[0].id if answer.status == "found" else None


@pytest.mark.parametrize(("frame", "parameters"), [("body", {}), ("rover", {"robot_frame": "rover"})])
def test_questions_are_asked_from_where_the_robot_is(player, start, frame, parameters):
    start(parameters)
    unplaced = player.ask("the nearest chair")
    for _ in range(10):
        place(player, frame, 5, 0, age=60)
    assert player.ask("the nearest chair") == unplaced
    player.wait(lambda: place(player, frame, 5, 0) or found(player, "the nearest chair") == "6")
    player.wait(lambda: place(player, frame, 5, 0) or found(player, "the chair on my left") == "6")
    player.wait(lambda: place(player, frame, 5, math.pi) or found(player, "the chair on my left") == "1")
    assert found(player, "the chair on my left", viewpoint=[Point(y=5.0)], heading=[0.0]) == "6"


def test_a_hung_llm_holds_up_neither_other_questions_nor_shutdown(player, start):
    with LlmServer(hangs, says({"ids": [6]})) as server:
        settings = {"llm_url": server.url, "llm_mode": "choose", "llm_timeout": 600}
        start({f"grounding.{name}": value for name, value in settings.items()})
        client = player.node.create_client(Query, "/qsr/query")
        player.wait(client.service_is_ready)
        stuck = client.call_async(Query.Request(text="the chair"))
        player.wait(lambda: server.requests)
        assert found(player, "the chair") == "6"
        assert player.stop_nodes() == [0]
        player.wait(stuck.done)
    assert stuck.result().error_code == Query.Response.STOPPED
