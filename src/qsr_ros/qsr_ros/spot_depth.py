"""From one depth image to what a flat costmap should mark, and how far it may clear."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import minimum_filter1d

from qsr.acting.settings import RobotSettings
from qsr.geometry.arrays import Floats, Mask
from qsr.geometry.camera import Camera
from qsr.geometry.cells import cell_keys, one_per_cell
from qsr.geometry.poses import transform

_RANGE = 3.0
"""Metres. Beyond it, the floor's noise reaches the height of an obstacle."""
_STEP, _DROP, _HEADROOM = 0.15, 0.25, 0.1
_LEG_SWING, _ARM_RADIUS = 0.1, 0.16
_MOST_PIXELS = 30_000
_CELL = 0.05
_BEARING = math.radians(1)


@dataclass(frozen=True)
class Posture:
    """In the frame of the ground under the robot, whose z is the height above it."""

    camera: Floats
    body: Floats
    """4x4 poses."""
    arm: list[Floats]
    """Its joints from the shoulder to the hand, or none."""


def survey(depth: Floats, camera: Camera, posture: Posture, robot: RobotSettings) -> tuple[Floats, Floats]:
    """The obstacles, and the ends of the rays that cross only free floor: (N, 3) in the camera's frame."""
    stride = math.ceil(math.sqrt(depth.size / _MOST_PIXELS))
    seen = camera.unproject(depth)[::stride, ::stride].reshape(-1, 3)
    points, eye = transform(posture.camera, seen[seen[:, 2] > 0]), posture.camera[:3, 3]
    # Of stairs that lead down, the obstacle is where the ray went through the level of the floor.
    sunk = points[:, 2] < min(-_DROP, eye[2] - _DROP)
    points[sunk] = eye + (points[sunk] - eye) * (eye[2] / (eye[2] - points[sunk, 2:]))
    low = points[:, 2] < robot.height + _HEADROOM
    points, raised = points[low], (sunk | (points[:, 2] > _STEP))[low]
    floor, solid = points[~raised], _without_specks(points[raised])
    # What is taken for the robot is not marked, but may be a door frame, and so still ends the ray.
    ends = _free_ends(floor, solid, eye)
    near = np.linalg.norm(solid[:, :2] - eye[:2], axis=1) < _RANGE
    marks = solid[near & ~_is_robot(solid, posture, robot)]
    marks = marks[one_per_cell(marks * (1, 1, 0), _CELL / 2)]
    to_camera = np.linalg.inv(posture.camera)
    return transform(to_camera, marks), transform(to_camera, ends)


def _without_specks(points: Floats) -> Floats:
    _, which, counts = np.unique(cell_keys(points, 3 * _CELL), return_inverse=True, return_counts=True)
    return np.compress(counts[which] > 2, points, axis=0)


def _is_robot(points: Floats, posture: Posture, robot: RobotSettings) -> Mask:
    beside = np.abs(transform(np.linalg.inv(posture.body), points)[:, :2])
    own: Mask = (beside < np.array([robot.length, robot.width]) / 2 + _LEG_SWING).all(axis=1)
    for start, end in pairwise(posture.arm):
        link = end - start
        share = ((points - start) @ link / (link @ link + 1e-9)).clip(0, 1)
        own |= np.linalg.norm(points - start - share[:, None] * link, axis=1) < _ARM_RADIUS
    return own


def _free_ends(floor: Floats, solid: Floats, eye: Floats) -> Floats:
    """One for each bearing. Nav2's rays are flat: one to the floor behind a box would erase the box."""
    count = round(math.tau / _BEARING)
    seen, blocked = np.zeros(count), np.full(count, np.inf)
    for points, ranges, keep in ((floor, seen, np.maximum), (solid, blocked, np.minimum)):
        x, y = (points[:, :2] - eye[:2]).T
        keep.at(ranges, np.rint(np.arctan2(y, x) / _BEARING).astype(int) % count, np.hypot(x, y))
    # With no floor in view, a wall still shows that nothing stands before it.
    reach = np.where(np.isfinite(blocked), blocked - 1.5 * _CELL, seen).clip(max=_RANGE)
    # Lone rays slip past a table top seen edge-on, and under furniture at the edge of the view.
    reach = minimum_filter1d(reach, 5, mode="wrap")
    angles = _BEARING * np.flatnonzero(reach > 0)
    offsets = reach[reach > 0, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return np.column_stack([eye[:2] + offsets, np.zeros(len(angles))])
