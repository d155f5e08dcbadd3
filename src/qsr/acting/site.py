"""A map turned so that z is up, with a robot in it."""

from functools import cached_property

import numpy as np

from qsr.acting.reach import arm_terrain
from qsr.acting.robot import Stance
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import Solids, is_level
from qsr.acting.terrain import Terrain
from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid
from qsr.geometry.poses import levelling, make_pose, quaternion_of, transform
from qsr.scene.extents import object_corners
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.surfaces import Surfaces, read_surfaces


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
    def terrain(self) -> Terrain:
        items, stance = list(self.objects.values()), self._stance
        base_z = stance.z if stance else None
        if base_z is None and not len(self.surfaces.floor):
            # With no floor to go by it is at 0, unless things stand lower.
            base_z = float(object_corners(items)[..., 2].min(initial=0)) + self.robot.base_height
        solids = Solids.among(items, self.surfaces, self.robot, base_z)
        return arm_terrain(solids, self.robot, stance.pose if stance else None, self._costmap)


def _turned(item: SceneObject, turn: Floats) -> SceneObject:
    pose = turn @ make_pose(item.center, item.orientation)
    return item.model_copy(update={"center": tuple(pose[:3, 3]), "orientation": tuple(quaternion_of(pose))})
