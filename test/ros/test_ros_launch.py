import os
import signal
import subprocess
from pathlib import Path

import pytest
from qsr_interfaces.srv import Query
from rcl_interfaces.srv import GetParameters

from qsr_ros.transport import profile_variables

CONFIG = Path(__file__).resolve().parents[2] / "config"


@pytest.mark.parametrize(
    ("environment", "profiles"),
    [
        ({}, ["fastdds.xml"]),
        ({"ROS_LOCALHOST_ONLY": "0", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, ["fastdds.xml"]),
        ({"ROS_LOCALHOST_ONLY": "1"}, ["fastdds_localhost.xml"]),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, ["fastdds_localhost.xml"]),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"}, []),
    ],
)
def test_the_transport_profile_respects_the_environment(environment, profiles):
    chosen = [Path(path) for path in profile_variables(CONFIG, environment).values()]
    assert [path.name for path in chosen if path.is_file()] == profiles


def test_launch_arguments_reach_the_nodes_and_overrule_the_settings_file(player, tmp_path):
    pytest.importorskip("launch_ros", reason="ros2 launch has no wheel")
    (tmp_path / "qsr.yaml").write_text("recording: {world_frame: odom, color_topic: /from_file}")
    arguments = [f"map:={tmp_path}/map", f"settings:={tmp_path}/qsr.yaml", "namespace:=robot"]
    arguments += ["use_sim_time:=true", "world_frame:=vision", "up:=y", "depth_scale:=5000"]
    command = ["ros2", "launch", "qsr_bringup", "robot.launch.py", *arguments]
    launch = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
    try:
        assert player.call(Query, "/robot/qsr/query", text="a mug").error_code == Query.Response.NO_MAP
        names = ["recording.world_frame", "recording.color_topic", "recording.depth_scale"]
        values = player.call(GetParameters, "/robot/mapper/get_parameters", names=names).values
        assert [value.string_value for value in values] == ["vision", "/from_file", "5000"]
        # Nothing publishes /clock, and the diagnostics must come all the same.
        player.wait(lambda: "there is no image topic /from_file" in player.status.get("message", ""))
    finally:
        os.killpg(launch.pid, signal.SIGINT)
        print(log := launch.communicate(timeout=60)[0])
    assert log.count("process has finished cleanly") == 4


def test_the_simulated_robot_is_launched_with_a_map_of_its_own(player):
    pytest.importorskip("launch_ros", reason="ros2 launch has no wheel")
    arguments = ["robot:=sim", "seed:=7", "rooms:=1", "camera_info_topic:=/none"]  # so that no map is begun
    command = ["ros2", "launch", "qsr_bringup", "robot.launch.py", *arguments]
    launch = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
    try:
        values = player.call(GetParameters, "/sim/get_parameters", names=["seed", "robot.head"]).values
        assert (values[0].integer_value, values[1].string_value) == (7, "pan_tilt")
        player.wait(lambda: player.status.get("map", "").endswith("qsr-sim/seed-7-rooms-1"))
    finally:
        os.killpg(launch.pid, signal.SIGINT)
        print(log := launch.communicate(timeout=60)[0])
    assert log.count("process has finished cleanly") == 4
