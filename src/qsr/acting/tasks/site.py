"""The floor under a plan: where the robot and the furniture can be, as things move."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from qsr.acting.reach import arm_terrain
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import RESOLUTION, STEP, Solids, covered
from qsr.acting.tasks.world import World
from qsr.acting.terrain import Terrain
from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.grids import FREE, INSCRIBED, LETHAL, UNKNOWN, Grid, Pose2, along
from qsr.scene.surfaces import Surfaces

_STOREY = 2.3
_BLUR = 0.08
"""How far beyond its box a costmap may show an object."""
_OVERLAP = 0.01
_LEAVING = 0.5
_ELSEWHERE = 0.3
_MOST_WALLED_AREA = 40_000.0


class Site:
    """All is on the level axes of `world`, the map before the first step. It may raise `Halt`."""

    def __init__(
        self,
        world: World,
        surfaces: Surfaces,
        robot: RobotSettings,
        start: Pose2 | None,
        costmap: Grid | None,
        asker: Floats | None,
        origin: Pose2 | None = None,
        shunned: Sequence[Pose2] = (),
    ) -> None:
        self.world, self.robot, self.asker = world, robot, asker
        self._shunned = shunned
        self.seen = set(surfaces.of_object)
        """The objects that a camera has shown."""
        self.margin = 0.1 if self.seen else 0.03
        """Metres to keep from things when pushing. Boxes from a camera lack what it could not see."""
        self.has_floor, self.has_start = costmap is not None or len(surfaces.floor) > 0, start is not None
        level = world.from_map
        self._surfaces = Surfaces(
            level(surfaces.floor),
            level(surfaces.wall),
            level(surfaces.clutter),
            level(surfaces.track),
            {id: level(points) for id, points in surfaces.of_object.items()},
        )
        solids = self._solids(world, [])
        world.floor = solids.floor_height
        if start is None and not self.has_floor:
            costmap = _within_walls(world)
        self._first = arm_terrain(solids, robot, start, costmap)
        self.start, self.grid = self._first.start, self._first.grid
        self.origin = origin or self.start
        """Where the robot comes back to, if it does not know where the asker is."""
        self._terrains = {b"": self._first}

    def terrain(self, world: World, pose: Pose2) -> Terrain:
        """With the robot at `pose`. It is kept until something changes on the floor."""
        first = self.world
        changed = (np.abs(world.xy - first.xy).max(axis=1) > 1e-3) | (world.solid != first.solid)
        low = np.minimum(np.where(world.solid, world.low, np.inf), np.where(first.solid, first.low, np.inf))
        rows = np.flatnonzero(changed & (low < first.floor + STEP))
        key = rows.tobytes() + world.xy[rows].round(3).tobytes() + world.solid[rows].tobytes()
        known = self._terrains.get(key)
        if known and (known.start == pose or known.grid.sample(known.routes.reachable, pose.position)):
            return known
        cells = np.where(self.grid.cells == INSCRIBED, FREE, self.grid.cells).astype(np.int8)
        cells[self.grid.filled(first.outlines(rows[first.low[rows] < first.floor + STEP], _BLUR))] = FREE
        solids = self._solids(world, np.flatnonzero(changed).tolist())
        self._terrains[key] = Terrain(replace(self.grid, cells=cells), solids, self.robot, pose)
        return self._terrains[key]

    def is_shunned(self, pose: Pose2) -> bool:
        return any(pose.offset(other)[0] < _ELSEWHERE for other in self._shunned)

    def _solids(self, world: World, changed: list[int]) -> Solids:
        gone = {world.items[row].id for row in changed}
        seen = {
            id: points
            for id, points in self._surfaces.of_object.items()
            if id not in gone and id in world and world.solid[world.row(id)]
        }
        base = None if len(self._surfaces.floor) else world.floor + self.robot.base_height
        solids = Solids.among([], replace(self._surfaces, of_object=seen), self.robot, base)
        here = world.solid & (world.high > solids.floor_height + STEP)
        here &= world.low < solids.floor_height + _STOREY
        rows = [row for row in np.flatnonzero(here).tolist() if world.items[row].id not in seen]
        return replace(solids, boxes=world.corners(rows))

    @cached_property
    def wall_distance(self) -> Floats:
        """For each cell, to the nearest that is blocked or unknown, and that no object accounts for."""
        world, grid, solids = self.world, self.grid, self._first.solids
        explained = world.solid & (world.low < world.floor + STEP)
        blocked = (grid.cells == LETHAL) | (grid.cells == UNKNOWN)
        blocked &= ~grid.filled(world.outlines(np.flatnonzero(explained), _BLUR))
        return grid.distance_to(blocked | covered(grid, solids.wall[solids.wall[:, 2] < solids.top]))

    def is_off_walls(self, world: World, row: int, spots: Floats, margin: float) -> Mask:
        """Whether a footprint, grown by `margin`, is on known floor at each of (N, 2) spots."""
        return np.asarray(self._cover_in_walls(world, row, spots, margin) == 0)

    def passes_walls(self, world: World, row: int, spots: Floats, margin: float) -> bool:
        """Along a way. Its box may begin in a wall, and may slide along one that it stands at."""
        inside = self._cover_in_walls(world, row, spots, margin)
        is_leaving = np.linalg.norm(spots - spots[0], axis=1) < _LEAVING
        deep = self._cover_in_walls(world, row, spots, min(margin, -0.03))
        return bool((inside <= 1.2 * inside[[0, -1]].max()).all() and (deep <= deep[0] * is_leaving).all())

    def _cover_in_walls(self, world: World, row: int, spots: Floats, margin: float) -> Ints:
        half = (world.half[row] + margin).clip(0)
        x, y = (np.linspace(-side, side, min(math.ceil(side / 0.04) + 1, 40)) for side in half)
        cover = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2) @ world.sides[row]
        return np.asarray((self.grid.sample(self.wall_distance, spots[:, None] + cover) == 0).sum(axis=1))

    def collisions(self, world: World, row: int, center: Floats, support: int | None) -> list[int]:
        """What a thing at `center` would run into. Boxes that overlap in the map may do so again."""
        spot, first = center[None, :2], self.world
        others = [o for o in world.around(row, spot, center[2] - world.height(row) / 2) if o != support]
        were = np.isin(others, first.around(row, first.xy[[row]], first.low[row])) & first.solid[row]
        allowed = np.minimum(first.gaps(row, first.xy[[row]], others)[0], 0) * were - _OVERLAP
        return [o for o, hits in zip(others, world.gaps(row, spot, others)[0] < allowed, strict=True) if hits]

    def swept_by_robot(self, pose: Pose2, shifts: Floats) -> tuple[Floats, float]:
        """The centres and the radius of discs that cover the robot as it shifts from `pose`."""
        robot = self.robot
        if robot.shape == "round":
            return pose.position + shifts, robot.width / 2
        offsets = np.linspace(-1, 1, 4)[:, None] * max(robot.length - robot.width, 0) / 2
        centers = pose.position + offsets * (math.cos(pose.yaw), math.sin(pose.yaw))
        return (centers + shifts[:, None]).reshape(-1, 2), robot.width / 2 * 1.15

    def in_robots_way(self, world: World, discs: Floats, radius: float) -> list[int]:
        reach = np.linalg.norm(world.half, axis=1)[:, None] + radius
        near = ((world.xy > discs.min(axis=0) - reach) & (world.xy < discs.max(axis=0) + reach)).all(axis=1)
        level = (world.high > world.floor + STEP) & (world.low < world.floor + self.robot.height)
        rows = np.flatnonzero(near & level & world.solid)
        return [int(row) for row in rows[(world.distances(discs, rows) < radius).any(axis=0)]]


def sweep(corners: Floats) -> Floats:
    """Points a cell apart along a way of (N, 2) corners."""
    return along(corners[:-1], corners[1:], RESOLUTION).reshape(-1, 2)


def _within_walls(world: World) -> Grid | None:
    """Where walls are boxes, the largest free space may be outdoors, which is no place to start."""
    rows = np.flatnonzero(world.solid)
    if sum(world.physique.is_a(world.items[row], "wall") for row in rows) < 4:
        return None
    points = world.outlines(rows).reshape(-1, 2)
    is_small = np.prod(np.ptp(points, axis=0)) < _MOST_WALLED_AREA
    return Grid.around(points, RESOLUTION, 0, FREE) if is_small else None
