"""A keyframe as the model gets it: the upright picture, and where the map's objects lie in that."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image, Ints
from qsr.geometry.boxes import corners
from qsr.geometry.poses import transform
from qsr.mapping.scenelm.script import GRID, Anchor
from qsr.mapping.view import View
from qsr.scene.records import SceneObject

_LONGEST_SIDE = 768
_LEAST_SHARE = 0.25
"""Of an object's surface, unless it fills `_LARGE` of the picture."""
_LARGE, _LEGIBLE = 0.02, 0.0008
_CELLS = 64
_BOX_GRID = np.mgrid[0.1:0.9:5j, 0.1:0.9:5j, 0.1:0.9:5j].reshape(3, -1).T


@dataclass(frozen=True)
class Shown:
    item: SceneObject
    at: Anchor
    share: float
    """Of the picture, roughly."""


def picture_of(view: View) -> Image:
    picture = np.ascontiguousarray(np.rot90(view.color, view.quarter_turns))
    if (scale := _LONGEST_SIDE / max(picture.shape)) < 1:
        picture = np.asarray(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    return picture


def anchor_of(view: View, pixel: int) -> Anchor:
    """Of a flat index into the depth image."""
    height, width = view.depth.shape
    x, y = (pixel % width + 0.5) / width, (pixel // width + 0.5) / height
    for _ in range(view.quarter_turns):
        x, y = y, 1 - x
    return round(x * GRID), round(y * GRID)


def pixel_of(view: View, anchor: Anchor) -> tuple[int, int]:
    """The row and the column in the depth image."""
    x, y = anchor[0] / GRID, anchor[1] / GRID
    for _ in range(view.quarter_turns):
        x, y = 1 - y, x
    height, width = view.depth.shape
    return min(int(y * height), height - 1), min(int(x * width), width - 1)


def shown(view: View, objects: Iterable[tuple[SceneObject, Floats]], map_to_level: Floats) -> list[Shown]:
    """Those of the objects, each with its surface points or none, that the view should show; largest first.

    One whose place is empty is among them, so that the model can remove it. One that is hidden is not.
    """
    found = []
    for item, surface in objects:
        points = transform(map_to_level, surface[:: len(surface) // 1500 + 1] if len(surface) else _in(item))
        sighting = view.sight(points)
        # Points that stand for a box or a centre lie some way behind the object's surface.
        exposed = sighting.gap > (-1 if len(surface) else -3 if item.size else -6)
        pixels = sighting.pixel[exposed]
        if not len(pixels):
            continue
        rows, columns = np.divmod(pixels, view.depth.shape[1])
        share = float((np.ptp(rows) + 1) * (np.ptp(columns) + 1) / view.depth.size)
        if item.size is None or share > (_LEGIBLE if len(pixels) > _LEAST_SHARE * len(points) else _LARGE):
            found.append(Shown(item, anchor_of(view, innermost(pixels, view.depth.shape)), share))
    return sorted(found, key=lambda one: -one.share)


def innermost(pixels: Ints, shape: tuple[int, ...]) -> int:
    """Of flat indices, the one that is most surely on the thing that they cover: thick, and central."""
    places = np.column_stack(np.divmod(pixels, shape[1]))
    reach = np.ptp(places, axis=0).max() + 1
    cells = ((places - places.min(axis=0)) * _CELLS // reach).astype(np.intp)
    cover = np.zeros((_CELLS, _CELLS), np.float32)
    cover[cells[:, 0], cells[:, 1]] = 1
    thickness = cv2.GaussianBlur(cover, (0, 0), _CELLS / 10, borderType=cv2.BORDER_CONSTANT)[tuple(cells.T)]
    offsets = np.linalg.norm(places - places.mean(axis=0), axis=1) / reach
    return int(pixels[np.argmax(thickness / thickness.max() - offsets)])


def _in(item: SceneObject) -> Floats:
    if item.size is None:
        return np.array([item.center], float)
    box = corners(item.center, item.size, item.orientation)
    points: Floats = box[0] + _BOX_GRID @ (box[[4, 2, 1]] - box[0])
    return points
