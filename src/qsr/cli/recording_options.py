"""The flags of every command that reads a recording."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qsr.errors import InputError

if TYPE_CHECKING:
    from qsr.frames.settings import RecordingSettings

RecordingFlags = Mapping[str, Any]
"""The flags that were given, by the names of `RecordingSettings`."""

_Four = tuple[float, float, float, float]
_FLAGS: dict[str, tuple[Any, str, str]] = {
    "intrinsics": (_Four, "FX FY CX CY", "The camera's intrinsics, in pixels."),
    "color_intrinsics": (
        _Four,
        "FX FY CX CY",
        "The colour camera's, where they differ from the depth camera's.",
    ),
    "depth_scale": (float, "UNITS", "Depth units per metre: 1000 for millimetres, 1 for metres."),
    "up": (str, "AXIS", "The world's up: an axis such as z or -y, or X,Y,Z."),
    "color_topic": (str, "TOPIC", "The colour image topic."),
    "depth_topic": (str, "TOPIC", "The depth image topic."),
    "camera_info_topic": (str, "TOPIC", "The colour camera's CameraInfo topic."),
    "pose_topic": (str, "TOPIC", "A pose or odometry topic to use in place of TF."),
    "pose_frame": (str, "FRAME", "The frame whose pose the pose topic gives."),
    "camera_frame": (str, "FRAME", "The camera's optical frame, where the images name another."),
    "world_frame": (str, "FRAME", "The TF frame that the map is built in."),
    "ignore_depth": (bool, "", "Estimate depth from the colour images, even if there are depth images."),
    "scale": (
        float,
        "METRES",
        "Metres per unit of a COLMAP project, or per guessed metre of a video or photos.",
    ),
}


def with_recording_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the flags; it receives them in its keyword-only parameter `recording_flags`."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        flags = {name: arguments.pop(name, None) for name in _FLAGS}
        command(
            **arguments, recording_flags={name: value for name, value in flags.items() if value is not None}
        )

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "recording_flags"]
    for name, (kind, metavar, text) in _FLAGS.items():
        flag, panel = f"--{name.replace('_', '-')}", "Recording (found when not given)"
        option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def recording_settings(flags: RecordingFlags, base: "RecordingSettings | None" = None) -> "RecordingSettings":
    """`base`, such as a settings file's, overridden by the flags."""
    from pydantic import ValidationError

    from qsr.frames.settings import RecordingSettings

    try:
        return RecordingSettings.model_validate({**(base.model_dump() if base else {}), **flags})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        raise InputError(
            f"--{name.replace('_', '-')} {flags[name]} is not valid ({first['msg']}). {_FLAGS[name][2]}"
        ) from error
