"""Where to stand for an object: near it, facing it, in sight of it and clear of everything."""

from dataclasses import dataclass

import cv2
import numpy as np

from qsr.acting.solids import Solids, is_place
from qsr.acting.terrain import Terrain, opaque
from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.boxes import hull, inside
from qsr.geometry.grids import FREE, INSCRIBED, Grid, Pose2, along
from qsr.geometry.poses import make_pose, yaw_of
from qsr.scene.extents import object_corners
from qsr.scene.records import ObjectId, SceneObject

MOST_POSES = 5
_APART = 0.5
"""Metres between two poses that are worth trying in turn."""
_MOST_CANDIDATES = 1000
_VOXEL = 0.06
_MISALIGNMENT = 0.2
"""How deep inside the costmap's obstacles the near side of an object may seem to lie."""


@dataclass(frozen=True)
class Approach:
    id: ObjectId
    pose: Pose2
    gap: float
    """Metres from the robot's frame to the object's box, seen from above."""
    path_length: float
    cost: float


class NoApproach(Exception):
    """Its text continues "I cannot get to the mug: "."""


def approaches(terrain: Terrain, item: SceneObject) -> list[Approach]:
    """Best first, and never none: it raises `NoApproach` with the reason."""
    robot, corners = terrain.robot, object_corners([item])[0]
    if not -1 < corners[:, 2].min() - terrain.solids.floor_height < 2.6 + robot.height / 2:
        raise NoApproach("it is on another storey")
    if is_place(item):
        return _onto(terrain, item)
    grid = terrain.grid.window(corners[:, :2], robot.stand_off)
    positions = grid.points((grid.cells >= FREE) & (grid.cells < INSCRIBED))
    nearest = _nearest(corners, positions)
    gaps = np.linalg.norm(nearest - positions, axis=1)
    kept = np.flatnonzero((gaps > robot.inner_radius) & (gaps <= robot.stand_off))
    if not len(kept):
        raise NoApproach(f"the costmap has no free floor within {robot.stand_off:g} m of it")
    positions, nearest, gaps = positions[kept], nearest[kept], gaps[kept]
    yaws = np.arctan2(*(item.center[:2] - positions).T[::-1])
    room, lengths = terrain.room(positions, yaws), terrain.routes.lengths(positions)
    # The box may hold more than was seen of the object.
    if corners[:, 2].min() < terrain.solids.top:
        nose = (robot.length if robot.shape == "box" else robot.width) / 2
        room = np.minimum(room, gaps - nose - robot.goal_tolerance)
    if not (room >= 0).any():
        raise NoApproach(f"the robot does not fit anywhere within {robot.stand_off:g} m of it")
    usable = np.flatnonzero((room >= 0) & np.isfinite(lengths))
    if not len(usable):
        raise NoApproach("no way that is wide enough leads there")
    usable = usable[:: len(usable) // _MOST_CANDIDATES + 1]
    # Even if Nav2 stops short, the robot should be well within the stand-off.
    comfortable = robot.stand_off - robot.goal_tolerance - 0.33
    askew = np.abs(np.sin(np.arctan2(*(nearest - positions).T[::-1]) - yaws))
    too_far = 6 * np.maximum(gaps - comfortable, 0) + 60 * np.maximum(gaps - comfortable - 0.1, 0)
    costs = lengths + too_far + 3 * np.maximum(0.1 - room, 0) + 0.5 * askew
    usable = usable[on_its_side(grid, terrain.solids, positions, nearest, usable)]
    eye = terrain.solids.floor_height + robot.camera_height
    usable = usable[in_sight(terrain.solids, hull(corners), positions[usable], nearest[usable], eye)]
    if not len(usable):
        raise NoApproach("a wall or furniture hides it from every place nearby that the robot can reach")
    return [
        Approach(
            item.id, Pose2(*rounded(*positions[at], yaws[at])), *rounded(gaps[at], lengths[at], costs[at])
        )
        for at in spread(positions, usable[np.argsort(costs[usable], kind="stable")].tolist())
    ]


def gap_to(item: SceneObject, position: Floats) -> float:
    return float(np.linalg.norm(_nearest(object_corners([item])[0], position[None])[0] - position))


def _onto(terrain: Terrain, place: SceneObject) -> list[Approach]:
    """A named place is stood on, the way that it was taught."""
    center, yaw = np.array(place.center[:2]), yaw_of(make_pose(place.center, place.orientation))
    grid = terrain.grid.window(center[None], terrain.robot.stand_off)
    positions = np.vstack([center, grid.points(grid.cells >= FREE)])
    gaps, lengths = np.linalg.norm(positions - center, axis=1), terrain.routes.lengths(positions)
    fits = (terrain.room(positions, np.full(len(gaps), yaw)) >= 0) & (gaps <= terrain.robot.stand_off)
    usable = np.flatnonzero(fits & np.isfinite(lengths))
    lines = along(center, positions[usable], grid.resolution / 2)
    usable = usable[~terrain.grid.sample(terrain.opaque, lines).any(axis=1)]
    if not len(usable):
        raise NoApproach("the robot does not fit there, or no way leads there")
    return [
        Approach(place.id, Pose2(*rounded(*positions[at], yaw)), *rounded(gaps[at], lengths[at], lengths[at]))
        for at in spread(positions, usable[np.argsort(gaps[usable], kind="stable")].tolist())
    ]


def _nearest(corners: Floats, positions: Floats) -> Floats:
    """For each position, the nearest point of a box seen from above."""
    middle = corners[:, :2].mean(axis=0)
    center, sides, degrees = cv2.minAreaRect((corners[:, :2] - middle).astype(np.float32))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    axes, half = np.array([[cos, sin], [-sin, cos]]), np.array(sides) / 2
    nearest: Floats = ((positions - middle - center) @ axes.T).clip(-half, half) @ axes + middle + center
    return nearest


def on_its_side(grid: Grid, solids: Solids, positions: Floats, nearest: Floats, usable: Ints) -> Mask:
    """Whether no wall lies between. An object that seems sunk in one is on its thinner side."""
    walls, step = opaque(grid, solids), grid.resolution / 2

    def thickness(at: Ints) -> tuple[Floats, Floats]:
        lines = along(nearest[at], positions[at], step)
        distances = np.outer(
            np.linalg.norm(positions[at] - nearest[at], axis=1), np.linspace(0, 1, lines.shape[1])
        )
        crossed = grid.sample(walls, lines)
        return crossed.sum(axis=1) * distances[:, 1], (crossed * distances).max(axis=1)

    least = thickness(np.arange(0, len(positions), len(positions) // 500 + 1))[0].min()
    crossed, farthest = thickness(usable)
    clear: Mask = (crossed <= least + 1.1 * step * (least > 0)) & (farthest < _MISALIGNMENT)
    return clear


def in_sight(solids: Solids, box: Floats, positions: Floats, nearest: Floats, eye: float) -> Mask:
    """Whether a line from the height `eye` meets an upright box's middle or top, past the mapped solids."""
    eyes = np.column_stack([positions, np.full(len(positions), eye)])
    low, high = hull(np.vstack([eyes, box]), _VOXEL)
    filled = np.zeros(((high - low) // _VOXEL).astype(int) + 1, bool)
    points = np.concatenate([solids.things, solids.wall])
    points = points[inside(points, np.array([[low, high]]))[:, 0]]
    filled[tuple(((points - low) // _VOXEL).astype(int).T)] = True
    others = hull(solids.boxes)
    # A bookcase's box is no obstacle to seeing a book in it, nor a table's to what lies on it.
    blocks = ~inside(box.mean(axis=0)[None], hull(solids.boxes, 0.1))[0] & (others[:, 0] < high).all(axis=1)
    for first, last in (
        ((others[blocks & (others[:, 1] > low).all(axis=1)] - low) / _VOXEL).round().clip(0).astype(int)
    ):
        filled[tuple(map(slice, first, last))] = True
    seen = np.zeros(len(eyes), bool)
    for spot in (nearest, (nearest + box.mean(axis=0)[:2]) / 2):
        for height in (box[:, 2].mean(), box[1, 2]):
            lines = along(eyes[~seen], np.column_stack([spot, np.full(len(spot), height)])[~seen], _VOXEL / 2)
            hits = filled[tuple(np.moveaxis(((lines - low) // _VOXEL).astype(int), -1, 0))]
            own = ((lines > box[0] - 0.1) & (lines < box[1] + 0.1)).all(axis=2)
            seen[~seen] = ~(hits & ~own).any(axis=1)
    return seen


def spread(positions: Floats, ranked: list[int]) -> list[int]:
    chosen: list[int] = []
    while ranked and len(chosen) < MOST_POSES:
        chosen.append(ranked[0])
        far = np.linalg.norm(positions[ranked] - positions[ranked[0]], axis=1) > _APART
        ranked = np.compress(far, ranked).tolist()
    return chosen


def rounded(*values: float) -> list[float]:
    return [round(float(value), 3) + 0.0 for value in values]
