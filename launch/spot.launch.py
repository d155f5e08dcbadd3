"""Drive Spot by its own cameras: Nav2, its obstacles and QSR's nodes. Start spot_driver beside it.

The arguments of robot.launch.py, such as map and rviz, work here too.
"""

import os
import tempfile
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.event_handlers import OnShutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from qsr_ros.spot_nav2 import BODY_CAMERAS, camera_names, default_prefix, nav2_parameters
from qsr_ros.transport import profile_variables

ARGUMENTS = {
    "spot_name": ("", "The driver's spot_name, which is the namespace of everything here."),
    "frame_prefix": ("", "The driver's frame prefix, or 'none'. Default: NAME/ if it has a name."),
    "obstacle_cameras": (" ".join(BODY_CAMERAS), "The depth cameras that Nav2 drives by. It needs them all."),
    "nav2_params": ("", "Your own copy of nav2_spot.yaml, with nav2_spot.xml beside it."),
}
NAV2 = {
    "controller_server": "nav2_controller",
    "planner_server": "nav2_planner",
    "behavior_server": "nav2_behaviors",
    "bt_navigator": "nav2_bt_navigator",
}


def nav2(parameters, clock, common):
    """Not nav2_bringup's launch file, which in a namespace looks for TF where the driver does not send it."""
    with tempfile.NamedTemporaryFile("w", prefix="nav2_spot_", suffix=".yaml", delete=False) as file:
        file.write(parameters)
    manager = Node(
        package="nav2_lifecycle_manager",
        executable="lifecycle_manager",
        name="lifecycle_manager_navigation",
        parameters=[{"autostart": True, "node_names": list(NAV2)} | clock],
        **common,
    )
    return [
        RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: Path(file.name).unlink(missing_ok=True))),
        # Without `name`, which would also rename the costmap inside a server.
        *(
            Node(package=package, executable=n, parameters=[file.name], **common)
            for n, package in NAV2.items()
        ),
        manager,
    ]


def nodes(context):
    given = dict(context.launch_configurations)
    share = Path(get_package_share_directory("qsr_bringup"))
    # Before anything starts, so that a missing Nav2 leaves nothing half running.
    for package in (*NAV2.values(), "nav2_lifecycle_manager"):
        get_package_share_directory(package)
    if given.get("namespaced_tf", "").lower() == "true":
        raise ValueError("Spot's driver publishes on /tf whatever its name, so leave namespaced_tf out")
    name = (given["spot_name"] or given.get("namespace", "")).strip("/")
    prefix = {"": default_prefix(name), "none": ""}.get(given["frame_prefix"], given["frame_prefix"])
    clock = {"use_sim_time": given.get("use_sim_time", "").lower() == "true"}
    common = {
        "namespace": name,
        "additional_env": profile_variables(share / "config", os.environ),
        "output": "screen",
    }
    template = Path(given["nav2_params"] or share / "config/nav2_spot.yaml").expanduser().absolute()
    parameters = nav2_parameters(template, name, prefix, camera_names(given["obstacle_cameras"]), **clock)
    defaults = {"robot": "spot", "world_frame": f"{prefix}vision", "robot_frame": f"{prefix}body"}
    qsr = {key: given.get(key) or value for key, value in defaults.items()} | {"namespace": name}
    texts = {"frame_prefix": prefix, "obstacle_cameras": given["obstacle_cameras"]}
    texts |= {"robot.profile": qsr["robot"], "settings": given.get("settings", "")}
    own = {key: ParameterValue(value, value_type=str) for key, value in texts.items()}
    return [
        IncludeLaunchDescription(
            PythonLaunchDescriptionSource(str(share / "launch/robot.launch.py")), launch_arguments=qsr.items()
        ),
        Node(package="qsr_ros", executable="spot_obstacles", parameters=[own | clock], **common),
        *nav2(parameters, clock, common),
    ]


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
