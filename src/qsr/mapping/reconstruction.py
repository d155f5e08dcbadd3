"""The geometry that every updater keeps: surfaces, what has gone, and how views fit the map."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull
from qsr.mapping import bending
from qsr.mapping import parts as column
from qsr.mapping.agreement import Agreement
from qsr.mapping.association import Association, in_view
from qsr.mapping.instances import Claims, Instances
from qsr.mapping.nearby import Nearby
from qsr.mapping.ownership import Ownership
from qsr.mapping.parts import Parts
from qsr.mapping.presence import Presence
from qsr.mapping.reframing import level_to_map
from qsr.mapping.segments import Segments, segment
from qsr.mapping.stored import Stored
from qsr.mapping.surface import Surface
from qsr.mapping.trail import Bend
from qsr.mapping.updater import Proposal
from qsr.mapping.view import View
from qsr.scene.operations import Remove
from qsr.scene.records import Evidence, ObjectId, SceneObject
from qsr.scene.sensed import Cell
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary


class Reconstruction:
    """An updater adds what makes objects of the parts, and overrides the methods from `examine` on."""

    def __init__(self, store: MapStore, vocabulary: Vocabulary) -> None:
        self._store, self._vocabulary = store, vocabulary
        self.parts, self.instances = Parts(), Instances()
        self._ownership, self._nearby = Ownership(self.parts), Nearby(store)
        self._presence = Presence(store, self._nearby, vocabulary)
        self._stored = Stored(
            store, self._nearby, self.parts, self.instances, self._ownership, self._recalled
        )
        self._floor: float | None = None
        self._changed_cells: set[Cell] = set()

    def _observe(self, keyframe: int, view: View) -> tuple[Segments, set[int], set[int]]:
        """Fold a view into the parts. Returns its segments, the parts changed, and those that it shows."""
        left_over, carved = self._stored.leftovers.visit(view, self._stored.recall(view.reach))
        self._take_verdicts(*self._presence.check(view))
        association = Association(self.parts, view, keyframe, left_over)
        segments = segment(Surface(view), self._floor, association.known_structure())
        self._floor = segments.floor
        segments, claims = self.examine(segments, association.unexamined_share(segments))
        touched, found = association.apply(segments, self.instances, claims)
        self._changed_cells |= carved | self.parts.cells(touched)
        return segments, touched, found

    def _take_structure(self) -> dict[tuple[str, Cell], Floats]:
        cells, self._changed_cells = self._changed_cells, set()
        return self._stored.chunks(cells)

    def _note_sightings(self, proposal: Proposal) -> None:
        """An object that stays as it was, whatever its parts now amount to, has still been seen."""
        for id, stamp in self._presence.take_sightings().items():
            fresh = proposal.evidence.get(id)
            if not (fresh and fresh.last_seen >= stamp) and (evidence := fresh or self._store.evidence(id)):
                proposal.evidence[id] = replace(evidence, last_seen=stamp)

    @property
    def wants_another_view(self) -> bool:
        return self._presence.suspects

    def agreement(self, view: View, before: int | None = None) -> Agreement:
        surfels = self._in_view(view)
        if before is None:
            return Agreement.of(surfels, view, self._presence.occupied_boxes(view))
        return Agreement.of(surfels[surfels[:, column.KEYFRAME] < before], view, {})

    def surface(self, view: View) -> Floats:
        surfels = self._in_view(view)
        facing = ((view.position - surfels[:, column.POSITION]) * surfels[:, column.NORMAL]).sum(axis=1) >= 0
        return np.compress(facing, surfels, axis=0)

    def _in_view(self, view: View) -> Floats:
        self._stored.recall(view.reach)
        return self.parts.gather(in_view(self.parts, view))[0]

    def bend(self, bend: Bend) -> Iterator[Proposal]:
        self._changed_cells |= self.parts.cells(self.parts)
        motions = bending.bend_things(bend, self.parts, self._ownership, self._moved)
        if len(structure := bending.lift_structure(bend, self.parts)):
            self._stored.recall(hull(structure[:, column.POSITION]))
            bending.lay_structure(structure, self.parts)
        motions = self._motions_without_parts(bend) | motions
        proposal = bending.following(self._store, motions)
        self._changed_cells |= self.parts.cells(self.parts)
        proposal.structure = self._take_structure()
        yield proposal
        twins = bending.twins(self._store, set(motions), self._nearby, self._vocabulary)
        for twin in twins:
            self._merge(twin)
        yield Proposal(list(twins))

    def follow(self, carried: ObjectId) -> None:
        parts = [part for part in self._ownership.unbind(carried) if part in self.parts]
        self._changed_cells |= self.parts.cells(parts)
        for part in parts:
            self.parts.put(part, self.parts[part].surfels[:0])
        self._taken_away(carried, parts)
        if item := self._store.scene.objects.get(carried):
            self._stored.read_object(item, np.linalg.inv(level_to_map(self._store)))

    def examine(self, segments: Segments, unexamined_share: float) -> tuple[Segments, Claims | None]:
        """The segments, and which of them a detector has put together."""
        return segments, None

    def _take_verdicts(self, gone: list[SceneObject], recolored: list[SceneObject]) -> None:
        raise NotImplementedError

    def _merge(self, twin: Remove) -> None:
        if twin.merged_into is not None:
            self._ownership.merge(twin.id, twin.merged_into)

    def _motions_without_parts(self, bend: Bend) -> dict[ObjectId, Floats]:
        return {}

    def _recalled(self, part: int, evidence: Evidence) -> None:
        """A stored object has become this part."""

    def _taken_away(self, id: ObjectId, parts: list[int]) -> None:
        """The robot has carried this object off, and these parts are no more."""

    def _moved(self, parts: list[int], motion: Floats) -> None:
        """A bend has moved these parts."""
