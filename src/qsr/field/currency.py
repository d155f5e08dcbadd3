"""Where a field and today's map disagree. It compares their contents, since dates do not survive a copy."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from qsr.acting.solids import is_place
from qsr.errors import MapError
from qsr.field.model import Field
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import corners, hull, inside
from qsr.scene.extents import object_corners
from qsr.scene.holding import holder
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap

_SKIN = 0.6
"""In voxels."""
_MOST_POINTS = 400
_MARGIN, _POINT_MARGIN = 0.05, 0.3
"""Metres around an object's box, and around one that has no size."""
_WELL_INSIDE, _OUTSIDE = 0.85, 0.4
"""Shares of an object's surface in its box. Between them lie small moves, but also boxes that fit badly."""
_LEAST_AGREEING = 0.25
_SAYINGS = {
    "moved": "The field is older than the map: {} has moved, and is drawn shifted but not turned.",
    "gone": "The field is older than the map: {} has gone, and is left out.",
    "missing": "The field does not have {}, so only its outline is drawn.",
}


@dataclass(frozen=True, eq=False)
class Mismatch:
    id: ObjectId
    label: str
    kind: Literal["moved", "gone", "missing"]
    boxes: Floats
    """(N, 8, 3): where the map has it and where the field has, as far as they do."""
    shift: Floats | None = None

    @property
    def note(self) -> str:
        return _SAYINGS[self.kind].format(f"the {self.label} (id {self.id})")


@dataclass(frozen=True)
class Comparison:
    parts: dict[ObjectId, list[int]]
    """For each object that the field can show, its instances: several, if the map has merged them since."""
    mismatches: list[Mismatch]


def instance_points(field: Field) -> dict[int, Floats]:
    """A sample of each instance's surface."""
    volume = field.volume
    rows = ((volume.owner > 0) & (volume.distance.abs() < _SKIN)).nonzero()[:, 0]
    owners = volume.owner[rows].cpu().numpy()
    points = (volume.lattice.vertices(rows).T.cpu().double() * volume.voxel + volume.origin).numpy()
    whole = {number: points[owners == number] for number in np.unique(owners).tolist()}
    return {n: each[:: len(each) // _MOST_POINTS + 1].copy() for n, each in whole.items() if n in field.ids}


def compare(field: Field, points: dict[int, Floats], scene: SceneMap) -> Comparison:
    """`points` are the field's `instance_points`. Raises `MapError` if this is not the field's map."""
    parts: dict[ObjectId, list[int]] = {}
    mismatches, gone = [], None
    for number in points:
        if item := scene.get(id := field.ids[number]):
            parts.setdefault(item.id, []).append(number)
        elif str(id) in (gone := _really_gone(scene, field) if gone is None else gone):
            parts[id] = [number]
            mismatches.append(Mismatch(id, field.labels[number], "gone", _box_of(points[number])[None]))
    in_place = 0
    for item in scene:
        if item.id in parts:
            mismatch = _displaced(scene, item, np.concatenate([points[number] for number in parts[item.id]]))
            mismatches += [mismatch] if mismatch else []
            in_place += mismatch is None
        elif not (is_place(item) or holder(item)):
            mismatches.append(Mismatch(item.id, item.label, "missing", object_corners([item])))
    if scene.frame != field.frame or in_place < _LEAST_AGREEING * len(points):
        raise MapError(
            f"the field does not fit this map: it is in the frame {field.frame!r}, the map in "
            f"{scene.frame!r}, and {in_place} of its {len(points)} objects are where the map has them; "
            "train a new one with qsr field train --map"
        )
    return Comparison(parts, mismatches)


def _really_gone(scene: SceneMap, field: Field) -> set[str]:
    """A duplicate or a mistake also leaves the map, but what the camera saw there is still there."""
    if scene.history is None:
        return set(map(str, field.ids.values()))
    return {str(event.object.id) for event in scene.history.removals()}


def _displaced(scene: SceneMap, item: SceneObject, points: Floats) -> Mismatch | None:
    then, now = _box_of(points), object_corners([item])
    if holder(item):
        return Mismatch(item.id, item.label, "gone", then[None])
    share = inside(points, hull(now, _MARGIN if item.size else _POINT_MARGIN)).mean()
    if share >= _WELL_INSIDE or (share >= _OUTSIDE and not _has_moved(scene, item)):
        return None
    shift = item.center - then.mean(axis=0)
    if np.linalg.norm(shift) < 2 * _MARGIN:  # Only its size was corrected.
        return None
    return Mismatch(item.id, item.label, "moved", np.stack([now[0], then]), shift)


def _has_moved(scene: SceneMap, item: SceneObject) -> bool:
    return scene.history is not None and any(event.kind == "moved" for event in scene.history.log(id=item.id))


def _box_of(points: Floats) -> Floats:
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    return corners((low + high) / 2, high - low)
