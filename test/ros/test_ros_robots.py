"""Navigators with other profiles and surroundings, each started for one test."""

import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from qsr_interfaces.action import Explore, GoTo

import qsr
from mock_robot import Goals, MockRobot, make_map, qsr_command
from qsr.settings import load_settings
from qsr_ros import convert
from qsr_ros.heads import sweep, within_reach
from qsr_ros.player import start_node


@pytest.fixture
def start(player, tmp_path):
    def start(parameters, *arguments):
        player.watched.append(start_node("navigator", {"map": make_map(tmp_path)} | parameters, *arguments))

    return start


def test_an_absent_nav2_is_named_and_ctrl_c_cancels_the_goal_of_a_late_one(player, start):
    start({"robot.nav2_seconds": 2})
    robot, go_to = MockRobot(player), Goals(player, GoTo, "/qsr/go_to")
    player.wait(lambda: go_to.run(id="mug").status == "nav2_absent")
    robot.serve()
    robot.reset("hangs")
    player.spin(1)
    handle = go_to.send(id="mug")
    player.wait(lambda: robot.driving)
    (navigator,), player.watched = player.watched, []
    navigator.send_signal(signal.SIGINT)
    assert go_to.result(handle).status == "stopped" and robot.cancelled == 1
    assert navigator.wait(60) == 0
    assert not player.node.count_publishers("/initialpose")


def test_a_map_in_odometry_moves_nothing_until_a_mapper_has_placed_it(player, start, tmp_path_factory):
    path = make_map(tmp_path_factory.mktemp("odom"), frame="odom")
    with qsr.MapStore.open(path) as store:
        store.new_keyframe_id()
    start({"map": path})
    result = Goals(player, GoTo, "/qsr/go_to").run(id="mug")
    assert (result.status, "no mapper" in result.text) == ("unlocalised", True)


def test_spot_in_a_namespace_leans_to_look_and_then_stands_straight(player, start):
    pytest.importorskip("spot_msgs", reason="the mock Spot needs its driver's messages")
    from mock_spot import SpotDriver

    start({"robot.profile": "spot"}, "-r", "__ns:=/rex")
    robot, driver = MockRobot(player, "/rex", frame="rex/body"), SpotDriver(player, "rex")
    robot.serve()
    player.wait(lambda: player.node.count_publishers("/rex/body_pose"))
    code, printed = qsr_command(player, "go", "--id", "mug", "--namespace", "rex")
    assert (code, printed.split(":")[0]) == (0, "arrived")
    player.wait(lambda: len(driver.calls) == 3)
    assert driver.calls == ["lean", "stand", "straight"] and driver.lean[2, 0] > 0.2  # Its nose is up.


def test_a_robot_whose_head_fails_looks_around_by_turning(player, start, tmp_path):
    def report():
        now = player.node.get_clock().now().nanoseconds / 1e9
        values = convert.key_values({"map": tmp_path, "posed": now, "mapped_until": now})
        status = DiagnosticStatus(hardware_id="qsr", values=values)
        player.publish({"/diagnostics": DiagnosticArray(status=[status])})

    start({"robot.profile": "stretch", "robot.driver": "none", "robot.sweep_step": 1.6})
    robot = MockRobot(player)
    robot.serve()
    player.node.create_timer(0.2, report)
    player.wait(lambda: player.node.count_subscribers("/diagnostics") > 1)
    explore = Goals(player, Explore, "/qsr/explore")
    handle = explore.send()
    player.wait(lambda: len(robot.goals) >= 4 or handle.ended.done())
    handle.cancel_goal_async()
    assert explore.result(handle).status == "cancelled"
    goals = np.array(robot.goals[:4])
    assert np.allclose(goals[:, :2], goals[0, :2]) and np.allclose(np.diff(np.unwrap(goals[:, 2])), np.pi / 2)


def test_stretchs_head_goes_the_long_way_round_and_stays_in_its_range():
    stretch = load_settings(overrides={"robot.profile": "stretch"}).robot
    assert within_reach(stretch, 3.0, -2.0) == pytest.approx((3.0 - 2 * np.pi, -1.2))
    assert all(within_reach(stretch, *view) == pytest.approx(view) for view in sweep(stretch))
