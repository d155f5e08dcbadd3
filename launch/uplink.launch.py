"""On the robot: send posed, compressed frames to `robot.launch.py uplink:=true` on another computer."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from qsr_ros.transport import profile_variables

ARGUMENTS = {
    "robot": "generic (the default), stretch, spot or a YAML file.",
    "settings": "A YAML file of QSR settings, such as the camera's topics.",
    "world_frame": "The frame of the poses; that of the map, if there is one. Default: found.",
    "namespace": "The same as the mapper's.",
}
PARAMETERS = {"robot": "robot.profile", "settings": "settings", "world_frame": "recording.world_frame"}


def nodes(context):
    given = context.launch_configurations
    config = Path(get_package_share_directory("qsr_bringup"), "config")
    parameters = {
        full: ParameterValue(given[name], value_type=str) for name, full in PARAMETERS.items() if given[name]
    }
    return [
        Node(
            package="qsr_ros",
            executable="uplink",
            namespace=given["namespace"],
            parameters=[parameters] if parameters else [],
            additional_env=profile_variables(config, os.environ, lossy=True),
            sigterm_timeout="30",
            output="screen",
        )
    ]


def generate_launch_description():
    arguments = (
        DeclareLaunchArgument(name, default_value="", description=text) for name, text in ARGUMENTS.items()
    )
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
