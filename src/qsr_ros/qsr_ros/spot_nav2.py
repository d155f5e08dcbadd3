"""Nav2's parameters for one Spot. The launch file imports this in the system's Python, which lacks `qsr`."""

import json
import re
from pathlib import Path
from string import Template
from typing import Any

import yaml

BODY_CAMERAS = ("frontleft", "frontright", "left", "right", "back")
CLOUDS = ("obstacles", "free")


def default_prefix(name: str) -> str:
    """What the driver puts before its frames."""
    return f"{name.strip('/')}/" if name.strip("/") else ""


def cloud_topic(camera: str, kind: str) -> str:
    return f"qsr/{kind}/{camera}"


def camera_names(text: str) -> list[str]:
    names, known = list(dict.fromkeys(re.findall(r"[^\s,]+", text))), (*BODY_CAMERAS, "hand")
    if not names or set(names).difference(known):
        raise ValueError(f"obstacle_cameras is some of {', '.join(known)}, not {text!r}")
    return names


def nav2_parameters(template: Path, name: str, prefix: str, cameras: list[str], **common: object) -> str:
    """The text of a parameter file for the robot `name`. Every node also gets the parameters `common`."""
    root = f"/{default_prefix(name)}"
    blanks = {"root": root, "prefix": prefix, "config": Path(template).parent}

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        return Template(value).safe_substitute(blanks) if isinstance(value, str) else value

    nodes = filled(yaml.safe_load(Path(template).read_text()))
    for parameters in nodes.values():
        if layer := parameters.get("depth_layer"):
            shared = layer.pop("each_source")
            sources = {
                f"{camera}_{kind}": shared
                | {"topic": root + cloud_topic(camera, kind)}
                | {"marking": kind == "obstacles", "clearing": kind == "free"}
                for camera in cameras
                for kind in CLOUDS
            }
            layer.update(sources, observation_sources=" ".join(sources))
    named = {root + node: {"ros__parameters": parameters | common} for node, parameters in nodes.items()}
    # By way of JSON, since ROS cannot read the aliases that YAML would write for shared lists.
    return str(yaml.safe_dump(json.loads(json.dumps(named))))
