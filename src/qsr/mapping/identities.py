"""Keeps each object's id as its parts come and go, and writes the operations that update the map."""

from collections import Counter
from typing import Any

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull, iou
from qsr.geometry.poses import transform
from qsr.mapping.departures import carry_over, was_dismissed
from qsr.mapping.describing import Describer
from qsr.mapping.entries import corrections, entry_for
from qsr.mapping.evidence import evidence_for
from qsr.mapping.moves import Appearance, Moves
from qsr.mapping.nearby import Nearby, are_namesakes, is_same, overlap, place_of
from qsr.mapping.ownership import Ownership
from qsr.mapping.parts import Parts
from qsr.mapping.reframing import level_to_map
from qsr.mapping.things import Thing
from qsr.mapping.updater import Proposal
from qsr.models.embedder import Embedder
from qsr.scene import reasons
from qsr.scene.operations import Add, Edit, Remove
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary

Sightings = tuple[int, int, float]
"""Of a part: its first keyframe in this run, its last, and the stamp of that."""

_PROBATION = 300
"""Keyframes for which a better look may still retract a new object. After that, only depth removes it."""


class Identities:
    def __init__(
        self,
        store: MapStore,
        parts: Parts,
        owned: Ownership,
        nearby: Nearby,
        vocabulary: Vocabulary,
        embedder: Embedder,
    ) -> None:
        self._store, self._parts, self._nearby, self._model = store, parts, nearby, embedder.name
        self._describer = Describer(vocabulary, embedder)
        self._vocabulary, self._moves = vocabulary, Moves(vocabulary)
        self._owned = owned
        self._keyframe = 0
        self._added_at: dict[ObjectId, int] = {}
        self._confirmed_at: dict[ObjectId, int] = {}
        self._gone: set[ObjectId] = set()
        self._recolored: set[ObjectId] = set()

    @property
    def _level_to_world(self) -> Floats:
        return level_to_map(self._store)

    @property
    def pending(self) -> bool:
        return bool(self._gone)

    def take_verdicts(self, keyframe: int, gone: list[SceneObject], recolored: list[SceneObject]) -> set[int]:
        """Clear these objects' places, so that what is there now is mapped afresh. Returns the parts hit."""
        self._keyframe = keyframe
        recolored = [item for item in recolored if self._is_settled(item.id)]
        self._gone.update(item.id for item in gone)
        self._recolored.update(item.id for item in recolored)
        return {
            part for item in [*gone, *recolored] for part in self._owned.clear(item, self._level_to_world)
        }

    def is_where_one_changed_color(self, thing: Thing) -> bool:
        if not (items := list(filter(None, map(self._store.scene.objects.get, self._recolored)))):
            return False
        place = hull(transform(self._level_to_world, thing.piece.points), 0.05)
        return bool(iou(np.array([place_of(item) for item in items]), place[None]).max() > 0.5)

    def _is_settled(self, id: ObjectId) -> bool:
        item = self._store.scene.objects.get(id)
        on_probation = id in self._added_at and self._keyframe - self._added_at[id] < _PROBATION
        return item is not None and (bool(item.pinned) or not on_probation)

    def reconcile(self, things: list[Thing], reviewed: set[int], sightings: dict[int, Sightings]) -> Proposal:
        """`things` are all that the `reviewed` parts now amount to."""
        objects, former = self._store.scene.objects, self._owned.owners(reviewed)
        to_map = self._level_to_world
        entries = [entry_for(thing, to_map, self._describer) for thing in things]
        heir = self._heirs(things, former)
        ids = {
            index: id
            for id, index in sorted(heir.items(), key=lambda item: self._seniority(item[0], things[item[1]]))
        }
        kept = {
            id
            for id in former
            if self._is_settled(id)
            and not (id in heir and self._continues(objects[id], entries[heir[id]], ids[heir[id]]))
        }
        held = {part for id in kept for part in self._owned.members[id] if part in self._parts}
        for id in former:
            self._owned.bind(id, tuple(part for part in self._owned.unbind(id) if part in held))
        ids = {index: id for index, id in ids.items() if id not in kept}
        proposal, fresh = Proposal(), set()
        for index, (thing, entry) in enumerate(zip(things, entries, strict=True)):
            own = tuple(part for part in thing.piece.parts if part not in held)
            if index not in ids:
                if 2 * sum(len(self._parts[part].surfels) for part in own) < len(thing.piece.surfels):
                    continue
                item = SceneObject(id=0, **entry)
                if any(
                    other.id in kept and overlap(item, other) > 0.5 for other in self._nearby.around(item)
                ):
                    continue
                if (claimed := self._claim(item, former - kept)) is not None:
                    ids[index] = claimed
                elif was_dismissed(self._store, self._vocabulary, item):
                    continue
            seen = [sightings[part] for part in thing.piece.parts if part in sightings]
            if index not in ids:
                id = ids[index] = self._store.new_id()
                proposal.operations.append(Add(item := SceneObject(id=id, **entry), reasons.FIRST_SEEN))
                self._added_at[id] = self._keyframe
                self._moves.arrive(Appearance(item, thing.look.embedding, min(seen, default=(0,))[0]))
            # An object that a person removed keeps its parts, so that it is not added again.
            elif (stored := objects.get(ids[index])) and (changes := corrections(stored, entry)):
                proposal.operations.append(Edit(stored.id, changes, reasons.SEEN_BETTER))
                self._moves.improve(SceneObject(id=stored.id, **entry), thing.look.embedding)
            id = ids[index]
            fresh.add(id)
            self._owned.bind(id, own)
            if seen:
                _, self._confirmed_at[id], stamp = max(seen, key=lambda sighting: sighting[1])
                proposal.evidence[id] = evidence_for(thing, stamp, to_map, self._model)
        for id in sorted(former - kept - fresh, key=str):
            self.forget(id)
            if id in heir and heir[id] in ids:
                proposal.operations.append(Remove(id, ids[heir[id]], reasons.DUPLICATE))
            else:
                proposal.operations.append(Remove(id, reason=reasons.RETRACTED))
        self._settle_departures(proposal, fresh)
        return proposal

    def _continues(self, stored: SceneObject, entry: dict[str, Any], senior: ObjectId) -> bool:
        """Whether a settled object is this thing, and not a remnant of itself or swallowed by a neighbour."""
        seen = SceneObject(id=0, **entry)
        alike, share = are_namesakes(self._vocabulary, stored.label, seen.label), overlap(stored, seen)
        if senior != stored.id:
            twin = self._store.scene.objects.get(senior)
            return alike and twin is not None and overlap(stored, twin) > 0.05
        grew = np.ptp(place_of(seen), axis=0).prod() > np.ptp(place_of(stored), axis=0).prod()
        return bool(share > 0.5 or (grew and (alike or share > 0.3)))

    def forget(self, id: ObjectId) -> None:
        self._moves.forget(id)
        self._added_at.pop(id, None)
        self._confirmed_at.pop(id, None)
        self._recolored.discard(id)

    def account_for(self, id: ObjectId) -> None:
        """It is known where this object went, so it is neither to be removed nor recognised elsewhere."""
        self.forget(id)
        self._gone.discard(id)
        self._moves.account_for(id)

    def _settle_departures(self, proposal: Proposal, fresh: set[ObjectId]) -> None:
        """Remove what has gone, unless it has turned up elsewhere."""
        objects = self._store.scene.objects
        gone, self._gone = {id for id in self._gone if id in objects}, set()
        for id in sorted(gone, key=str):
            evidence = self._store.evidence(id)
            embedding = evidence.embedding if evidence and evidence.embedding_model == self._model else None
            self._moves.depart(Appearance(objects[id], embedding, self._confirmed_at.get(id, 0)))
            self.forget(id)
        for old, new in self._moves.pairs(gone | fresh):
            carry_over(proposal, self._store, old, new)
            self._owned.bind(old.id, self._owned.unbind(new.id))
            self._confirmed_at[old.id] = self._keyframe
            self.forget(new.id)
            gone.discard(old.id)
        proposal.operations += [Remove(id, reason=reasons.GONE) for id in sorted(gone, key=str)]

    def _heirs(self, things: list[Thing], former: set[ObjectId]) -> dict[ObjectId, int]:
        """For each former object, the thing that has most of its surface, or else that fills its place."""
        shares: Counter[tuple[ObjectId, int]] = Counter()
        for index, thing in enumerate(things):
            for part in thing.piece.parts:
                if part in self._owned.owner:
                    shares[self._owned.owner[part], index] += len(self._parts[part].surfels)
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
                orphans, iou(np.array([place_of(o) for o in orphans]), places), strict=True
            ):
                if overlaps.max() > 0.3:
                    heir[orphan.id] = int(overlaps.argmax())
        return heir

    def _claim(self, seen: SceneObject, taken: set[ObjectId]) -> ObjectId | None:
        """The object without parts that this is, if any: in its very place, or near it under a like name."""
        for stored in self._nearby.around(seen):
            if stored.id in self._owned.members or stored.id in self._gone or stored.id in taken:
                continue
            swapped = stored.id in self._recolored and overlap(seen, stored) > 0.25
            if swapped and not are_namesakes(self._vocabulary, seen.label, stored.label):
                self._gone.add(stored.id)
            elif is_same(self._vocabulary, seen, stored):
                self._recolored.discard(stored.id)
                return stored.id
        return None

    def _seniority(self, id: ObjectId, thing: Thing) -> tuple[bool, bool, int, str]:
        """Of several that become one, the id to keep: one that a person edited, or else the largest."""
        stored = self._store.scene.objects.get(id)
        size = sum(
            len(self._parts[part].surfels) for part in thing.piece.parts if self._owned.owner.get(part) == id
        )
        return stored is not None, bool(stored and stored.pinned), size, str(id)
