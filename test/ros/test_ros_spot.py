"""Spot: its state, its obstacles, Nav2's parameters, and a drive, against a mock of its driver."""

import json
import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rclpy
import yaml
from qsr_interfaces.action import GoTo
from std_srvs.srv import Trigger

pytest.importorskip("spot_msgs", reason="the mock Spot needs its driver's messages")

import qsr
from mock_robot import Goals, MockRobot, make_map, qsr_command
from mock_spot import DEPTH, MOUNTS, DepthCostmap, MockSpot, SpotDriver, SpotNavigation, placed
from qsr.geometry.grids import FREE, LETHAL
from qsr.geometry.poses import transform
from qsr.settings import load_settings
from qsr.sim.home import make_home
from qsr.sim.occupancy import occupancy
from qsr.sim.render import Renderer
from qsr.sim.space import distances
from qsr_ros.player import start_node
from qsr_ros.spot_depth import Posture, survey
from qsr_ros.spot_nav2 import BODY_CAMERAS, camera_names, default_prefix, nav2_parameters
from qsr_ros.worker import IDLE

TEMPLATE = Path(__file__).resolve().parents[2] / "config/nav2_spot.yaml"
PROFILE = {"robot.profile": "spot"}
SPOT = load_settings(overrides=PROFILE).robot


def parameters(name):
    return nav2_parameters(TEMPLATE, name, default_prefix(name), list(BODY_CAMERAS), use_sim_time=False)


def thing(home, label):
    return next(one for one in home.objects if one.label == label)


@pytest.mark.parametrize(("name", "prefix"), [("", ""), ("rex", "rex/")])
def test_ros_reads_nav2s_parameters_and_they_agree_with_the_profile(ros, tmp_path, name, prefix):
    (tmp_path / "nav2.yaml").write_text(parameters(name))

    def read(node, namespace=""):
        node = rclpy.create_node(
            node,
            namespace=f"/{prefix}{namespace}".rstrip("/"),
            cli_args=["--ros-args", "--params-file", str(tmp_path / "nav2.yaml")],
            automatically_declare_parameters_from_overrides=True,
        )
        values = {key: one.value for key, one in node.get_parameters_by_prefix("").items()}
        node.destroy_node()
        return values

    controller = read("controller_server")
    assert controller["goal_checker.xy_goal_tolerance"] == SPOT.goal_tolerance
    assert controller["goal_checker.yaw_goal_tolerance"] == SPOT.yaw_tolerance
    assert Path(read("bt_navigator")["default_nav_to_pose_bt_xml"]).is_file()
    for costmap in (read(node, node) for node in ("local_costmap", "global_costmap")):
        assert [tuple(corner) for corner in json.loads(costmap["footprint"])] == SPOT.outline
        assert costmap["global_frame"] == f"{prefix}vision"
        assert costmap["qsr_solids.filter_info_topic"] == f"/{prefix}qsr/solids_info"
        assert costmap["depth_layer.back_free.topic"] == f"/{prefix}qsr/free/back"


def test_a_misspelt_camera_is_refused():
    assert camera_names("left, hand left") == ["left", "hand"]
    with pytest.raises(ValueError, match="frontleft, frontright"):
        camera_names("front")


