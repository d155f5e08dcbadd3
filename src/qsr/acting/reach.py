"""Whether the arm reaches a point, and from which free pose of the base. All is in a frame whose z is up."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from qsr.acting import spot_kinematics, stretch_kinematics
from qsr.acting.approach import in_sight, on_its_side, rounded, spread
from qsr.acting.arm import ArmFailure
from qsr.acting.hand import wrist_of
from qsr.acting.robot import Code, Halt
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import RESOLUTION, Solids
from qsr.acting.terrain import Terrain
from qsr.errors import MapError
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull
from qsr.geometry.grids import FREE, INSCRIBED, Grid, Pose2
from qsr.geometry.poses import turn_about

_BEARINGS = {"front": 0.0, "right": -math.pi / 2, "none": 0.0}
_OPEN_MARGIN = 2.5
_MOST_OPEN_AREA = 40_000.0
_MOST_CANDIDATES = 400


@dataclass(frozen=True)
class Reach:
    pose: Pose2
    """Of the base, turned so that the arm points at the point."""
    distance: float
    """From the robot's frame to the point, seen from above."""
    path_length: float
    cost: float


class OutOfReach(Exception):
    """Its text continues "I cannot reach the mug: "."""


def arm_terrain(
    solids: Solids, robot: RobotSettings, start: Pose2 | None = None, costmap: Grid | None = None
) -> Terrain:
    """As `Terrain`, but with neither a costmap nor a mapped floor, all that no box covers counts as free.

    Without a `start`, the robot is in the middle of the largest free space.
    """
    grid = costmap or (solids.costmap() if len(solids.floor) else _open_floor(solids, start))
    if grid is not None and start is None:
        start = _in_the_open(grid, solids, robot)
    return Terrain(grid, solids, robot, start or Pose2(0, 0))


def span(robot: RobotSettings, height: float) -> tuple[float, float] | None:
    """The nearest and farthest grip at this height above the floor, or None if there is none."""
    (near, far), (low, high) = robot.arm_reach, robot.arm_heights
    # A map's floor is a few centimetres uncertain.
    if robot.arm_side == "none" or not low - 0.05 <= height <= high:
        return None
    if robot.shoulder_height:
        squared = (far - robot.shoulder_offset) ** 2 - (height - robot.shoulder_height) ** 2
        far = robot.shoulder_offset + math.sqrt(squared) if squared > 0 else 0.0
    return (near, far) if near < far else None


def reaches(robot: RobotSettings, base: Pose2, point: ArrayLike, floor_height: float = 0.0) -> bool:
    """Whether the arm is long enough, and on the right side to within Nav2's tolerances. Nothing blocks."""
    x, y, z = np.asarray(point, float).tolist()
    if (limits := span(robot, z - floor_height)) is None:
        return False
    distance = math.hypot(x - base.x, y - base.y)
    askew = math.remainder(math.atan2(y - base.y, x - base.x) - arm_heading(robot, base), math.tau)
    slack = robot.yaw_tolerance + math.atan2(robot.goal_tolerance, distance) + 0.01
    return limits[0] - 0.002 <= distance <= limits[1] + 0.002 and abs(askew) <= slack


def reaches_hand(robot: RobotSettings, base: Pose2, hand: Floats, floor_height: float = 0.0) -> bool:
    """As `reaches`, for the 4x4 pose of a hand, which the wrist must be able to turn to."""
    wrist, along = wrist_of(robot, hand), arm_heading(robot, base)
    # The reach is that of a straight hand, so this is where one would be on the same wrist.
    straight = wrist + math.dist(wrist, hand[:3, 3]) * np.array([math.cos(along), math.sin(along), 0])
    return (
        wrist_turn(robot, base, hand) <= robot.hand_turn
        and reaches(robot, base, straight, floor_height)
        and _has_joints_for(robot, base, turn_about(np.zeros(3), 0, np.array([0, 0, -floor_height])) @ hand)
    )


def _has_joints_for(robot: RobotSettings, base: Pose2, hand: Floats) -> bool:
    """Where the arm's kinematics are known, its driver's adapter would refuse what they rule out."""
    try:
        if robot.driver == "stretch":
            stretch_kinematics.solve(hand, base)
        elif robot.driver == "spot":
            body = turn_about(np.zeros(3), base.yaw, np.array([base.x, base.y, robot.base_height]))
            spot_kinematics.check_reach(hand, body)
    except ArmFailure:
        return False
    return True


def wrist_turn(robot: RobotSettings, base: Pose2, hand: Floats) -> float:
    """How far a level hand is turned from the arm's line; 0 for one that points down."""
    x, y, z = hand[:3, 0]
    return 0.0 if z < -0.7 else abs(math.remainder(arm_heading(robot, base) - math.atan2(y, x), math.tau))


def arm_lines(
    robot: RobotSettings, base: Pose2, hand: Floats, floor_height: float = 0.0
) -> tuple[Floats, Floats]:
    """(3, 3) points on the robot's axis, and the wrist. The arm needs a free line from any one of them."""
    wrist = wrist_of(robot, hand)
    heights = np.linspace(wrist[2], floor_height + robot.height, 3)
    return np.column_stack([np.tile(base.position, (3, 1)), heights]), wrist


