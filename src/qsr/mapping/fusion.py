"""The default updater: geometry says what is new, known or gone, and models run only on what is new."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull
from qsr.mapping import bending
from qsr.mapping import parts as column
from qsr.mapping.agreement import Agreement
from qsr.mapping.album import CAPACITY, Shot
from qsr.mapping.association import Association, in_view
from qsr.mapping.grouping import group, is_worth_naming
from qsr.mapping.identities import Identities, Sightings
from qsr.mapping.instances import Claims, Instances, claim_segments
from qsr.mapping.looks import Look, Looks
from qsr.mapping.naming import Namer
from qsr.mapping.nearby import Nearby
from qsr.mapping.parts import Parts
from qsr.mapping.pieces import Piece
from qsr.mapping.presence import Presence
from qsr.mapping.segments import Segments, segment
from qsr.mapping.snapshots import add_views
from qsr.mapping.stored import Stored
from qsr.mapping.surface import Surface
from qsr.mapping.surroundings import pieces_of
from qsr.mapping.things import (
    Thing,
    is_in_doubt,
    is_object,
    join_namesakes,
    overturns,
    without_duplicates,
)
from qsr.mapping.trail import Bend
from qsr.mapping.updater import Proposal
from qsr.mapping.view import View
from qsr.models.detector import Detector
from qsr.models.embedder import Embedder
from qsr.scene.sensed import Cell
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary

_UNEXAMINED_SHARE = 0.025
_LOOKS_PER_SLICE = 8
_ONE_VISIT = 50
"""Keyframes."""


class FusionUpdater:
    """Each keyframe updates the parts. A review then groups and names those that changed."""

    review_every: float = CAPACITY
    """Keyframes. Waiting lets the best view of a thing arrive, but it must not leave the album first."""

    def __init__(
        self, store: MapStore, vocabulary: Vocabulary, detector: Detector, embedder: Embedder
    ) -> None:
        self._store, self._vocabulary = store, vocabulary
        self._detector, self._namer = detector, Namer(vocabulary, embedder)
        self.parts, self.instances, self.looks = Parts(), Instances(), Looks(embedder)
        self._nearby = nearby = Nearby(store)
        self.identities = Identities(store, self.parts, nearby, vocabulary, embedder)
        self._presence = Presence(store, nearby, vocabulary)
        self._floor: float | None = None
        self._changed: dict[int, int] = {}
        """The parts that await a review, and since which keyframe."""
        self._changed_cells: set[Cell] = set()
        self._keyframe = self._reviewed_at = 0
        self._sightings: dict[int, Sightings] = {}
        self._unreviewed_keyframes = 0
        self._stored = Stored(store, nearby, self.parts, self.instances, self.looks, self.identities)

    def propose(self, keyframe: int, view: View) -> Proposal:
        self._keyframe = keyframe
        left_over, carved = self._stored.leftovers.visit(view, self._stored.recall(view.reach))
        for part in self.identities.take_verdicts(keyframe, *self._presence.check(view)):
            self.looks.forget(part)
            self._changed.setdefault(part, keyframe)
        association = Association(self.parts, view, keyframe, left_over)
        segments = segment(Surface(view), self._floor, association.known_structure())
        self._floor = segments.floor
        segments, claims = self.examine(segments, association.unexamined_share(segments))
        touched, found = association.apply(segments, self.instances, claims)
        self._changed_cells |= carved | self.parts.cells(touched)
        for part in touched:
            if part > 0:
                self._changed.setdefault(part, keyframe)
            if part > 0 and part in found:
                self._sightings[part] = self._sightings.get(part, (keyframe,))[0], keyframe, view.stamp
        self.looks.album.add(keyframe, view)
        self._unreviewed_keyframes += 1
        return (
            self.catch_up(completely=True) if self._unreviewed_keyframes >= self.review_every else Proposal()
        )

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
        self.looks.album.bend(bend)
        motions = bending.bend_things(bend, self.parts, self.identities, self.looks)
        if len(structure := bending.lift_structure(bend, self.parts)):
            self._stored.recall(hull(structure[:, column.POSITION]))
            bending.lay_structure(structure, self.parts)
        proposal = bending.following(self._store, motions)
        proposal.structure = self._stored.chunks(self._changed_cells | self.parts.cells(self.parts))
        self._changed_cells = set()
        yield proposal
        yield bending.twins(self._store, set(motions), self._nearby, self.identities, self._vocabulary)

    def examine(self, segments: Segments, unexamined_share: float) -> tuple[Segments, Claims | None]:
        """Run the detector, if enough of this view is new to it."""
        if unexamined_share < _UNEXAMINED_SHARE:
            return segments, None
        view = segments.surface.view
        return claim_segments(segments, self._detector.detect(view.color, view.quarter_turns))

    @property
    def pending(self) -> bool:
        return bool(self._changed) or self.identities.pending

    def catch_up(self, *, completely: bool) -> Proposal:
        changed = self.identities.with_siblings(set(self._changed))
        candidates = self._candidates(changed)
        things, waiting = self.name_all(candidates, math.inf if completely else _LOOKS_PER_SLICE)
        things = join_namesakes(things, self.named)
        things = without_duplicates([thing for thing in things if self._is_object(thing)])
        # The neighbours were there for context. They are reviewed only if something joined them up.
        reviewed, waiting = self._spread(changed, things), self._spread(waiting, things)
        reviewed -= waiting
        things = [thing for thing in things if reviewed.issuperset(thing.piece.parts)]
        things.sort(key=lambda thing: -thing.piece.area)
        proposal = self.identities.reconcile(things, reviewed, self._sightings)
        add_views(proposal, things, self.identities.owners, self.looks.album, self._store)
        # An object that stays as it was, whatever its parts now amount to, has still been seen.
        for id, stamp in self._presence.take_sightings().items():
            if id not in proposal.evidence and (evidence := self._store.evidence(id)):
                proposal.evidence[id] = replace(evidence, last_seen=stamp)
        for part in reviewed:
            if part not in self.parts:
                self.looks.forget(part)
                self._sightings.pop(part, None)
        self._changed = {part: self._changed.get(part, self._keyframe) for part in waiting}
        if completely or not waiting:
            proposal.structure = self._stored.chunks(self._changed_cells)
            self._changed_cells, self._unreviewed_keyframes, self._reviewed_at = set(), 0, self._keyframe
        return proposal

    def _is_object(self, thing: Thing) -> bool:
        """If every visit judged the same scraps afresh, in time each would pass once, and stay."""
        piece = thing.piece
        if self.identities.owners(piece.parts):
            return is_object(thing, True)
        visit = min(self._changed.get(part, self._keyframe) for part in piece.parts)
        judged = piece.surfels[:, column.KEYFRAME] <= max(min(visit - _ONE_VISIT, self._reviewed_at), 0)
        return is_object(thing, False) and overturns(thing, float(judged.mean()))

    def _candidates(self, changed: set[int]) -> list[Piece]:
        region = self.identities.with_siblings(self.parts.around(changed, 0.1))
        pieces = pieces_of(
            self.parts, sorted(part for part in region if part > 0 and part in self.parts), self._floor
        )
        return [
            piece for piece in group(pieces) if is_worth_naming(piece) or self.identities.owners(piece.parts)
        ]

    def name_all(self, candidates: list[Piece], budget: float) -> tuple[list[Thing], set[int]]:
        """The candidates that have a look, and the parts of those that the budget left waiting for one."""
        looks = {piece.parts: self.looks.recall(piece) for piece in candidates}
        queue = sorted(candidates, key=lambda piece: (looks[piece.parts] is not None, -piece.area))
        waiting: set[int] = set()
        while queue:
            wanted = [
                (p, shot, looks[p.parts]) for p in queue if (shot := self._next_shot(p, looks[p.parts]))
            ]
            count = int(min(budget, len(wanted)))
            waiting.update(part for piece, _, _ in wanted[count:] for part in piece.parts)
            queue, budget = [piece for piece, _, _ in wanted[:count]], budget - count
            looks.update(zip((piece.parts for piece in queue), self.looks.take(wanted[:count]), strict=True))
        for piece in candidates:
            # Having no good picture of a changed object is no reason to drop it.
            if looks[piece.parts] is None and self.identities.owners(piece.parts):
                looks[piece.parts] = self.looks.recall(piece, least_overlap=0)
        return [self.named(piece, look) for piece in candidates if (look := looks[piece.parts])], waiting

    def _next_shot(self, piece: Piece, look: Look | None) -> Shot | None:
        if look is not None and self._changed.keys().isdisjoint(piece.parts):
            return None
        return self.looks.next_shot(piece, look, lambda look: is_in_doubt(self.named(piece, look)))

    def named(self, piece: Piece, look: Look) -> Thing:
        votes = self.instances.votes[piece.instance] if piece.instance else Counter()
        return Thing(piece, look, self._namer.name(look.embedding, piece, votes))

    def _spread(self, parts: set[int], things: list[Thing]) -> set[int]:
        """These parts, with all that share an old object or a new thing with them."""
        while True:
            joined = (thing.piece.parts for thing in things if not parts.isdisjoint(thing.piece.parts))
            grown = self.identities.with_siblings(parts.union(*joined))
            if grown == parts:
                return parts
            parts = grown