def test_without_spot_msgs_the_finding_says_so(ros):
    script = """
import sys, rclpy
sys.modules["spot_msgs"] = None
from qsr_ros.spot import SpotState
from qsr_ros.threads import Handover
rclpy.init()
node = rclpy.create_node("alone")
print(*SpotState(node, Handover(node)).findings())
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "spot_msgs is not installed. Source the workspace of spot_ros2" in printed


UNREADY = [
    ({"owner": ""}, "Nobody holds Spot's lease. Run `ros2 service call /rex/claim "),
    ({"owner": "bosdyn.android.spotapp"}, "held by 'bosdyn.android.spotapp'. Release control"),
    ({"pressed": "software_estop"}, "/rex/estop/release"),
    ({"pressed": "hardware_estop"}, "e-stopped (hardware_estop). Release the motor lockout"),
    ({"powered": False}, "motors are off. Run `ros2 service call /rex/power_on "),
    ({"powered": False, "plugged": True}, "off its charger"),
    ({"standing": False}, "not standing. Run `ros2 service call /rex/stand "),
    ({"grabs": True}, "get_lease_on_action: false"),
    ({"silent": True}, "silent on /rex/status/leases, /rex/status/estop"),
]


def test_each_unready_state_is_named_and_stopping_calls_the_drivers_stop(player, tmp_path):
    driver, robot = SpotDriver(player, "rex"), MockRobot(player, "/rex", frame="rex/body")
    robot.serve()
    player.watched.append(start_node("navigator", PROFILE | {"map": make_map(tmp_path)}, "-r", "__ns:=/rex"))
    go_to = Goals(player, GoTo, "/rex/qsr/go_to")

    def answer():
        return go_to.run(id="nothing")

    for state, words in UNREADY:
        driver.reset()
        vars(driver).update(state)
        player.wait(lambda words=words: words in answer().text)
        assert go_to.run(id="mug").status == "not_ready"
    assert not robot.goals and not driver.calls

    def set_off():
        driver.reset()
        robot.reset("hangs")
        player.wait(lambda: answer().status != "not_ready")
        player.spin(0.5)
        driver.calls.clear()
        handle = go_to.send(id="mug")
        player.wait(lambda: robot.driving)
        return handle

    for stop in (lambda one: one.cancel_goal_async(), lambda _: player.call(Trigger, "/rex/qsr/stop")):
        stop(handle := set_off())
        assert go_to.result(handle).status == "cancelled"
        player.wait(lambda: "stop" in driver.calls)

    # The driver's `stop` could take the robot back from the person who stepped in.
    handle, driver.owner = set_off(), "bosdyn.android.spotapp"
    assert go_to.result(handle).status == "not_ready"
    player.spin(0.5)
    assert not robot.driving and "stop" not in driver.calls
    assert player.stop_nodes() == [0]


def test_stairs_down_are_an_obstacle_and_nothing_is_cleared_beyond_them():
    body = placed(z=0.52)
    camera = body @ MOUNTS["frontleft"]
    rays = DEPTH.unproject(np.ones((DEPTH.height, DEPTH.width))) @ camera[:3, :3].T
    level, below = ((camera[2, 3] + drop) / (-rays[..., 2]).clip(1e-3) for drop in (0, 0.6))
    depth = np.where(camera[0, 3] + level * rays[..., 0] > 1.5, below, level)
    clouds = survey(np.where(depth < 6, depth, 0), DEPTH, Posture(camera, body, []), SPOT)
    marks, ends = (transform(camera, points) for points in clouds)
    assert marks[:, 0].min() == pytest.approx(1.5, abs=0.05)
    assert np.all(ends[ends[:, 1] > -1, 0] < 1.55)


def test_the_clouds_mark_what_stands_there_but_not_the_robot_and_clear_what_has_gone(player, tmp_path):
    home = make_home(0, 1)
    spot = MockSpot(player, home, pictures=False)
    spot.lean, spot.wrist = placed(b=0.15, c=0.1), placed(0.9, 0, -0.1)  # Its hand is before its cameras.
    costmap = DepthCostmap(spot, yaml.safe_load(parameters("")))
    with (tmp_path / "log").open("w") as log:
        player.watched.append(start_node("spot_obstacles", PROFILE, stderr=log))
    try:
        player.wait(lambda: len(costmap.clouds) == len(costmap.sources))
        costmap.update()
        grid, truth = costmap.grid, occupancy(home, 0.1, 0.9)
        solid, marked = truth.cells != FREE, grid.cells == LETHAL
        assert truth.distance_to(solid)[marked].max() < 0.15
        assert not (grid.cells == FREE)[truth.distance_to(~solid) > 0.2].any()
        assert (grid.cells == FREE).sum() * grid.resolution**2 > 8

        def marks_on(label):
            points = grid.points(grid.cells == LETHAL)
            off_the_walls = (np.abs(points - home.rooms[0].bounds[:, None, :2]) > 0.15).all(axis=(0, 2))
            return (distances(points[off_the_walls], [thing(home, label).bounds]) < 0.05).sum()

        assert all(marks_on(label) for label in ("armchair", "plant", "coffee table", "ball"))
        rest = [one for one in home.objects if one.label != "plant"]
        spot.renderer = Renderer(replace(home, objects=rest))
        spot.body.pose = spot.body.pose._replace(yaw=-0.35)  # A knee hid half of the place.
        player.wait(lambda: not marks_on("plant"))

        spot.blind.add("back")
        player.wait(lambda: "'back': /depth/back/image is silent" in (tmp_path / "log").read_text())
        assert player.stop_nodes() == [0]
    finally:
        spot.close()


def test_it_is_mapped_under_its_name_and_walks_to_a_named_object(player, tmp_path):
    home = make_home(0, 1)
    spot = MockSpot(player, home, "rex")
    DepthCostmap(spot, yaml.safe_load(parameters("rex")))
    navigation, common = SpotNavigation(spot), PROFILE | {"map": str(tmp_path / "map")}
    common |= {"backlog": 12, "robot.look_seconds": 1}
    for node in ("mapper", "navigator", "spot_obstacles"):
        player.watched.append(start_node(node, common, "-r", "__ns:=/rex"))
    try:
        player.wait(lambda: player.count("cameras_sending") == 6 and player.count("mapped"), timeout=300)
        spot.wrist, posed = placed(0.5, 0, 0.4, a=1.6, b=0.1), player.count("posed")
        player.wait(lambda: player.count("posed") > posed + 24, timeout=300)
        spot.pictures = False  # A busy computer names nothing while six cameras send.
        player.wait(lambda: player.status["state"] == IDLE and not player.count("backlog"), timeout=300)
        scene, truth = qsr.open_map(tmp_path / "map"), [one.bounds for one in home.objects]
        centers = np.array([one.center for one in scene]) - (0, 0, spot.floor_z)
        assert scene.frame == "rex/vision" and player.count("cameras") == 6 and len(scene) > 5
        assert distances(centers[:, :2], truth).min(axis=1).max() < 0.2 and centers[:, 2].min() > 0

        spot.pictures, posed = True, player.count("posed")
        player.wait(lambda: player.count("posed") > posed)
        code, printed = qsr_command(player, "go", "the shelf", "--json", "--namespace", "rex")
        assert (code, json.loads(printed)["status"]) == (0, "arrived"), printed
    finally:
        spot.close()
    shelf, pose = thing(home, "bookshelf"), spot.body.pose
    x, y = shelf.bounds.mean(axis=0)[:2] - pose.position
    assert distances(pose.position, [shelf.bounds]).min() < SPOT.stand_off + SPOT.goal_tolerance
    assert abs(math.remainder(math.atan2(y, x) - pose.yaw, math.tau)) < 0.6
    assert spot.body.travelled > 0.5 and not spot.body.collisions and navigation.frames == {"rex/vision"}
    assert player.stop_nodes() == [0, 0, 0]
