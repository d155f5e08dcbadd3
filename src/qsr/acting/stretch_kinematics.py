"""Stretch's joints for a pose of its hand, by the URDF of its dexterous wrist. z is up, from the floor.

The base cannot go sideways, so it turns on the spot, within its footprint, and the wrist turns back.
"""

import math
from typing import NamedTuple

from qsr.acting.arm import ArmFailure, Mishap
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Pose2

_AHEAD, _RIGHT, _UP = -0.0214, 0.145, 0.1337
"""From `base_link` to where the wrist's yaw and pitch axes cross, with the arm in and the lift down."""
_ALONG, _BELOW = 0.2698, 0.024
"""From there to between the pads of a level hand."""
_FINGER = 0.171
_STEEP = 0.995
_MOST_TURN = 1.2
_OVER_BASE = 0.45
"""The hand's height, at which what hangs from it clears the base."""
PAST_BASE = 0.12
"""The extension from which the hand may go lower."""
_RANGES = {
    "lift": (0.0, 1.09, "too low", "too high"),
    "extension": (0.0, 0.51, "too near", "too far"),
    "yaw": (-1.3, 1.6, "turned too far from the arm", "turned too far from the arm"),
    "pitch": (-math.pi / 2, 0.4, "tilted too far down", "tilted too far up"),
}


class Joints(NamedTuple):
    heading: float
    """Of the base."""
    lift: float
    extension: float
    yaw: float
    pitch: float
    roll: float


def solve(hand: Floats, base: Pose2, near_roll: float = 0.3) -> Joints:
    """Both are in one frame. The fingers are alike, so of two rolls it takes that nearer to `near_roll`.

    The default is not 0, or a pick and its place at a quarter turn could fall on different sides.
    """
    way_in, closing = hand[:3, 0], hand[:3, 1]
    steep = way_in[2] < -_STEEP
    pitch = -math.pi / 2 if steep else math.atan2(way_in[2], math.hypot(*way_in[:2]))
    out, facing = _ALONG * math.cos(pitch) + _BELOW * math.sin(pitch), math.atan2(way_in[1], way_in[0])
    x, y = hand[0, 3] - base.x, hand[1, 3] - base.y
    if not steep:
        x, y = x - out * math.cos(facing), y - out * math.sin(facing)
    aside = math.sqrt(max(x**2 + y**2 - _AHEAD**2, 0))
    turn = math.remainder(math.atan2(y, x) + math.atan2(aside, _AHEAD) - base.yaw, math.tau)
    along_arm = base.yaw + turn - math.pi / 2
    if steep:  # The roll alone turns a hand that points down.
        facing, aside = along_arm, aside - out
    left = closing[1] * math.cos(facing) - closing[0] * math.sin(facing)
    forward = closing[0] * math.cos(facing) + closing[1] * math.sin(facing)
    roll = math.atan2(closing[2] * math.cos(pitch) - forward * math.sin(pitch), left)
    joints = Joints(
        base.yaw + turn,
        float(hand[2, 3]) - _height(pitch),
        aside - _RIGHT,
        math.remainder(facing - along_arm, math.tau),
        pitch,
        math.remainder(roll - near_roll, math.pi) + near_roll,
    )
    if why := "not on the arm's side" if abs(turn) > _MOST_TURN else _objection(joints):
        raise ArmFailure(Mishap.OUT_OF_REACH, f"For Stretch, from where it stands, the grip is {why}.")
    return joints


def safe_lift(pitch: float) -> float:
    """The lowest at which the hand may pass over the base."""
    return _OVER_BASE - _height(pitch)


def finger_angle(gap: float) -> float:
    """The driver's `joint_gripper_finger_left`, for metres between the fingers."""
    return gap / 2 / _FINGER


def _height(pitch: float) -> float:
    return _UP + _ALONG * math.sin(pitch) - _BELOW * math.cos(pitch)


def _objection(joints: Joints) -> str:
    # The driver would clip a goal to its range, and report success.
    for name, (low, high, under, over) in _RANGES.items():
        if not low <= (value := getattr(joints, name)) <= high:
            return under if value < low else over
    return "too near the base" * (joints.extension < PAST_BASE and joints.lift < safe_lift(joints.pitch))
