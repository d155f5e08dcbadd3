"""The surfaces of a stored map, for any reader."""

from dataclasses import dataclass, field

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.scene import sensed
from qsr.scene.holding import holder
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap


def _none() -> Floats:
    return np.empty((0, 3))


@dataclass(frozen=True)
class Surfaces:
    """(N, 3) points in the map's frame."""

    floor: Floats = field(default_factory=_none)
    wall: Floats = field(default_factory=_none)
    clutter: Floats = field(default_factory=_none)
    track: Floats = field(default_factory=_none)
    """The positions of the keyframes."""
    of_object: dict[ObjectId, Floats] = field(default_factory=dict)
    """An object that is known only as a box, or is held, has no entry."""


def read_surfaces(scene: SceneMap) -> Surfaces:
    """A map that is only text has none."""
    if scene.history is None:
        return Surfaces()
    with scene.history.reading() as database:
        floor, wall, clutter = (
            sensed.read_structure(database, k, None) for k in ("floor", "wall", "clutter")
        )
        points = sensed.read_all_points(database)
        track = np.reshape([k.camera_to_world[:3, 3] for k in sensed.read_keyframes(database)], (-1, 3))
    standing = {i.id: points[key] for i in scene if (key := str(i.id)) in points and not holder(i)}
    return Surfaces(floor, wall, clutter, track, standing)
