"""Map what the robot sees, answer questions about it and take goals. Start its drivers and Nav2 beside it."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from qsr_ros.drivers import BESIDE
from qsr_ros.transport import profile_variables

# Each is passed on only when it is given, so that it does not overrule the settings file.
NODE_PARAMETERS = {
    "map": "The map's folder, which is continued. Default: ~/.local/share/qsr/NAMESPACE, or .../default.",
    "settings": "A YAML file of QSR settings; the other arguments overrule it.",
    "field": "A radiance field of that map, from 'qsr field train'. It starts the preview node.",
    "robot_frame": "The robot's frame, for questions and places, or 'none'. Default: base_link, else body.",
}
GROUNDING_SETTINGS = {
    "llm_url": "An OpenAI-compatible endpoint that helps with questions. Default: none.",
    "llm_model": "Its model.",
    "llm_mode": "'program' (the default): it reads the question. 'choose': it picks the objects.",
}
MAPPING_SETTINGS = {
    "updater": "'fusion' (the default), or 'scenelm', in which a vision-language model writes the map.",
    "scenelm_model": "That model, to run in the mapper: hub name or folder.",
    "scenelm_llm_url": "Or an OpenAI-compatible endpoint that serves it.",
    "scenelm_llm_model": "Its name there.",
}
RECORDING_SETTINGS = {
    "color_topic": "The colour Image or CompressedImage topic. Default: every camera that is found.",
    "depth_topic": "The depth Image or compressedDepth topic. Default: found automatically.",
    "camera_info_topic": "The colour camera's CameraInfo topic. Default: the one beside the image.",
    "pose_topic": "A pose or odometry topic to use in place of TF.",
    "pose_frame": "The frame whose pose that topic gives.",
    "camera_frame": "The camera's optical frame, where the images name another.",
    "world_frame": "The frame of a new map. Default: map, else world, vision or odom.",
    "up": "Up in the world frame, as an axis or three numbers. Default: z.",
    "depth_scale": "Depth units per metre. Default: 1000 for integers, 1 for floats.",
    "intrinsics": "'FX FY CX CY', in place of the CameraInfo.",
    "color_intrinsics": "The colour camera's 'FX FY CX CY', where they differ from the depth camera's.",
}
ROBOT_SETTINGS = {
    "robot": "generic (the default), stretch, spot, a YAML file, or sim, which starts the simulator.",
}
SIM_PARAMETERS = {
    "seed": ("0", "Which simulated home."),
    "rooms": ("3", "Its number of rooms, 1 to 5."),
    "known": ("true", "Whether its costmap is whole from the start, or the laser fills it in."),
    "planner": ("true", "Whether the simulator serves navigate_to_pose; false leaves that to a real Nav2."),
}
VIEWER_PARAMETERS = {
    "viewer_host": ("127.0.0.1", "Its address. Any but loopback needs a token in QSR_SERVE_TOKEN."),
    "viewer_port": ("8080", "Its port."),
    "viewer_drive": ("false", "Whether its Go and Stop drive the robot."),
}
OPTIONS = {
    "namespace": "The namespace of the nodes and their topics.",
}
SWITCHES = {
    "use_sim_time": "Take the time from /clock.",
    "namespaced_tf": "Use tf and tf_static in the namespace, as Nav2's own launch files do.",
    "rviz": "Start RViz.",
    "viewer": "Serve the map and the robot to a browser, and over HTTP.",
    "uplink": "Take frames from uplink.launch.py on the robot, across a slow link.",
}


def sim_map(given):
    """Each simulated home has a map of its own, apart from any real robot's."""
    home = f"seed-{given['seed']}-rooms-{given['rooms']}"
    return str(Path("~/.local/share/qsr-sim", given["namespace"].strip("/"), home))


def nodes(context):
    given = dict(context.launch_configurations)
    simulated = given["robot"].casefold() == "sim"
    if simulated and not given["map"]:
        given["map"] = sim_map(given)
    config = Path(get_package_share_directory("qsr_bringup"), "config")
    clock = {"use_sim_time": given["use_sim_time"].lower() == "true"}
    # As text, which the settings convert; launch would guess a type from YAML's rules.
    names = {name: name for name in NODE_PARAMETERS} | {n: f"recording.{n}" for n in RECORDING_SETTINGS}
    names |= {name: f"grounding.{name}" for name in GROUNDING_SETTINGS} | {"robot": "robot.profile"}
    names |= {name: f"mapping.{name.replace('scenelm_', 'scenelm.')}" for name in MAPPING_SETTINGS}
    parameters = {names[n]: ParameterValue(given[n], value_type=str) for n in names if given[n]}
    uplink = parameters["uplink"] = given["uplink"].lower() == "true"
    common = {
        "namespace": given["namespace"],
        "additional_env": profile_variables(config, os.environ, lossy=uplink),
        "output": "screen",
    }
    if given["namespaced_tf"].lower() == "true":
        common["remappings"] = [("/tf", "tf"), ("/tf_static", "tf_static")]
    # After Ctrl-C the mapper maps its backlog and names what is left, which takes more than the usual 5 s.
    started = [
        Node(
            package="qsr_ros",
            executable=name,
            parameters=[parameters | clock],
            sigterm_timeout="120",
            **common,
        )
        for name in ("mapper", "grounding", "navigator", *["preview"] * bool(given["field"]))
    ]
    # A profile or a settings file of the user's own may name a driver too, which only the node can tell.
    if not simulated and (given["settings"] or given["robot"].casefold() not in ("", "generic")):
        started.append(Node(package="qsr_ros", executable="arm", parameters=[parameters | clock], **common))
    if simulated:
        home = {name: LaunchConfiguration(name) for name in SIM_PARAMETERS}
        started.append(
            Node(package="qsr_ros", executable="sim", parameters=[parameters | clock | home], **common)
        )
    if given["viewer"].lower() == "true":
        own = {name: ParameterValue(given[name], value_type=str) for name in VIEWER_PARAMETERS}
        started.append(
            Node(package="qsr_ros", executable="viewer", parameters=[parameters | clock | own], **common)
        )
    if given["rviz"].lower() == "true":
        arguments = ["-d", str(config / "qsr.rviz"), "-f", given["world_frame"] or "map"]
        started.append(
            Node(package="rviz2", executable="rviz2", arguments=arguments, parameters=[clock], **common)
        )
    if commands := BESIDE.get(robot := given["robot"].casefold()):
        lines = [*commands.values(), f"qsr check --live --robot {robot}"]
        started.append(LogInfo(msg="\n    ".join(["Run these beside this launch:", *lines])))
    return started


def generate_launch_description():
    texts = (
        ROBOT_SETTINGS
        | NODE_PARAMETERS
        | RECORDING_SETTINGS
        | GROUNDING_SETTINGS
        | MAPPING_SETTINGS
        | OPTIONS
    )
    choices = ["true", "false", "True", "False"]
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, text in texts.items()
            ),
            *(
                DeclareLaunchArgument(name, default_value="false", description=text, choices=choices)
                for name, text in SWITCHES.items()
            ),
            *(
                DeclareLaunchArgument(name, default_value=default, description=f"With robot:=sim. {text}")
                for name, (default, text) in SIM_PARAMETERS.items()
            ),
            *(
                DeclareLaunchArgument(name, default_value=default, description=f"With viewer:=true. {text}")
                for name, (default, text) in VIEWER_PARAMETERS.items()
            ),
            OpaqueFunction(function=nodes),
        ]
    )
