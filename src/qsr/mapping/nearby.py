"""The map's objects by place, at a cost that does not grow with the map."""

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import corners, hull, iou
from qsr.geometry.cells import BoxIndex
from qsr.geometry.poses import transform
from qsr.mapping.reframing import level_to_map
from qsr.scene.extents import object_corners
from qsr.scene.holding import ROBOT, holder
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary

_LARGEST = 30.0
"""Metres. A building or a field is not an object that a camera sees come or go."""


class Nearby:
    """Works in level coordinates, and leaves out what is not there to be seen: places, and what we carry."""

    def __init__(self, store: MapStore) -> None:
        self._store, scene = store, store.scene
        self._index = BoxIndex()
        self._numbers: dict[ObjectId, int] = {}
        self._ids: list[ObjectId] = []
        self._revision = scene.revision
        self._put(list(scene))

    def within(self, low: Floats, high: Floats) -> list[SceneObject]:
        """The objects that may meet this box."""
        scene, revision = self._store.scene, self._store.scene.revision
        if revision != self._revision:
            ids = scene.changed_since(self._revision)
            self._put(list(scene) if ids is None else [scene.objects[i] for i in ids if i in scene.objects])
            self._revision = revision
        found = []
        for number in sorted(self._index.near(low, high)):
            if (item := scene.objects.get(self._ids[number])) is None:
                self._index.discard(number)
            elif item.attributes.get("kind") != "place" and holder(item) != ROBOT:
                found.append(item)
        return found

    def around(self, item: SceneObject) -> list[SceneObject]:
        """The objects whose places meet that of `item`, those that overlap it most first."""
        others = self.within(*hull(self._level_corners([item])[0], 0.1))
        shares = [(overlap(item, other), other) for other in others]
        return [other for share, other in sorted(shares, key=lambda pair: -pair[0]) if share > 0]

    def _level_corners(self, objects: list[SceneObject]) -> Floats:
        return transform(np.linalg.inv(level_to_map(self._store)), object_corners(objects))

    def _put(self, objects: list[SceneObject]) -> None:
        if not objects:
            return
        boxes = hull(self._level_corners(objects), 0.1)
        for item, (low, high), size in zip(objects, boxes, np.ptp(boxes, axis=1).max(axis=1), strict=True):
            if item.id not in self._numbers:
                self._numbers[item.id] = len(self._ids)
                self._ids.append(item.id)
            if size < _LARGEST:
                self._index.put(self._numbers[item.id], low, high)


def place_of(item: SceneObject) -> Floats:
    """(2, 3): the bounds in the map's frame, with room for error."""
    return hull(corners(item.center, item.size or (0, 0, 0), item.orientation), 0.05)


def overlap(first: SceneObject, second: SceneObject) -> float:
    return float(iou(place_of(first)[None], place_of(second)[None])[0, 0])


def are_namesakes(vocabulary: Vocabulary, first: str, second: str) -> bool:
    return first == second or vocabulary.is_a(first, second) or vocabulary.is_a(second, first)


def is_same(vocabulary: Vocabulary, seen: SceneObject, stored: SceneObject) -> bool:
    """Of two whose places meet: one is in the other's very place, or near it under a like name."""
    share, alike = overlap(seen, stored), are_namesakes(vocabulary, seen.label, stored.label)
    return share > 0.5 or (alike and (share > 0.15 or stored.size is None))
