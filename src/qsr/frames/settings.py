"""What a person can say about a recording when it does not say so itself."""

import math
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

_AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1), "-x": (-1, 0, 0), "-y": (0, -1, 0), "-z": (0, 0, -1)}


def _numbers(value: object) -> object:
    """Flags and ROS parameters give several numbers as one string."""
    return re.findall(r"[^\s,()\[\]]+", value) if isinstance(value, str) else value


def _direction(value: object) -> object:
    return _AXES.get(value.lower().lstrip("+"), _numbers(value)) if isinstance(value, str) else value


def _unit(vector: tuple[float, ...]) -> tuple[float, ...]:
    length = math.hypot(*vector)
    if length == 0:
        raise ValueError("a direction cannot be zero")
    return tuple(component / length for component in vector)


Positive = Annotated[float, Field(gt=0)]
Intrinsics = Annotated[tuple[Positive, Positive, float, float], BeforeValidator(_numbers)]
Direction = Annotated[tuple[float, float, float], BeforeValidator(_direction), AfterValidator(_unit)]


class RecordingSettings(BaseModel):
    """Whatever is left unset is found in the recording."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    color_topic: str | None = Field(default=None, description="The colour image topic.")
    depth_topic: str | None = Field(default=None, description="The depth image topic.")
    camera_info_topic: str | None = Field(default=None, description="The colour camera's CameraInfo topic.")
    pose_topic: str | None = Field(
        default=None, description="A pose or odometry topic to use in place of TF."
    )
    pose_frame: str | None = Field(default=None, description="The frame whose pose the pose topic gives.")
    camera_frame: str | None = Field(
        default=None, description="The camera's optical frame, where the images name another."
    )
    world_frame: str | None = Field(default=None, description="The TF frame that the map is built in.")
    intrinsics: Intrinsics | None = Field(default=None, description="The camera's fx fy cx cy, in pixels.")
    color_intrinsics: Intrinsics | None = Field(
        default=None,
        description="The colour camera's fx fy cx cy, where they differ from the depth camera's.",
    )
    depth_scale: Positive | None = Field(
        default=None, description="Depth units per metre: 1000 for millimetres, 1 for metres."
    )
    up: Direction | None = Field(
        default=None, description="The world's up: an axis such as z or -y, or three numbers."
    )

    ignore_depth: bool = Field(
        default=False, description="Estimate depth from the colour images, even if there are depth images."
    )
    scale: Positive | None = Field(
        default=None,
        description="Metres per unit of a COLMAP project, or per guessed metre of a video or photos.",
    )
    cache: Path = Field(
        default=Path("~/.cache/qsr"),
        description="Where poses and depth that were found from colour are kept.",
    )

    @property
    def is_for_one_camera(self) -> bool:
        """Whether they name or describe a camera, so that no other is read."""
        topics = self.color_topic, self.depth_topic, self.camera_info_topic
        return any((*topics, self.camera_frame, self.intrinsics, self.color_intrinsics))
