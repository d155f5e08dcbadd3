"""A map as seen from above: its shapes, levelled and flattened to two dimensions."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import levelling, transform
from qsr.scene.extents import object_centers, object_corners
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore

_ANGLES = np.radians(np.arange(5, 360, 10))
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class FloorPlan:
    """Points are (..., 2), in metres."""

    objects: list[SceneObject]
    centers: Floats
    corners: Floats
    """(objects, 8, 2)."""
    walls: Floats
    floor: Floats
    camera_paths: list[Floats]
    """One for each source, in the order of capture."""
    also_shown: Floats = field(default_factory=lambda: np.empty((0, 2)))
    scale_is_guessed: bool = False

    def outlines(self) -> Floats:
        """(objects, directions, 2): the outline of each box, as its farthest corner in each direction."""
        # Unlike a convex hull this takes every box at once, and those without an area too.
        farthest = (self.corners @ _DIRECTIONS).argmax(axis=1)
        return np.take_along_axis(self.corners, farthest[..., None], axis=1)

    def rooms(self) -> dict[str, Floats]:
        """The middle of each room's objects, the fullest room first."""
        members = defaultdict(list)
        for item, center in zip(self.objects, self.centers, strict=True):
            if item.room:
                members[item.room].append(center)
        by_size = sorted(members.items(), key=lambda room: -len(room[1]))
        return {name: (np.min(points, axis=0) + np.max(points, axis=0)) / 2 for name, points in by_size}

    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest x and y of everything."""
        points = np.concatenate(
            [self.corners.reshape(-1, 2), self.walls, self.floor, self.also_shown, *self.camera_paths]
        )
        return (points.min(axis=0), points.max(axis=0)) if len(points) else (np.zeros(2), np.zeros(2))


def floor_plan(source: MapStore | SceneMap) -> FloorPlan:
    """Only a store holds walls, floor and keyframes."""
    store, scene = (source, source.scene) if isinstance(source, MapStore) else (None, source)
    world_to_level = levelling(scene.up)

    def flattened(points: Floats) -> Floats:
        return transform(world_to_level, points)[..., :2]

    objects = list(scene)
    walls, floor = (store.structure(kind) if store else np.empty((0, 3)) for kind in ("wall", "floor"))
    paths: dict[str, list[Floats]] = {}
    for keyframe in store.keyframes() if store else ():
        paths.setdefault(keyframe.source, []).append(keyframe.camera_to_world[:3, 3])
    return FloorPlan(
        objects,
        centers=flattened(object_centers(objects)),
        corners=flattened(object_corners(objects)),
        walls=flattened(walls),
        floor=flattened(floor),
        camera_paths=[flattened(np.array(path)) for path in paths.values()],
        scale_is_guessed=scene.scale == "guessed",
    )
