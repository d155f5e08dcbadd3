"""A map turned so that z is up, with a robot in it."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from qsr.acting.reach import arm_lines, arm_terrain, reaches_hand
from qsr.acting.robot import Stance
from qsr.acting.settings import RobotSettings
from qsr.acting.shapes import points_within
from qsr.acting.solids import Solids, is_level
from qsr.acting.terrain import Terrain
from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull
from qsr.geometry.grids import Grid, Pose2
from qsr.geometry.poses import levelling, make_pose, quaternion_of, transform
from qsr.scene.extents import object_corners
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.surfaces import Surfaces, read_surfaces

_ARM_RADIUS = 0.045
"""No line slips between the voxels of a wall."""


class Site:
    """It reads the map's surfaces once, so keep one for many objects. `to_map` turns its poses back."""

    def __init__(
        self, scene: SceneMap, robot: RobotSettings, stance: Stance | None = None, costmap: Grid | None = None
    ) -> None:
        self.robot, self._stance, self._costmap = robot, stance, costmap
        self.objects, self.surfaces = {item.id: item for item in scene}, read_surfaces(scene)
        self.to_map: Floats = np.eye(4)
        if is_level(scene):
            return
        if stance or costmap:
            raise InputError(f"a start or a Nav2 map needs z up, and this map has up {list(scene.up)}")
        turn = levelling(scene.up)
        self.to_map = turn.T
        self.objects = {id: _turned(item, turn) for id, item in self.objects.items()}
        old = self.surfaces
        floor, wall, clutter, track = (
            transform(turn, p) for p in (old.floor, old.wall, old.clutter, old.track)
        )
        of_object = {id: transform(turn, points) for id, points in old.of_object.items()}
        self.surfaces = Surfaces(floor, wall, clutter, track, of_object)

    @cached_property
    def solids(self) -> Solids:
        items, stance = list(self.objects.values()), self._stance
        base_z = stance.z if stance else None
        if base_z is None and not len(self.surfaces.floor):
            # With no floor to go by it is at 0, unless things stand lower.
            base_z = float(object_corners(items)[..., 2].min(initial=0)) + self.robot.base_height
        return Solids.among(items, self.surfaces, self.robot, base_z)

    @cached_property
    def terrain(self) -> Terrain:
        return arm_terrain(
            self.solids, self.robot, self._stance.pose if self._stance else None, self._costmap
        )

    @property
    def base(self) -> Pose2:
        if self._stance is None:
            raise InputError("to reach from where the robot stands, the site needs its stance")
        return self._stance.pose

    def reaches(self, hand: Floats) -> bool:
        """Whether the arm gets a hand to this 4x4 pose from the stance, past all that is mapped."""
        floor = self.solids.floor_height
        if not reaches_hand(self.robot, self.base, hand, floor):
            return False
        starts, wrist = arm_lines(self.robot, self.base, hand, floor)
        gaps, _ = self._in_reach.query(np.linspace(starts, wrist, 50), distance_upper_bound=_ARM_RADIUS)
        return bool(np.isinf(gaps).all(axis=0).any())

    @cached_property
    def _in_reach(self) -> KDTree:
        middle = np.array([*self.base.position, self.solids.floor_height + self.robot.arm_heights[1] / 2])
        reach = max(self.robot.arm_reach[1], self.robot.arm_heights[1] / 2 + 0.2)
        window = hull(middle[None], reach)
        return KDTree(points_within(window, list(self.objects.values()), self.surfaces)[0])


def _turned(item: SceneObject, turn: Floats) -> SceneObject:
    pose = turn @ make_pose(item.center, item.orientation)
    return item.model_copy(update={"center": tuple(pose[:3, 3]), "orientation": tuple(quaternion_of(pose))})
