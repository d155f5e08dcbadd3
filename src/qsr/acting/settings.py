"""The robot's body, and how it is sent somewhere."""

import math
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

PROFILES = Path(__file__).with_name("robots")
"""Settings files, one for each robot."""


class RobotSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    profile: str = Field("generic", description="The robot whose settings are the defaults, or a YAML file.")
    shape: Literal["round", "box"] = Field("round", description="Of its footprint, about the robot's frame.")
    length: float = Field(0.6, gt=0, le=5, description="Of a box, in metres.")
    width: float = Field(0.6, ge=0.05, le=5, description="Of a box, or the diameter.")
    height: float = Field(1.2, gt=0, le=5, description="It keeps clear of all that is mapped up to here.")
    base_height: float = Field(0.0, ge=0, le=3, description="Of the robot's frame above the floor.")
    camera_height: float = Field(
        1.0, gt=0, le=5, description="Lines of sight begin this far above the floor."
    )
    stand_off: float = Field(
        1.2, gt=0, le=10, description="The farthest that a goal lies from the object's box."
    )
    goal_tolerance: float = Field(0.25, ge=0, le=2, description="Nav2's `xy_goal_tolerance`.")
    yaw_tolerance: float = Field(0.25, ge=0, le=1, description="Nav2's `yaw_goal_tolerance`.")
    stall_seconds: float = Field(
        45.0, gt=0, description="A drive is given up after this long without headway."
    )
    search_seconds: float = Field(600.0, gt=0, description="The budget of a search that names none.")

    @property
    def outline(self) -> list[tuple[float, float]]:
        if self.shape == "box":
            return [
                (x * self.length / 2, y * self.width / 2) for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))
            ]
        turns = [step * math.tau / 24 for step in range(24)]
        return [(self.width / 2 * math.cos(turn), self.width / 2 * math.sin(turn)) for turn in turns]

    frame: str = Field("", description="Its TF frame, with x forward. Without one: base_link, else body.")
    driver: Literal["none", "stretch", "spot"] = Field(
        "none", description="Whose state must be ready before the robot moves."
    )
    nav2_action: str = Field("navigate_to_pose", min_length=1, description="Nav2's NavigateToPose action.")
    nav2_seconds: float = Field(5.0, gt=0, description="How long Nav2 may take to appear, and to answer.")
    costmap_topic: str = Field("global_costmap/costmap", min_length=1, description="Nav2's global costmap.")
    head: Literal["fixed", "pan_tilt", "body"] = Field("fixed", description="What aims the camera.")
    head_action: str = Field(
        "head_controller/follow_joint_trajectory", min_length=1, description="Of a pan_tilt head."
    )
    head_joints: tuple[str, str] = Field(
        ("joint_head_pan", "joint_head_tilt"), description="They turn to the left, and upwards."
    )
    pan_range: tuple[float, float] = Field((-3.0, 3.0), description="Of the view, in radians to the left.")
    tilt_range: tuple[float, float] = Field((-1.2, 0.4), description="Of the view, in radians upwards.")
    resting_tilt: float = Field(-0.35, ge=-1.6, le=1.6, description="Of the view, while it drives.")
    sweep_tilts: tuple[float, ...] = Field((-0.6, -0.15), min_length=1, description="Of a look around.")
    sweep_step: float = Field(0.75, ge=0.1, le=3, description="The most radians between its views.")
    swing_limit: float = Field(
        0.0, ge=0, description="Frames are skipped while the head turns faster, in rad/s; 0 keeps all."
    )
    look_seconds: float = Field(30.0, gt=0, description="The longest wait for the mapper after a look.")

    arm_side: Literal["front", "right", "none"] = Field("front", description="Where the arm extends.")
    arm_reach: tuple[float, float] = Field(
        (0.35, 1.1), description="The nearest and farthest grip, level, from the robot's frame."
    )
    arm_heights: tuple[float, float] = Field((0.0, 1.4), description="The lowest and highest grip.")
    shoulder_height: float = Field(
        0.0, ge=0, le=3, description="A jointed arm reaches less far above and below it; 0 for a lift."
    )
    shoulder_offset: float = Field(0.0, ge=0, le=2, description="From the robot's frame, along the arm.")
    hand_turn: float = Field(
        1.57, ge=0, le=3.15, description="The most that a level hand turns from the arm's line."
    )
    gripper_width: float = Field(0.14, gt=0, le=1, description="Between the open fingers.")
    finger_length: float = Field(0.1, ge=0.03, le=0.5, description="From the palm to the tips.")
    finger_size: tuple[float, float] = Field((0.015, 0.03), description="A finger's thickness and breadth.")
    palm_size: tuple[float, float] = Field((0.1, 0.07), description="Across the fingers, and the other way.")
    payload: float = Field(2.0, ge=0, description="The most that it lifts, in kilograms.")
    push_limit: float = Field(15.0, ge=0, description="The most that it pushes or drags, in kilograms.")
    touch_load: float = Field(
        20.0,
        gt=0,
        description="The change of load that is a touch: newtons, or on Stretch wrist effort in %.",
    )
    grip_effort: float = Field(
        5.0, gt=0, le=100, description="Stretch's gripper holds something above it, in %."
    )
    give_seconds: float = Field(20.0, gt=0, le=120, description="How long it holds a thing out to a person.")

    @field_validator("arm_reach", "arm_heights")
    @classmethod
    def _rising(cls, pair: tuple[float, float]) -> tuple[float, float]:
        if not 0 <= pair[0] < pair[1] <= 5:
            raise ValueError("it needs a smaller and then a larger length, from 0 to 5 m")
        return pair

    @field_validator("finger_size", "palm_size")
    @classmethod
    def _hand_sized(cls, pair: tuple[float, float]) -> tuple[float, float]:
        if not all(0 < length <= 0.5 for length in pair):
            raise ValueError("it needs two lengths above 0, and up to 0.5 m")
        return pair

    @property
    def inner_radius(self) -> float:
        return self.width / 2 if self.shape == "round" else min(self.length, self.width) / 2
