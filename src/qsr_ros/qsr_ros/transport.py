"""The environment that DDS runs in. `ros2 launch` imports this with the system's Python: keep it bare."""

import os
from collections.abc import Mapping
from pathlib import Path

_PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"


def profile_variables(config: Path, environment: Mapping[str, str], *, lossy: bool = False) -> dict[str, str]:
    """What to add to `environment` for the Fast DDS profile in the folder `config`; a user's own is kept."""
    if environment.get(_PROFILE) or environment.get("FASTDDS_DEFAULT_PROFILES_FILE"):
        return {}
    reach = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE")
    local = environment.get("ROS_LOCALHOST_ONLY") == "1" or reach == "LOCALHOST"
    name = "fastdds_localhost.xml" if local else "fastdds_wifi.xml" if lossy else "fastdds.xml"
    return {_PROFILE: str(config / name)}


def keep_to_this_computer(config: Path, number: int | None = None) -> None:
    """Give this process and its children a ROS graph of their own, so that no robot hears a made-up TF.

    Graphs whose `number`s are less than 25 apart are distinct. The default is the process's id.
    """
    usual = os.environ.get("ROS_DOMAIN_ID")
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "FASTDDS_DEFAULT_PROFILES_FILE", _PROFILE):
        os.environ.pop(name, None)
    domain = 50 + 2 * ((os.getpid() if number is None else number) % 25)
    os.environ["ROS_DOMAIN_ID"] = str(domain + (str(domain) == usual))
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ.update(profile_variables(config, os.environ))
