"""The shape of a two-fingered hand.

A hand's frame lies between the finger pads. x is the way in, and the fingers close along y.
"""

from typing import Literal

import numpy as np

from qsr.acting.settings import RobotSettings
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import corners
from qsr.geometry.poses import transform

TIP = 0.02
"""From the hand's frame to the fingertips."""
PALM = 0.1
"""From the fingers' roots to the wrist."""
WAY_IN = 0.1
"""The hand comes straight in from this far back."""

Side = Literal["above", "side"]


def hand_boxes(robot: RobotSettings, opening: float) -> Floats:
    """(3, 2, 3): the low and high corners of each finger and of the palm, in the hand's frame."""
    (thickness, breadth), root = robot.finger_size, TIP - robot.finger_length
    inner, outer, (across, up) = opening / 2, opening / 2 + thickness, np.array(robot.palm_size) / 2
    return np.array(
        [
            [(root, inner, -breadth / 2), (TIP, outer, breadth / 2)],
            [(root, -outer, -breadth / 2), (TIP, -inner, breadth / 2)],
            [(root - PALM, -across, -up), (root, across, up)],
        ]
    )


def hand_corners(robot: RobotSettings, pose: Floats, opening: float) -> Floats:
    """(3, 8, 3): the corners of the same, for a hand at `pose`."""
    boxes = hand_boxes(robot, opening)
    return transform(pose, corners(boxes.mean(axis=1), boxes[:, 1] - boxes[:, 0]))


def wrist_of(robot: RobotSettings, pose: Floats) -> Floats:
    wrist: Floats = pose[:3, 3] - (robot.finger_length - TIP + PALM) * pose[:3, 0]
    return wrist


def hand_frame(way_in: Floats, closing: Floats, origin: Floats) -> Floats:
    frame = np.eye(4)
    frame[:3] = np.column_stack([way_in, closing, np.cross(way_in, closing), origin])
    return frame


def room_round(others: Floats, radii: Floats, robot: RobotSettings, opening: float) -> float:
    """Metres to spare round all that the hand sweeps as it comes in and closes."""
    swept = hand_boxes(robot, opening)[1:]
    swept[0, 1, 1] = -swept[0, 0, 1]
    swept[:, 0, 0] -= WAY_IN
    outside = np.maximum(np.maximum(swept[:, None, 0] - others, others - swept[:, None, 1]), 0)
    return float((np.linalg.norm(outside, axis=-1) - radii).min(initial=1.0))
