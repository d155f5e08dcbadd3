"""The planner's search for a way to push or drag furniture, and for what must leave that way."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from qsr.acting.approach import spread
from qsr.acting.reach import OutOfReach, every_base_pose, reaches
from qsr.acting.tasks.limits import against_moving
from qsr.acting.tasks.routing import winding_ways
from qsr.acting.tasks.site import Site, sweep
from qsr.acting.tasks.spots import far_apart
from qsr.acting.tasks.world import World
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Pose2, along
from qsr.geometry.routes import path_length

_METRES_PER_BLOCKER = 3.0
_STAGING = 3.5
_SECTOR = math.tau / 12
_MOST_ENDS = 24


class Push(NamedTuple):
    way: Floats
    """(N, 2) corners."""
    pose: Pose2
    """Where the robot takes hold. It keeps that offset all the way."""
    blockers: tuple[int, ...]

    @property
    def cost(self) -> float:
        return path_length(self.way) + _METRES_PER_BLOCKER * len(self.blockers)


def holds(site: Site, world: World, row: int, pose: Pose2) -> list[Pose2]:
    """Poses from which the arm reaches a side of the piece."""
    terrain, body = site.terrain(world, pose), world.corners([row])[0]
    outline = world.outlines([row])[0]
    height = grip_height(site, world, row)
    # Where it really stands, no error of a drive comes on top.
    is_here = site.has_start and pose == site.start and grip_point(site, world, row, pose) is not None
    poses: list[Pose2] = []
    for middle in (outline + np.roll(outline, 1, axis=0)) / 2:
        with suppress(OutOfReach):
            poses += [one.pose for one in every_base_pose(terrain, (*middle, height), body=body)]
    # One from each direction. The nearest sweep least floor.
    poses.sort(key=lambda one: (site.is_shunned(one), math.dist(one[:2], world.xy[row])))
    bearings = [round(math.atan2(*(one.position - world.xy[row])[::-1]) / _SECTOR) for one in poses]
    firsts = np.sort(np.unique(bearings, return_index=True)[1])
    return [pose] * (is_here and not site.is_shunned(pose)) + [poses[at] for at in firsts]


def grip_point(site: Site, world: World, row: int, pose: Pose2) -> Floats | None:
    """The nearest point of its sides that the arm reaches."""
    rim, height = sweep(world.outlines([row])[0, [0, 1, 2, 3, 0]]), grip_height(site, world, row)
    points = (np.append(at, height) for at in rim[np.linalg.norm(rim - pose.position, axis=1).argsort()])
    return next((point for point in points if reaches(site.robot, pose, point, world.floor)), None)


def grip_height(site: Site, world: World, row: int) -> float:
    return float(min(world.high[row], world.floor + sum(site.robot.arm_heights) / 2))


def best_push(
    site: Site,
    world: World,
    row: int,
    ends: Floats,
    poses: list[Pose2],
    *,
    may_clear: bool,
    anchor: int | None = None,
) -> Push | None:
    """The `anchor`, which it is to end next to, is never cleared away."""
    best = None
    for end in islice(far_apart(ends, 0.3), _MOST_ENDS):
        for way in _ways(world, row, end[:2]):
            for push in _pushes(site, world, row, way, poses):
                is_allowed = (may_clear or not push.blockers) and anchor not in push.blockers
                if is_allowed and (best is None or push.cost < best.cost):
                    best = push
        if best and not best.blockers:
            return best
    winding = winding_ways(site, world, row, ends[:, :2], poses, site.margin + 0.02) if len(ends) else ()
    pushes = (push for way, pose in winding for push in _pushes(site, world, row, way, [pose]))
    free = next((push for push in pushes if not push.blockers), None)
    return free if free and (best is None or free.cost < best.cost) else best


def in_two_stages(
    site: Site, world: World, row: int, ends: Floats, poses: list[Pose2]
) -> tuple[Push, Push] | None:
    """Out into the open, and on from there with the robot on another side. Nothing is cleared for it."""
    grid = site.grid.window(world.xy[[row]], _STAGING)
    spots = grid.points(np.ones(grid.cells.shape, bool))
    spots = spots[::2]
    spots = spots[site.grid.sample(site.wall_distance, along(world.xy[row], spots, 0.1)[:, 3:]).all(axis=1)]
    room = site.grid.sample(site.terrain(world, poses[0]).clearance, spots)
    order = np.argsort(0.1 * np.linalg.norm(spots - world.xy[row], axis=1) - room.clip(0, 1.2))
    for at in spread(spots, order[room[order] > world.half[row].max() + site.margin].tolist()):
        middle, later = np.append(spots[at], world.center(row)[2]), world.copy()
        if first := best_push(site, world, row, middle[None], poses, may_clear=False):
            later.xy[[row, *world.loads(row)]] += spots[at] - world.xy[row]
            pose = Pose2(*(first.pose.position + spots[at] - world.xy[row]).tolist())
            if second := best_push(site, later, row, ends, holds(site, later, row, pose), may_clear=False):
                return first, second
    return None


def _ways(world: World, row: int, end: Floats) -> Iterator[Floats]:
    """Straight, or with a corner: along the piece's sides, or first backing away from where it stands."""
    start = world.xy[row]
    yield np.array([start, end])
    for side in world.sides[row]:
        for distance in (float((end - start) @ side), 0.7, -0.7):
            if abs(distance) > 0.1 and np.linalg.norm(start + side * distance - end) > 0.1:
                yield np.array([start, start + side * distance, end])


def _pushes(site: Site, world: World, row: int, way: Floats, poses: list[Pose2]) -> Iterator[Push]:
    spots, own = sweep(way), {row, *world.loads(row)}
    others = np.array([o for o in world.around(row, spots, world.low[row]) if o not in own], np.intp)
    gaps = world.gaps(row, spots, others)
    # It may leave a neighbour that it touches, but come no closer than it begins or ends.
    least = np.minimum(np.minimum(gaps[0], gaps[-1].clip(0.01)) - 0.002, site.margin)
    hit = set(others[(gaps < least).any(axis=0)].tolist())
    if _blockers(site, world, hit) is None or not site.passes_walls(
        world, row, spots[::2], site.margin - 0.06
    ):
        return
    for pose in poses:
        discs, radius = site.swept_by_robot(pose, spots - spots[0])
        radius += site.margin
        if (site.grid.sample(site.wall_distance, discs) > radius).all():
            met = set(site.in_robots_way(world, discs, radius)) - own
            if (blockers := _blockers(site, world, hit | met)) is not None:
                yield Push(way, pose, blockers)
                if not blockers:
                    return


def _blockers(site: Site, world: World, rows: set[int]) -> tuple[int, ...] | None:
    """What must go for these to be out of the way; None if one cannot. A load goes with its support."""
    standing = {row for row in rows if world.is_on_floor(row)}
    if any(against_moving(world, row, site.robot) for row in standing):
        return None
    return tuple(sorted(standing)) if all(world.support(r) in standing for r in rows - standing) else None
