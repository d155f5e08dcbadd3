"""The numbers that points are labelled with, and a colour for each."""

from colorsys import hsv_to_rgb

import numpy as np

from qsr.export.cloud import GREY
from qsr.geometry.arrays import Image, Ints
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap

NOTHING = 0
STRUCTURE = {"floor": -1, "wall": -2, "ceiling": -3}
_GREYS = {NOTHING: 90, -1: 190, -2: 225, -3: 245}
_LARGEST = 2**24
"""CloudCompare and others hold every property as a float."""


def numbered(scene: SceneMap) -> dict[int, SceneObject]:
    """Objects by `object_id`: their own id, or else a spare number, since a PLY holds no text."""
    objects = list(scene)
    own = [item.id if isinstance(item.id, int) and 0 < item.id < _LARGEST // 2 else 0 for item in objects]
    spare = iter(range(max(own, default=0) + 1, _LARGEST))
    return {number or next(spare): item for number, item in zip(own, objects, strict=True)}


def id_color(number: int) -> tuple[int, ...]:
    if number in _GREYS:
        return (_GREYS[number],) * 3
    # The golden ratio keeps the hues of nearby numbers far apart.
    shade = hsv_to_rgb(number * 0.618034 % 1, (0.9, 0.6)[number % 2], (0.95, 0.8, 0.65)[number % 3])
    return tuple(round(255 * channel) for channel in shade)


def id_colors(ids: Ints) -> Image:
    numbers, rows = np.unique(ids, return_inverse=True)
    return np.array([id_color(number) for number in numbers.tolist()], np.uint8).reshape(-1, 3)[rows]


def own_colors(ids: Ints, objects: dict[int, SceneObject]) -> Image:
    """Each object's dominant colour, for points that have none."""
    numbers, rows = np.unique(ids, return_inverse=True)
    shades = [objects[n].color or (GREY,) * 3 if n in objects else id_color(n) for n in numbers.tolist()]
    return np.array(shades, np.uint8).reshape(-1, 3)[rows]
