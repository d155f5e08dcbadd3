"""The ways in which two fingers fit round a shape. z is up.

A hand's frame lies between the finger pads. x is the way in, and the fingers close along y.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from qsr.acting.settings import RobotSettings
from qsr.acting.shapes import Shape
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import corners
from qsr.geometry.fitting import UprightBox
from qsr.geometry.poses import transform

TIP = 0.02
"""From the hand's frame to the fingertips."""
PALM = 0.1
"""From the fingers' roots to the wrist."""
WAY_IN = 0.1
"""The hand comes straight in from this far back."""
_LEAST_BITE = 0.02
_OVER_SUPPORT = 0.012
_SPARE = 0.04
"""On each side of the object, where the gripper and the neighbours allow."""
_TURNS = 24

Side = Literal["above", "side"]


@dataclass(frozen=True, eq=False)
class Hold:
    pose: Floats
    """4x4, from the hand's frame."""
    side: Side
    width: float
    opening: float
    score: float


@dataclass(frozen=True)
class Holds:
    found: list[Hold]
    """Best first."""
    narrowest: float
    """The least opening that any way in needs, whatever stands near. Infinite if the fingers get no bite."""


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


def holds(shape: Shape, robot: RobotSettings) -> Holds:
    points = shape.points
    box, bottom = UprightBox.around(points), shape.bottom
    found, narrowest = [], math.inf
    for side, frame, deepest in _ways_in(box, bottom, robot):
        local = (points - frame[:3, 3]) @ frame[:3, :3]
        if (pinch := _pinch(local, robot, side, deepest, 0.005 + 1.5 * shape.error)) is None:
            continue
        offset, width, slant = pinch
        least = width + 2 * shape.error
        narrowest = min(narrowest, least)
        if least > robot.gripper_width:
            continue
        pose = frame.copy()
        pose[:3, 3] = transform(frame, offset)
        others = (shape.others - pose[:3, 3]) @ pose[:3, :3]
        for opening in np.linspace(min(width + 2 * _SPARE, robot.gripper_width), least, 3).tolist():
            if (room := room_round(others, shape.radii, robot, opening)) >= 0:
                lever = float(np.linalg.norm((pose[:3, 3] - box.center) * (1, 1, 0.4)))
                score = _score(room, (opening - width) / 2, slant, lever)
                found.append(Hold(pose, side, width, opening, score))
                break
    return Holds(sorted(found, key=lambda hold: -hold.score), narrowest)


def _ways_in(box: UprightBox, bottom: float, robot: RobotSettings) -> Iterator[tuple[Side, Floats, float]]:
    """Frames near the object's middle, and how far past each the fingertips may go."""
    lowest = bottom + _OVER_SUPPORT + max(robot.palm_size[1], robot.finger_size[1]) / 2
    heights = {max(box.bottom + share * box.size[2], lowest) for share in (0.35, 0.5, 0.7, 0.85)}
    for step in range(_TURNS):
        yaw = box.yaw + step * math.tau / _TURNS
        level, left = (
            np.array([math.cos(yaw), math.sin(yaw), 0]),
            np.array([-math.sin(yaw), math.cos(yaw), 0]),
        )
        for height in sorted(h for h in heights if h < box.top - 0.005):
            yield "side", hand_frame(level, left, np.array([*box.center[:2], height])), TIP
        if step < _TURNS // 2:
            for share in (0, -0.25, 0.25) if step == 0 else (0,):
                frame = hand_frame(np.array([0, 0, -1.0]), left, box.center + share * box.size[0] * level)
                yield "above", frame, min(TIP, box.center[2] - bottom - _OVER_SUPPORT)
                # A shallow hold, for a thing between lower ones.
                if box.size[2] > 0.08:
                    yield "above", frame, 0.04 - box.size[2] / 2


def hand_frame(way_in: Floats, closing: Floats, origin: Floats) -> Floats:
    frame = np.eye(4)
    frame[:3] = np.column_stack([way_in, closing, np.cross(way_in, closing), origin])
    return frame


def _pinch(
    local: Floats, robot: RobotSettings, side: Side, deepest: float, gap: float
) -> tuple[Floats, float, float] | None:
    """The hand's place in that frame, the width between its fingers, and the tangent of the faces' slant.

    Points up to `gap` beside the hand count, since the surface between them is not known.
    """
    x, _, z = local.T
    between = np.abs(z) <= robot.finger_size[1] / 2 + gap
    if not between.any():
        return None
    before_palm = np.abs(z) <= max(robot.palm_size[1], robot.finger_size[1]) / 2 + gap
    tips = min(deepest, x[before_palm].min() + robot.finger_length - 0.02)
    if tips - x[between].min() < _LEAST_BITE:
        return None
    # What lies just past the tips counts too: on a widening thing they would slip off.
    held = local[between & (x <= tips + (0.03 if side == "above" else 0.05))]
    low, high = held[:, 1].min(), held[:, 1].max()
    contacts = [held[held[:, 1] < low + 0.006], held[held[:, 1] > high - 0.006]]
    if max(contact[:, 0].min() for contact in contacts) > tips:
        return None
    apart = np.abs(contacts[1].mean(axis=0) - contacts[0].mean(axis=0))
    slant = float(apart[0 if side == "side" else 2] / max(high - low, 0.04))
    if slant > 0.5:
        return None
    return np.array([tips - TIP, (low + high) / 2, 0]), float(high - low), slant


def room_round(others: Floats, radii: Floats, robot: RobotSettings, opening: float) -> float:
    """Metres to spare round all that the hand sweeps as it comes in and closes."""
    swept = hand_boxes(robot, opening)[1:]
    swept[0, 1, 1] = -swept[0, 0, 1]
    swept[:, 0, 0] -= WAY_IN
    outside = np.maximum(np.maximum(swept[:, None, 0] - others, others - swept[:, None, 1]), 0)
    return float((np.linalg.norm(outside, axis=-1) - radii).min(initial=1.0))


def _score(room: float, spare: float, slant: float, lever: float) -> float:
    """1 for a square hold on the middle, with room outside the fingers and between them."""
    roomy, loose = min(room / 0.04, 1), min(spare / _SPARE, 1)
    return (0.6 + 0.4 * roomy) * (0.4 + 0.6 * loose) * (1 - slant) / (1 + 5 * lever)
