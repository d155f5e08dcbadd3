"""Poses for Spot's `hand` frame, by its URDF. The robot finds its own joint angles.

That frame's x is the way in. One finger opens towards +z, and the jaw opposite is fixed.
"""

import math

import numpy as np

from qsr.acting.arm import ArmFailure, Mishap
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import transform

_BEHIND_PADS, _OVER_JAW, _TO_WRIST = 0.02, 0.036, 0.19557
_FINGER, _HINGE_OVER_JAW = 0.128, 0.0506
_SHOULDER = np.array([0.292, 0.0, 0.188])
_REACH = 0.73
"""From the shoulder to the wrist, of 0.749 m with the elbow straight."""
_NOSE, _BACK = 0.5, 0.22
"""Along the body's x and z, with room for the hand."""
_PAST_NOSE = 0.78
_STEEP = 0.995
_MOST_BEARING = 1.2

OFFER = np.array([0.75, 0.0, 0.4])
"""Where it holds a thing out, in the body's frame."""


def hand_frame(grip: Floats, gap: float, body: Floats) -> Floats:
    """For an order's hand, with the fixed jaw `gap` / 2 to its side. All poses are in one frame, z up."""
    way_in, opens = grip[:3, 0], grip[:3, 1]
    # Pointing down, the finger must not face the body, or the wrist would roll past its stop.
    # No other hand is turned over, since a thing could then be put down on its head.
    if way_in[2] < -_STEEP and opens[:2] @ (grip[:3, 3] - transform(body, _SHOULDER))[:2] < 0:
        opens = -opens
    pose = np.eye(4)
    place = grip[:3, 3] - _BEHIND_PADS * way_in + (_OVER_JAW - gap / 2) * opens
    pose[:3] = np.column_stack([way_in, np.cross(opens, way_in), opens, place])
    return pose


def finger_degrees(gap: float) -> float:
    """The driver's `gripper_angle`, for metres between the fingertip and the jaw."""
    raised = math.asin(min((gap - _HINGE_OVER_JAW) / _FINGER, 1)) + math.asin(_HINGE_OVER_JAW / _FINGER)
    return min(max(math.degrees(raised), 0.0), 90.0)


def check_reach(hand: Floats, body: Floats) -> None:
    local = np.linalg.inv(body) @ hand
    place, wrist = local[:3, 3], local[:3, 3] - _TO_WRIST * local[:3, 0]
    objections = {
        "too far": np.linalg.norm(wrist - _SHOULDER) > _REACH,
        "not in front": abs(math.atan2(place[1], place[0] - _SHOULDER[0])) > _MOST_BEARING,
        "too near the body": any(x < _NOSE and z < _BACK for x, _, z in (place, wrist)),
    }
    if why := next((text for text, holds in objections.items() if holds), ""):
        raise ArmFailure(Mishap.OUT_OF_REACH, f"For Spot, from where it stands, the grip is {why}.")


def corners(stowed: Floats, hand: Floats, body: Floats) -> list[Floats]:
    """Of the way out from the one pose to the other, which keeps near the body until it is at its height."""
    start, end = (transform(np.linalg.inv(body), pose[:3, 3]) for pose in (stowed, hand))
    places = [(*start[:2], end[2])]
    if end[2] < start[2]:
        out = end[:2] * min(_PAST_NOSE / max(end[0], 1e-6), 1)
        places = [(*out, start[2]), (*out, end[2])]
    poses = np.tile(hand, (len(places), 1, 1))
    poses[:, :3, 3] = transform(body, np.array(places))
    return list(poses)
