"""The default updater: geometry says what is new, known or gone, and models run only on what is new."""

import math
from collections import Counter

from qsr.geometry.poses import levelling
from qsr.mapping.agreement import Agreement
from qsr.mapping.album import CAPACITY, Shot
from qsr.mapping.association import Association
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
from qsr.mapping.stored import restore, structure_chunks
from qsr.mapping.surface import Surface
from qsr.mapping.surroundings import pieces_of
from qsr.mapping.things import Thing, is_in_doubt, is_object, join_namesakes, without_duplicates
from qsr.mapping.updater import Proposal
from qsr.mapping.view import View
from qsr.models.detector import Detector
from qsr.models.embedder import Embedder
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary

_UNEXAMINED_SHARE = 0.025
_LOOKS_PER_SLICE = 8


class FusionUpdater:
    """Each keyframe updates the parts. A review then groups and names those that changed."""

    review_every: float = CAPACITY
    """Keyframes. Waiting lets the best view of a thing arrive, but it must not leave the album first."""

    def __init__(
        self, store: MapStore, vocabulary: Vocabulary, detector: Detector, embedder: Embedder
    ) -> None:
        self._level_to_world = levelling(store.scene.up).T
        self._detector, self._namer = detector, Namer(vocabulary, embedder)
        self.parts, self.instances, self.looks = Parts(), Instances(), Looks(embedder)
        nearby = Nearby(store.scene)
        self.identities = Identities(store, self.parts, nearby, vocabulary, embedder.name)
        self._presence = Presence(store, nearby, vocabulary)
        self._floor: float | None = None
        self._changed: set[int] = set()
        self._changed_tiles: set[int] = set()
        self._sightings: dict[int, Sightings] = {}
        self._unreviewed_keyframes = 0
        restore(store, self.parts, self.instances, self.looks, self.identities)

    def propose(self, keyframe: int, view: View) -> Proposal:
        self._changed |= self.identities.take_verdicts(keyframe, *self._presence.check(view))
        association = Association(self.parts, view)
        segments = segment(Surface(view), self._floor, association.known_structure())
        self._floor = segments.floor
        segments, claims = self.examine(segments, association.unexamined_share(segments))
        for part in association.apply(segments, self.instances, claims):
            (self._changed if part > 0 else self._changed_tiles).add(part)
            self._sightings[part] = self._sightings.get(part, (keyframe,))[0], keyframe, view.stamp
        self.looks.album.add(keyframe, view)
        self._unreviewed_keyframes += 1
        return (
            self.catch_up(completely=True) if self._unreviewed_keyframes >= self.review_every else Proposal()
        )

    def agreement(self, view: View) -> Agreement:
        return Agreement.of(self.parts, view, self._presence.occupied_boxes(view))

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
        changed = self.identities.with_siblings(self._changed)
        candidates = self._candidates(changed)
        things, waiting = self.name_all(candidates, math.inf if completely else _LOOKS_PER_SLICE)
        things = join_namesakes(things, self.named)
        things = without_duplicates(
            [t for t in things if is_object(t, bool(self.identities.owners(t.piece.parts)))]
        )
        # The neighbours were there for context. They are reviewed only if something joined them up.
        reviewed, waiting = self._spread(changed, things), self._spread(waiting, things)
        reviewed -= waiting
        things = [thing for thing in things if reviewed.issuperset(thing.piece.parts)]
        things.sort(key=lambda thing: -thing.piece.area)
        proposal = self.identities.reconcile(things, reviewed, self._sightings)
        for part in reviewed:
            if part not in self.parts:
                self.looks.forget(part)
                self._sightings.pop(part, None)
        self._changed = waiting
        if completely or not waiting:
            proposal.structure = structure_chunks(self.parts, self._changed_tiles, self._level_to_world)
            self._changed_tiles, self._unreviewed_keyframes = set(), 0
        return proposal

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
        if look is not None and self._changed.isdisjoint(piece.parts):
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
