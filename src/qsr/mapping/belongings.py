"""Keeps the attribute `belongs to` true as objects come, move and go."""

import math

import numpy as np

from qsr.geometry.boxes import hull
from qsr.geometry.poses import transform
from qsr.mapping.nearby import Nearby
from qsr.mapping.reframing import level_to_map
from qsr.scene.attributes import BELONGS
from qsr.scene.companions import FARTHEST, may_belong, owner_of
from qsr.scene.extents import object_corners
from qsr.scene.operations import Edit, Operation
from qsr.scene.reasons import SEEN_BETTER
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary

_MANY = 500


class Belongings:
    def __init__(self, store: MapStore, vocabulary: Vocabulary) -> None:
        self._store, self._vocabulary, self._nearby = store, vocabulary, Nearby(store)
        self._revision: int | None = None
        self._owners: dict[ObjectId, ObjectId] = {}
        self._waiting: dict[ObjectId, None] = {}

    def operations(self, most: float = math.inf) -> list[Operation]:
        """The edits that are due, of at most that many objects: those near a change first, in time all."""
        edits: list[Operation] = []
        self._note_changes()
        for _ in range(int(min(most, len(self._waiting)))):
            item = self._store.scene.objects.get(self._waiting.popitem()[0])
            if item is None or not (BELONGS in item.attributes or may_belong(self._vocabulary, item.label)):
                continue
            attributes = {name: value for name, value in item.attributes.items() if name != BELONGS}
            self._owners.pop(item.id, None)
            if owner := owner_of(item, self._around(item), self._vocabulary):
                attributes[BELONGS] = f"{owner.label} (id {owner.id})"
                self._owners[item.id] = owner.id
            if attributes != item.attributes and "attributes" not in item.pinned:
                edits.append(Edit(item.id, {"attributes": attributes}, SEEN_BETTER))
        return edits

    def _note_changes(self) -> None:
        scene, since = self._store.scene, self._revision
        self._revision = scene.revision
        changed = None if since is None else scene.changed_since(since)
        if changed is None or len(changed) > _MANY:
            self._waiting = dict.fromkeys(scene.objects)
            return
        ids = {id for id, owner in self._owners.items() if owner in changed} if changed else set()
        for item in filter(None, map(scene.objects.get, changed)):
            ids |= {item.id, *(other.id for other in self._around(item))}
        for id in sorted(ids, key=str):
            self._waiting.pop(id, None)
            self._waiting[id] = None

    def _around(self, item: SceneObject) -> list[SceneObject]:
        corners = transform(np.linalg.inv(level_to_map(self._store)), object_corners([item])[0])
        return self._nearby.within(*hull(corners, FARTHEST))
