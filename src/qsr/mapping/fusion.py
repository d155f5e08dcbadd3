"""The default updater: geometry says what is new, known or gone, and models run only on what is new."""

import math
from collections import Counter
from collections.abc import Iterator

from qsr.geometry.arrays import Floats
from qsr.mapping import parts as column
from qsr.mapping.album import CAPACITY, Shot
from qsr.mapping.grouping import group, is_worth_naming
from qsr.mapping.identities import Identities, Sightings
from qsr.mapping.instances import Claims, claim_segments
from qsr.mapping.looks import Look, Looks, bounds_of
from qsr.mapping.naming import Namer
from qsr.mapping.pieces import Piece
from qsr.mapping.reconstruction import Reconstruction
from qsr.mapping.segments import Segments
from qsr.mapping.snapshots import add_views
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
from qsr.scene.operations import Remove
from qsr.scene.records import Evidence, ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary

_UNEXAMINED_SHARE = 0.025
_LOOKS_PER_SLICE = 8
_STORED_QUALITY = 60.0
_ONE_VISIT = 50
"""Keyframes."""


class FusionUpdater(Reconstruction):
    """Each keyframe updates the parts. A review then groups and names those that changed."""

    author = "fusion"
    review_every: float = CAPACITY
    """Keyframes. Waiting lets the best view of a thing arrive, but it must not leave the album first."""

    def __init__(
        self, store: MapStore, vocabulary: Vocabulary, detector: Detector, embedder: Embedder
    ) -> None:
        super().__init__(store, vocabulary)
        self._detector, self._namer = detector, Namer(vocabulary, embedder)
        self.looks = Looks(embedder)
        self.identities = Identities(store, self.parts, self._ownership, self._nearby, vocabulary, embedder)
        self._changed: dict[int, int] = {}
        """The parts that await a review, and since which keyframe."""
        self._keyframe = self._reviewed_at = 0
        self._sightings: dict[int, Sightings] = {}
        self._unreviewed_keyframes = 0

    def propose(self, keyframe: int, view: View) -> Proposal:
        self._keyframe = keyframe
        _, touched, found = self._observe(keyframe, view)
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

    def _take_verdicts(self, gone: list[SceneObject], recolored: list[SceneObject]) -> None:
        for part in self.identities.take_verdicts(self._keyframe, gone, recolored):
            self.looks.forget(part)
            self._changed.setdefault(part, self._keyframe)

    def bend(self, bend: Bend) -> Iterator[Proposal]:
        self.looks.album.bend(bend)
        return super().bend(bend)

    def _moved(self, parts: list[int], motion: Floats) -> None:
        self.looks.move(parts, motion)

    def _taken_away(self, id: ObjectId, parts: list[int]) -> None:
        self.identities.account_for(id)
        for part in parts:
            self.looks.forget(part)
            self._changed.pop(part, None)
            self._sightings.pop(part, None)

    def _merge(self, twin: Remove) -> None:
        super()._merge(twin)
        self.identities.forget(twin.id)

    def _recalled(self, part: int, evidence: Evidence) -> None:
        if evidence.embedding is not None and evidence.embedding_model == self.looks.embedder.name:
            bounds, keyframes = bounds_of(self.parts[part].points), (evidence.keyframe, evidence.keyframe)
            look = Look(evidence.embedding, _STORED_QUALITY, keyframes, bounds, evidence.thumbnail)
            self.looks.remember((part,), look)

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
        changed = self._ownership.with_siblings(set(self._changed))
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
        # The largest thing of an object comes last, and stands for it.
        pieces = {id: t.piece for t in reversed(things) for id in self._ownership.owners(t.piece.parts)}
        add_views(proposal, pieces, self.looks.album, self._store)
        self._note_sightings(proposal)
        for part in reviewed:
            if part not in self.parts:
                self.looks.forget(part)
                self._sightings.pop(part, None)
        self._changed = {part: self._changed.get(part, self._keyframe) for part in waiting}
        if completely or not waiting:
            proposal.structure = self._take_structure()
            self._unreviewed_keyframes, self._reviewed_at = 0, self._keyframe
        return proposal

    def _is_object(self, thing: Thing) -> bool:
        """If every visit judged the same scraps afresh, in time each would pass once, and stay."""
        piece = thing.piece
        if self._ownership.owners(piece.parts) or self.identities.is_where_one_changed_color(thing):
            return is_object(thing, True)
        visit = min(self._changed.get(part, self._keyframe) for part in piece.parts)
        judged = piece.surfels[:, column.KEYFRAME] <= max(min(visit - _ONE_VISIT, self._reviewed_at), 0)
        return is_object(thing, False) and overturns(thing, float(judged.mean()))

    def _candidates(self, changed: set[int]) -> list[Piece]:
        region = self._ownership.with_siblings(self.parts.around(changed, 0.1))
        pieces = pieces_of(
            self.parts, sorted(part for part in region if part > 0 and part in self.parts), self._floor
        )
        return [
            piece for piece in group(pieces) if is_worth_naming(piece) or self._ownership.owners(piece.parts)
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
            if looks[piece.parts] is None and self._ownership.owners(piece.parts):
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
            grown = self._ownership.with_siblings(parts.union(*joined))
            if grown == parts:
                return parts
            parts = grown
