"""The ways in which a hand fits on a shape among its neighbours, ranked. z is up."""

import math
from dataclasses import dataclass

import numpy as np

from qsr.acting.hand import Side, room_round
from qsr.acting.pinches import pinches
from qsr.acting.settings import RobotSettings
from qsr.acting.shapes import Shape
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull

_SPARE = 0.04
"""On each side of the object, where the gripper and the neighbours allow."""
_FROM_THE_SIDE = 0.85
"""A hand from above sweeps less that was not seen, and can set the thing down at any turn."""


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


def holds(shape: Shape, robot: RobotSettings) -> Holds:
    center, found, narrowest = hull(shape.points).mean(axis=0), [], math.inf
    # A far side that is only mirrored may be well off.
    guess = 0.02 * (len(shape.unseen) > 0 and not shape.round)
    for pinch in pinches(shape, robot):
        pose, width, least = pinch.pose, pinch.width, pinch.width + 2 * shape.error
        if least > pinch.widest:
            continue
        narrowest = min(narrowest, least)
        if least > robot.gripper_width:
            continue
        others = (shape.others - pose[:3, 3]) @ pose[:3, :3]
        for opening in np.linspace(
            min(width + 2 * (_SPARE + guess), robot.gripper_width, pinch.widest), least, 3
        ).tolist():
            if (room := room_round(others, shape.radii, robot, opening)) >= 0:
                lever = float(np.linalg.norm((pose[:3, 3] - center) * (1, 1, 0.4)))
                score = pinch.trust * _score(room, (opening - width) / 2, pinch.slant, lever)
                score *= _FROM_THE_SIDE if pinch.side == "side" else 1
                found.append(Hold(pose, pinch.side, width, opening, score))
                break
    return Holds(sorted(found, key=lambda hold: -hold.score), narrowest)


def _score(room: float, spare: float, slant: float, lever: float) -> float:
    """1 for a square hold on the middle, with room outside the fingers and between them."""
    roomy, loose = min(room / 0.04, 1), min(spare / _SPARE, 1)
    return (0.6 + 0.4 * roomy) * (0.4 + 0.6 * loose) * (1 - slant) / (1 + 5 * lever)
