"""Whether a thing in a simulated home can be picked up at all, by a search on its true mesh."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from qsr.acting.hand import hand_boxes, hand_frame, wrist_of
from qsr.acting.reach import facing, reaches_hand
from qsr.acting.settings import RobotSettings
from qsr.acting.simulated_arm import arm_is_free
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import FREE
from qsr.sim import handling
from qsr.sim.contact import Mesh
from qsr.sim.home import Home
from qsr.sim.objects import HomeObject
from qsr.sim.occupancy import occupancy

_SAMPLES = 150
_SPARE = 0.005


def can_be_grasped(home: Home, thing: HomeObject, robot: RobotSettings) -> bool:
    """Whether a level or downward hand takes it, from floor that the robot can get to."""
    places, whole = _standing_places(home, robot), Mesh.of(home)
    around, own = whole.near(thing.bounds, 0.4), Mesh(thing.triangles)
    whole = whole.near(thing.bounds, robot.arm_reach[1] + 0.4)
    for hand, opening in _candidates(own, robot):
        boxes = hand_boxes(robot, opening)
        # Most fail on the thing itself, which is quick to find.
        if any(map(own.moved(np.linalg.inv(hand)).in_box, boxes)):
            continue
        try:
            if handling.pick(home, hand, boxes, around)[0].id != thing.id:
                continue
        except handling.Failed:
            continue
        wrist = wrist_of(robot, hand)
        near = places[np.linalg.norm(places - wrist[:2], axis=1) <= robot.arm_reach[1]]
        bases = (facing(robot, place, wrist) for place in near[:: len(near) // 100 + 1])
        if any(reaches_hand(robot, base, hand) and arm_is_free(whole, robot, base, hand) for base in bases):
            return True
    return False


def _standing_places(home: Home, robot: RobotSettings) -> Floats:
    """Where it is still clear of everything if it stops off by its tolerance."""
    grid = occupancy(home, 0.03, robot.height)
    clearance = grid.distance_to(grid.cells != FREE)
    _, regions = cv2.connectedComponents((clearance >= robot.inner_radius).view(np.uint8))
    largest = regions == np.bincount(regions[regions > 0], minlength=2).argmax()
    return grid.points(largest & (clearance >= robot.inner_radius + robot.goal_tolerance))


def _candidates(own: Mesh, robot: RobotSettings) -> Iterator[tuple[Floats, float]]:
    """Hands and their openings, with one finger by a steep face and the other by a face behind that."""
    rng = np.random.default_rng(0)
    areas = np.linalg.norm(np.cross(*(own.corners[:, 1:] - own.corners[:, :1]).transpose(1, 0, 2)), axis=1)
    if not (weights := areas * (np.abs(own.normals[:, 2]) < 0.57)).any():
        return
    for at in rng.choice(len(weights), _SAMPLES, p=weights / weights.sum()):
        point = rng.dirichlet(np.ones(3)) @ own.corners[at]
        inward = -own.normals[at] * (1, 1, 0) / math.hypot(*own.normals[at, :2])
        starts = point + np.outer([robot.gripper_width - 2 * _SPARE, 0.04], inward)
        widths = np.linalg.norm(starts - point, axis=1) - own.cast(starts, -inward)[0]
        level = np.cross(inward, (0, 0, 1))
        for width in np.unique(widths[widths > 0.002].round(3)).tolist():
            for way_in in (np.array([0, 0, -1.0]), level, -level):
                hand = hand_frame(way_in, inward, point + inward * width / 2)
                yield hand, min(width + 0.04, robot.gripper_width)
