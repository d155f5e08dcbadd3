"""The map as it will be once a keyframe's operations are committed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull
from qsr.geometry.poses import transform
from qsr.mapping.appearance import colors_of
from qsr.mapping.completion import full_box
from qsr.mapping.entries import box_fields
from qsr.mapping.evidence import voxel_for
from qsr.mapping.nearby import Nearby, overlap
from qsr.mapping.ownership import Ownership
from qsr.mapping.pieces import Piece
from qsr.mapping.reframing import level_to_map
from qsr.mapping.scenelm.extents import Extents
from qsr.mapping.updater import Proposal
from qsr.scene import reasons
from qsr.scene.extents import object_corners
from qsr.scene.operations import Add, Edit, Remove
from qsr.scene.records import Evidence, ObjectId, SceneObject, differing_fields
from qsr.scene.store import MapStore
from qsr.scene.terms import Term
from qsr.scene.vocabulary import Vocabulary

_CONFIDENCE = 0.6
"""The model gives none, and one view never makes a name sure."""


class Draft:
    """`keyframe` and `stamp` are those of the latest view."""

    def __init__(
        self,
        store: MapStore,
        vocabulary: Vocabulary,
        nearby: Nearby,
        ownership: Ownership,
        keyframe: int,
        stamp: float,
    ) -> None:
        self.store, self.vocabulary, self.level_to_map = store, vocabulary, level_to_map(store)
        self._nearby, self._ownership, self._keyframe, self._stamp = nearby, ownership, keyframe, stamp
        self._objects: dict[ObjectId, SceneObject | None] = {}
        self._removals: list[Remove] = []
        self._evidence: dict[ObjectId, Evidence] = {}
        self.pieces: dict[ObjectId, Piece] = {}
        """The extents that were set."""
        self.points: set[ObjectId] = set()
        """The objects that were placed with no extent."""

    def proposal(self) -> Proposal:
        """One operation for each object."""
        stored, proposal = self.store.scene.objects, Proposal()
        for id, item in self._objects.items():
            if item is not None and id not in stored:
                proposal.operations.append(Add(item, reasons.FIRST_SEEN))
            elif item is not None and (changes := differing_fields(stored[id], item)):
                proposal.operations.append(Edit(id, changes, reasons.SEEN_BETTER))
        proposal.operations += self._removals
        proposal.evidence = {id: evidence for id, evidence in self._evidence.items() if self.get(id)}
        return proposal

    def get(self, id: ObjectId) -> SceneObject | None:
        return self._objects[id] if id in self._objects else self.store.scene.objects.get(id)

    def within(self, bounds: Floats) -> list[SceneObject]:
        """Those that may meet (2, 3) bounds in level coordinates, and some that do not."""
        ids = dict.fromkeys([*(item.id for item in self._nearby.within(*bounds)), *self._objects])
        return list(filter(None, map(self.get, ids)))

    def around(self, item: SceneObject) -> list[SceneObject]:
        return self.within(hull(transform(np.linalg.inv(self.level_to_map), object_corners([item])[0]), 0.1))

    def parts_of(self, item: SceneObject) -> list[int]:
        return list(self._ownership.members.get(item.id, ()))

    def owner_of(self, part: int) -> SceneObject | None:
        return self.get(self._ownership.owner[part]) if part in self._ownership.owner else None

    def is_free(self, part: int) -> bool:
        return self.owner_of(part) is None

    def term(self, label: str) -> Term:
        """The model's own words are kept where the vocabulary has only their head noun, or nothing."""
        return self.vocabulary.find(label) or replace(
            self.vocabulary.find_head(label) or Term(label), name=label
        )

    def renaming(self, label: str) -> dict[str, Any]:
        return {"label": label, "confidence": _CONFIDENCE, "alternatives": {}}

    def new_object(self, term: Term, description: str, point: Floats, piece: Piece | None) -> SceneObject:
        """With no id yet."""
        fields = self.renaming(term.name) | self._place(point, piece, term)
        return SceneObject(id=0, description=description, **fields)

    def add(self, item: SceneObject, piece: Piece | None) -> None:
        id = self.store.new_id()
        self._objects[id] = item.model_copy(update={"id": id})
        self._bind(id, piece)

    def edit(self, item: SceneObject, changes: Mapping[str, Any]) -> bool:
        if (before := self.get(item.id)) is None:
            return False
        self._objects[item.id] = before.model_copy(update=changes)
        return self._objects[item.id] != before

    def relocate(self, item: SceneObject, point: Floats, piece: Piece | None, term: Term) -> None:
        self.edit(item, self._place(point, piece, term))
        self._bind(item.id, piece)

    def extend(self, item: SceneObject, more: Piece | None, extents: Extents) -> None:
        """Bring its box up to date with its parts, `more`, and the free parts that continue them."""
        term, seeds = self.term(item.label), [*self.parts_of(item), *(more.parts if more else ())]
        if (piece := extents.grow(list(dict.fromkeys(seeds)), term, self.is_free)) is None:
            return
        place = self._place(piece.box.center, piece, term)
        share = overlap(item, item.model_copy(update=place))
        # A box from elsewhere, such as an import, is not given up for the bit of it that was seen.
        if share < 0.8 and (item.size is None or np.prod(place["size"]) > 0.7 * np.prod(item.size)):
            self.edit(item, place)
        self._bind(item.id, piece)

    def remove(self, item: SceneObject, twin: SceneObject | None, reason: str) -> None:
        self._objects[item.id] = None
        self._removals.append(Remove(item.id, twin.id if twin else None, reason))
        parts = self._ownership.unbind(item.id)
        if twin:
            self._ownership.bind(twin.id, (*self.parts_of(twin), *parts))

    def _place(self, point: Floats, piece: Piece | None, term: Term) -> dict[str, Any]:
        if piece is None:
            center = tuple((transform(self.level_to_map, point).round(3) + 0.0).tolist())
            return {"center": center, "size": None, "orientation": (0.0, 0.0, 0.0, 1.0)}
        box = full_box(piece, term, self.vocabulary.lineage(term).keys())
        return box_fields(box, self.level_to_map) | {"color": next(iter(colors_of(piece)), None)}

    def _bind(self, id: ObjectId, piece: Piece | None) -> None:
        for owner in self._ownership.owners(piece.parts if piece else ()) | {id}:
            self._ownership.unbind(owner)
        if piece is None:
            self.points.add(id)
            self._evidence[id] = Evidence(np.empty((0, 3)), 0.02, self._keyframe, self._stamp)
            return
        self._ownership.bind(id, piece.parts)
        self.pieces[id] = piece
        points = transform(self.level_to_map, piece.points.astype(float))
        earlier = self._evidence.get(id) or self.store.evidence(id)
        if earlier is None or not len(earlier.points):
            earlier = Evidence(points, 0, self._keyframe, self._stamp)
        self._evidence[id] = replace(earlier, points=points, voxel_size=voxel_for(piece))
