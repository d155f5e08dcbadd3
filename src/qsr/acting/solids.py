"""What the map knows to stand in a robot's way, which is more than a low laser sees."""

from dataclasses import dataclass

import numpy as np

from qsr.acting.settings import RobotSettings
from qsr.errors import MapError
from qsr.geometry.arrays import Floats, Mask
from qsr.geometry.cells import cell_keys, one_per_cell
from qsr.geometry.grids import FREE, LETHAL, UNKNOWN, Grid
from qsr.scene.extents import object_corners
from qsr.scene.holding import holder
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.surfaces import Surfaces, read_surfaces

RESOLUTION = 0.05
STEP = 0.1
"""Anything lower is driven over: a rug, a cable, or the floor itself seen from afar."""
_HEADROOM = 0.05
_STOREY = 2.3
_VOXEL_CORNERS = 0.015 * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])
_MOST_CELLS = 30_000_000


@dataclass(frozen=True, eq=False)
class Solids:
    """Of one storey. Points are (N, 3)."""

    floor_height: float
    floor: Floats
    track: Floats
    """Where the cameras have been."""
    wall: Floats
    things: Floats
    """The surfaces of objects and clutter."""
    boxes: Floats
    """(N, 8, 3): the corners of the objects that are known by nothing better."""
    top: float
    """The height that the robot reaches."""

    @classmethod
    def of(cls, scene: SceneMap, robot: RobotSettings, base_z: float | None = None) -> "Solids":
        """The storey is the one where the robot's frame is at `base_z`, or else the one with most floor."""
        if not is_level(scene):
            raise MapError(f"goals need a map whose z is up, and this one has up {list(scene.up)}")
        return cls.among(list(scene), read_surfaces(scene), robot, base_z)

    @classmethod
    def among(
        cls, items: list[SceneObject], surfaces: Surfaces, robot: RobotSettings, base_z: float | None = None
    ) -> "Solids":
        """As `of`, for objects and surfaces whose z is up."""
        level = _floor_height(surfaces.floor[:, 2], None if base_z is None else base_z - robot.base_height)

        def between(points: Floats, low: float, high: float) -> Floats:
            return np.compress((points[:, 2] > level + low) & (points[:, 2] < level + high), points, axis=0)

        things = np.concatenate([_without_specks(surfaces.clutter), *surfaces.of_object.values()])
        boxes = object_corners([i for i in items if i.id not in surfaces.of_object and takes_room(i)])
        here = (boxes[..., 2].max(axis=1) > level + STEP) & (boxes[..., 2].min(axis=1) < level + _STOREY)
        return cls(
            level,
            between(surfaces.floor, -0.3, 0.3),
            between(surfaces.track, 0, _STOREY),
            between(surfaces.wall, STEP, _STOREY),
            between(things, STEP, _STOREY),
            boxes[here],
            level + robot.height + _HEADROOM,
        )

    def in_the_way(self, grid: Grid) -> Mask:
        """The cells where something is no higher than the robot."""
        low = [points[points[:, 2] < self.top] for points in (self.wall, self.things)]
        boxes = self.boxes[self.boxes[..., 2].min(axis=1) < self.top]
        return covered(grid, np.concatenate(low)) | grid.filled(boxes)

    def costmap(self) -> Grid | None:
        """Lethal where something is in the way, and free over other mapped floor. None if it is empty."""
        points = np.concatenate([self.floor, self.wall, self.things, self.boxes.reshape(-1, 3)])[:, :2]
        if not len(points):
            return None
        if np.prod(np.ptp(points, axis=0) / RESOLUTION + 40) > _MOST_CELLS:
            raise MapError(f"the map spans more than {_MOST_CELLS * RESOLUTION**2:,.0f} square metres")
        grid = Grid.around(points, RESOLUTION, 1.0)
        # Gaps in the floor are where the robot stood, below its camera's view.
        floor = ~grid.grown(~grid.grown(grid.mask(np.vstack([self.floor, self.track])), 0.5), 0.45)
        grid.cells[:] = np.where(self.in_the_way(grid), LETHAL, np.where(floor, FREE, UNKNOWN))
        return grid


def covered(grid: Grid, voxels: Floats) -> Mask:
    """Voxels are wider than cells, so their centres alone would leave gaps in a wall."""
    columns = voxels[one_per_cell(voxels * (1, 1, 0), 0.02), None, :2]
    return grid.mask((columns + _VOXEL_CORNERS).reshape(-1, 2))


def is_level(scene: SceneMap) -> bool:
    return bool(scene.up[2] >= 0.98 * np.linalg.norm(scene.up))


def is_place(item: SceneObject) -> bool:
    return item.attributes.get("kind") == "place"


def takes_room(item: SceneObject) -> bool:
    return not (is_place(item) or holder(item))


def _floor_height(heights: Floats, expected: float | None) -> float:
    if expected is None:
        if not len(heights):
            return 0.0
        levels, counts = np.unique(heights.round(1), return_counts=True)
        expected = float(levels[counts.argmax()])
    near = heights[np.abs(heights - expected) < 0.4]
    return float(np.median(near)) if len(near) else expected


def _without_specks(points: Floats) -> Floats:
    """Depth leaves stray points at edges, and one in a doorway would shut it."""
    _, which, counts = np.unique(cell_keys(points, 0.18), return_inverse=True, return_counts=True)
    return np.compress(counts[which] > 2, points, axis=0)
