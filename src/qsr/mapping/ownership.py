"""Which parts make up which object."""

from collections.abc import Iterable

from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import inside
from qsr.geometry.poses import transform
from qsr.mapping.nearby import place_of
from qsr.mapping.parts import Parts
from qsr.scene.records import ObjectId, SceneObject


class Ownership:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self.owner: dict[int, ObjectId] = {}
        self.members: dict[ObjectId, tuple[int, ...]] = {}

    def bind(self, id: ObjectId, parts: tuple[int, ...]) -> None:
        if parts:
            self.members[id] = parts
            self.owner.update(dict.fromkeys(parts, id))

    def unbind(self, id: ObjectId) -> tuple[int, ...]:
        parts = self.members.pop(id, ())
        for part in parts:
            self.owner.pop(part, None)
        return parts

    def merge(self, twin: ObjectId, into: ObjectId) -> None:
        """The surface of `twin` is dropped: two layers a little apart would not heal."""
        for part in self.unbind(twin):
            if into not in self.members:
                self.bind(into, (part,))
            elif part in self._parts:
                self._parts.put(part, self._parts[part].surfels[:0])

    def clear(self, item: SceneObject, level_to_map: Floats) -> tuple[int, ...]:
        """Empty an object's place, so that what is there now is mapped afresh. Returns the parts hit."""
        parts = self.unbind(item.id)
        for part in parts:
            if part in self._parts:
                there = inside(transform(level_to_map, self._parts[part].points), place_of(item)[None])[:, 0]
                self._parts.put(part, self._parts[part].surfels[~there])
        return parts

    def owners(self, parts: Iterable[int]) -> set[ObjectId]:
        return {self.owner[part] for part in parts if part in self.owner}

    def with_siblings(self, parts: set[int]) -> set[int]:
        """These parts, and the others of the objects that they belong to."""
        return parts.union(*(self.members[id] for id in self.owners(parts)))
