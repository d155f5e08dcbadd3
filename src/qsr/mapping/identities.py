"""Keeps each object's id as its parts come and go, and writes the operations that update the map."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import corners, hull, iou
from qsr.geometry.poses import levelling, transform
from qsr.mapping.entries import entry_for
from qsr.mapping.parts import SPACING, Parts
from qsr.mapping.things import Thing
from qsr.mapping.updater import Proposal
from qsr.scene.colors import color_name
from qsr.scene.operations import Add, Edit, Remove
from qsr.scene.records import Evidence, ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary


class Identities:
    def __init__(self, store: MapStore, parts: Parts, vocabulary: Vocabulary, model: str) -> None:
        self._store, self._parts, self._model = store, parts, model
        self._level_to_world = levelling(store.scene.up).T
        self._vocabulary = vocabulary
        self.expect([])
        self._owner: dict[int, ObjectId] = {}
        self._members: dict[ObjectId, tuple[int, ...]] = {}

    def bind(self, id: ObjectId, parts: tuple[int, ...]) -> None:
        self._members[id] = parts
        self._owner.update(dict.fromkeys(parts, id))

    def expect(self, objects: list[SceneObject]) -> None:
        """Note objects that have no points, imported or recovered from text, so as not to add them twice."""
        self._unclaimed = objects
        self._unclaimed_places = np.array([_place(stored) for stored in objects]).reshape(-1, 2, 3)

    def owners(self, parts: Iterable[int]) -> set[ObjectId]:
        return {self._owner[part] for part in parts if part in self._owner}

    def with_siblings(self, parts: set[int]) -> set[int]:
        """These parts, and the others of the objects that they belong to."""
        return parts.union(*(self._members[id] for id in self.owners(parts)))

    def reconcile(self, things: list[Thing], reviewed: set[int], last_seen: dict[int, float]) -> Proposal:
        """`things` are all that the `reviewed` parts now amount to."""
        former = self.owners(reviewed)
        heir = self._heirs(things, former)
        ids = {
            index: id
            for id, index in sorted(heir.items(), key=lambda item: self._seniority(item[0], things[item[1]]))
        }
        for id in former:
            for part in self._members.pop(id):
                self._owner.pop(part, None)
        proposal = Proposal()
        for index, thing in enumerate(things):
            entry = entry_for(thing, self._level_to_world)
            if index not in ids and (claimed := self._claim(SceneObject(id=0, **entry))) is not None:
                ids[index] = claimed
            if index not in ids:
                ids[index] = self._store.new_id()
                proposal.operations.append(Add(SceneObject(id=ids[index], **entry), "first seen"))
            # An object that a person removed keeps its parts, so that it is not added again.
            elif (stored := self._store.scene.objects.get(ids[index])) and (
                changes := _corrections(stored, entry)
            ):
                proposal.operations.append(Edit(stored.id, changes, "seen better"))
            self.bind(ids[index], thing.piece.parts)
            proposal.evidence[ids[index]] = self._evidence(
                thing, max(last_seen.get(p, 0.0) for p in thing.piece.parts)
            )
        for id in sorted(former - set(ids.values()), key=str):
            if id in heir:
                proposal.operations.append(Remove(id, ids[heir[id]], "duplicate"))
            else:
                proposal.operations.append(Remove(id, reason="contradicted by later views"))
        return proposal

    def _heirs(self, things: list[Thing], former: set[ObjectId]) -> dict[ObjectId, int]:
        """For each former object, the thing that has most of its surface, or else that fills its place."""
        shares: Counter[tuple[ObjectId, int]] = Counter()
        for index, thing in enumerate(things):
            for part in thing.piece.parts:
                if part in self._owner:
                    shares[self._owner[part], index] += len(self._parts[part].surfels)
        heir = {id: index for (id, index), _ in reversed(shares.most_common())}
        orphans = [
            found
            for id in sorted(former - heir.keys(), key=str)
            if (found := self._store.scene.objects.get(id))
        ]
        if orphans and things:
            places = np.array(
                [hull(transform(self._level_to_world, thing.piece.points), 0.05) for thing in things]
            )
            for orphan, overlaps in zip(
                orphans, iou(np.array([_place(o) for o in orphans]), places), strict=True
            ):
                if overlaps.max() > 0.3:
                    heir[orphan.id] = int(overlaps.argmax())
        return heir

    def _claim(self, seen: SceneObject) -> ObjectId | None:
        """The expected object that this is, if any: in its very place, or near it under a like name."""
        overlaps, is_a = iou(_place(seen)[None], self._unclaimed_places)[0], self._vocabulary.is_a
        for index in sorted(np.flatnonzero(overlaps).tolist(), key=lambda index: -overlaps[index]):
            stored = self._unclaimed[index]
            alike = is_a(seen.label, stored.label) or is_a(stored.label, seen.label)
            near = overlaps[index] > 0.15 or stored.size is None
            if stored.id not in self._members and (overlaps[index] > 0.5 or (alike and near)):
                return stored.id
        return None

    def _seniority(self, id: ObjectId, thing: Thing) -> tuple[bool, bool, int, str]:
        """Of several that become one, the id to keep: one that a person edited, or else the largest."""
        stored = self._store.scene.objects.get(id)
        size = sum(
            len(self._parts[part].surfels) for part in thing.piece.parts if self._owner.get(part) == id
        )
        return stored is not None, bool(stored and stored.pinned), size, str(id)

    def _evidence(self, thing: Thing, last_seen: float) -> Evidence:
        points, look = transform(self._level_to_world, thing.piece.points.astype(float)), thing.look
        # Furniture needs less detail than a mug, and would fill the file.
        voxel = SPACING if thing.piece.length < 0.8 else 2 * SPACING
        return Evidence(
            points, voxel, look.keyframes[0], last_seen, look.embedding, self._model, look.thumbnail
        )


def _place(stored: SceneObject) -> Floats:
    return hull(corners(stored.center, stored.size or (0, 0, 0), stored.orientation), 0.05)


def _corrections(stored: SceneObject, entry: dict[str, Any]) -> dict[str, Any]:
    """The fields that differ by enough to be worth an EDIT."""
    names = []
    if entry["label"] != stored.label or abs(entry["confidence"] - stored.confidence) > 0.15:
        names += ["label", "confidence", "alternatives"]
    if iou(_place(stored)[None], _place(SceneObject(id=0, **entry))[None]) < 0.8:
        names += ["center", "size", "orientation"]
    if stored.color is None or color_name(stored.color) != color_name(entry["color"]):
        names += ["color"]
    # The sentence would contradict a name that a person gave.
    if names and "label" not in stored.pinned:
        names += ["description"]
    return {
        name: entry[name]
        for name in names
        if name not in stored.pinned and entry[name] != getattr(stored, name)
    }