def facing(robot: RobotSettings, position: Floats, point: Floats) -> Pose2:
    """The base at x, y, turned so that the arm points at the point."""
    x, y = point[:2] - position
    return Pose2(float(position[0]), float(position[1]), math.atan2(y, x) - _BEARINGS[robot.arm_side])


def arm_heading(robot: RobotSettings, base: Pose2) -> float:
    return base.yaw + _BEARINGS[robot.arm_side]


def base_poses(terrain: Terrain, point: ArrayLike, *, body: Floats | None = None) -> list[Reach]:
    """Up to five, best first and half a metre apart. Never none: it raises `OutOfReach` with the reason.

    `body` are the (N, 3) corners of the object that the point is in, which is no obstacle to the arm.
    """
    found = every_base_pose(terrain, point, body=body)
    positions = np.array([one.pose[:2] for one in found])
    return [found[at] for at in spread(positions, list(range(len(found))))]


def every_base_pose(terrain: Terrain, point: ArrayLike, *, body: Floats | None = None) -> list[Reach]:
    """As `base_poses`, but up to 400 that lie side by side."""
    robot, solids, point = terrain.robot, terrain.solids, np.asarray(point, float)
    near, far = _limits(robot, point[2] - solids.floor_height)
    grid = terrain.grid.window(point[None, :2], far)
    positions = grid.points((grid.cells >= FREE) & (grid.cells < INSCRIBED))
    distances = np.linalg.norm(point[:2] - positions, axis=1)
    within = (distances >= near) & (distances <= far)
    positions, distances = positions[within], distances[within]
    yaws = np.arctan2(*(point[:2] - positions).T[::-1]) - _BEARINGS[robot.arm_side]
    room = terrain.room(positions, yaws, snug=True) if len(positions) else distances
    if not (room >= 0).any():
        raise OutOfReach(f"the robot has no room to stand within its arm's reach of {far:.2f} m")
    lengths = terrain.routes.lengths(positions)
    usable = np.flatnonzero((room >= 0) & np.isfinite(lengths))
    if not len(usable):
        raise OutOfReach("no way that is wide enough leads there")
    usable = usable[:: len(usable) // _MOST_CANDIDATES + 1]
    targets = np.tile(point[:2], (len(positions), 1))
    usable = usable[on_its_side(grid, solids, positions, targets, usable)]
    box = hull(point[None] if body is None else np.vstack([body, point]))
    usable = usable[in_sight(solids, box, positions[usable], targets[usable], box[1, 2] + 0.12)]
    if not len(usable):
        raise OutOfReach("a wall or furniture is in the arm's way from every place nearby")
    # The point should stay in reach if Nav2 stops a little off.
    spare = np.minimum(distances - near, far - distances)
    costs = lengths + 10 * np.maximum(robot.goal_tolerance + 0.1 - spare, 0) + 3 * np.maximum(0.1 - room, 0)
    return [
        Reach(
            Pose2(*rounded(*positions[at], math.remainder(yaws[at], math.tau))),
            *rounded(distances[at], lengths[at], costs[at]),
        )
        for at in usable[np.argsort(costs[usable], kind="stable")]
    ]


def _limits(robot: RobotSettings, height: float) -> tuple[float, float]:
    if robot.arm_side == "none":
        raise OutOfReach("this robot has no arm")
    if (limits := span(robot, height)) is None:
        side = "high" if height > sum(robot.arm_heights) / 2 else "low"
        raise OutOfReach(f"at {height:.2f} m above the floor it is too {side} for the arm")
    return limits


def _open_floor(solids: Solids, start: Pose2 | None) -> Grid:
    mapped = np.concatenate([solids.wall, solids.things, solids.boxes.reshape(-1, 3)])[:, :2]
    points = mapped if start is None and len(mapped) else np.vstack([mapped, (start or (0, 0))[:2]])
    if np.prod(np.ptp(points, axis=0) + 2 * _OPEN_MARGIN) > _MOST_OPEN_AREA:
        raise MapError(f"the map and the robot span more than {_MOST_OPEN_AREA:,.0f} square metres")
    return Grid.around(points, RESOLUTION, _OPEN_MARGIN, FREE)


def _in_the_open(grid: Grid, solids: Solids, robot: RobotSettings) -> Pose2:
    blocked = (grid.cells < FREE) | (grid.cells >= INSCRIBED) | solids.in_the_way(grid)
    blocked[[0, -1]] = blocked[:, [0, -1]] = True
    clearance = grid.distance_to(blocked)
    count, regions = cv2.connectedComponents((clearance >= robot.inner_radius).view(np.uint8))
    if count < 2:
        raise Halt(Code.UNREACHABLE, "The robot fits nowhere on the free floor.")
    largest = regions == np.bincount(regions.ravel())[1:].argmax() + 1
    row, column = np.unravel_index((clearance * largest).argmax(), largest.shape)
    return Pose2(*grid.center([column, row]).tolist())
