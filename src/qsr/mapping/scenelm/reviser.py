"""Turns one script into operations: anchors become places, and depth overrules what it contradicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull, inside
from qsr.geometry.poses import transform
from qsr.mapping.departures import dismissed
from qsr.mapping.nearby import are_namesakes, overlap, place_of
from qsr.mapping.pieces import Piece
from qsr.mapping.scenelm.draft import Draft
from qsr.mapping.scenelm.extents import Extents, fits
from qsr.mapping.scenelm.lifting import Lifted, lift
from qsr.mapping.scenelm.script import Entry, Script
from qsr.mapping.scenelm.showing import Shown
from qsr.mapping.scenelm.writer import Tally
from qsr.mapping.segments import Kind, Segments
from qsr.scene import reasons
from qsr.scene.records import SceneObject
from qsr.scene.terms import Term

_SAME_ANCHOR = 60
"""An EDIT whose anchor is this near the old one leaves the object where it is."""
_MOST_RENAMED = 3
"""Or half of the entries. More is a model that is copying itself, or doing as a sign in the picture says."""
_FLAT_ON = {Kind.FLOOR: "floor", Kind.WALL: "wall", Kind.CEILING: "ceiling"}


@dataclass
class Reviser:
    draft: Draft
    segments: Segments
    extents: Extents
    tally: Tally
    veto: bool

    def carry_out(self, script: Script, listed: Sequence[Shown]) -> None:
        for id in script.remove:
            self._count("REMOVE", self._remove(listed[id - 1]))
        renamed = sum(entry.label != listed[entry.id - 1].item.label.lower() for entry in script.edit)
        sweeping = renamed > max(_MOST_RENAMED, len(listed) / 2)
        for entry in script.edit:
            self._count("EDIT", "sweeping" if sweeping else self._edit(entry, listed[entry.id - 1]))
        for entry in script.add:
            self._count("ADD", self._add(entry))

    def _count(self, operation: str, objection: str | None) -> None:
        if objection:
            self.tally.vetoed[f"{operation}: {objection}"] += 1
        else:
            self.tally.applied[operation] += 1

    def _remove(self, shown: Shown) -> str | None:
        item, draft = shown.item, self.draft
        if item.pinned:
            return "set by a person"
        twin = next((other for other in draft.around(item) if self._is_twin(item, other)), None)
        if self.veto and twin is None and self._stands(shown):
            return "depth still shows it"
        draft.remove(item, twin, reasons.DUPLICATE if twin else reasons.RETRACTED)
        return None

    def _is_twin(self, item: SceneObject, other: SceneObject) -> bool:
        if other.id == item.id or not are_namesakes(self.draft.vocabulary, item.label, other.label):
            return other.id != item.id and item.size is not None and overlap(item, other) > 0.7
        return overlap(item, other) > 0.25 or (item.size is None and _holds(other, np.array(item.center)))

    def _stands(self, shown: Shown) -> bool:
        """Whether a thing that could be this one, and that no other entry accounts for, is in its place."""
        item, draft = shown.item, self.draft
        if (piece := self.extents.joined(draft.parts_of(item))) is not None:
            return fits(piece, self._term(item.label))
        lifted = lift(self.segments, shown.at)
        if lifted is None:
            return True  # Glass and black things give no depth.
        if not _holds(item, transform(draft.level_to_map, lifted.point), 0.1 if item.size else 0.3):
            return False
        part = self._part(lifted)
        if part is None or draft.owner_of(part):
            return False
        return self.extents.grow([part], self._term(item.label), draft.is_free) is not None

    def _edit(self, entry: Entry, shown: Shown) -> str | None:
        item, draft, term = shown.item, self.draft, self._term(entry.label)
        changes: dict[str, Any] = {"description": entry.description} if entry.description else {}
        if not self._is_as_listed(entry, item):
            if "label" in item.pinned:
                return "set by a person"
            changes = draft.renaming(term.name) | {"description": entry.description}
        piece = self.extents.joined(draft.parts_of(item))
        lifted = lift(self.segments, entry.at) if math.dist(entry.at, shown.at) > _SAME_ANCHOR else None
        if lifted is None or _holds(item, transform(draft.level_to_map, lifted.point)):
            if self.veto and "label" in changes and piece is not None and not fits(piece, term):
                return "too large for that name"
            return None if draft.edit(item, changes) else "changes nothing"
        if "center" in item.pinned:
            return "set by a person"
        if self.veto and self._stands(shown):
            return "depth still shows it"
        piece, objection = self._place(lifted, term)
        if objection is None:
            draft.edit(item, changes)
            draft.relocate(item, lifted.point, piece, term)
        return objection

    def _is_as_listed(self, entry: Entry, item: SceneObject) -> bool:
        """A long or oddly spelt label was shortened for the prompt, and comes back so."""
        return entry.label == Entry(item.label.lower(), entry.at).fields()["label"] or (
            self._term(entry.label).name == item.label
        )

    def _add(self, entry: Entry) -> str | None:
        term = self._term(entry.label)
        if term.role in ("structure", "person"):
            return "not an object"
        if (lifted := lift(self.segments, entry.at)) is None:
            return "no depth at the anchor"
        piece, objection = self._place(lifted, term)
        if objection:
            return objection
        item = self.draft.new_object(term, entry.description, lifted.point, piece)
        # A first view shows too little of a thing to compare boxes, so its anchor decides.
        point = transform(self.draft.level_to_map, lifted.point)
        for old in dismissed(self.draft.store):
            alike = are_namesakes(self.draft.vocabulary, old.label, item.label)
            if overlap(old, item) > 0.5 or (alike and _holds(old, point, 0.15)):
                return "removed by a person"
        self.draft.add(item, piece)
        return None

    def _place(self, lifted: Lifted, term: Term) -> tuple[Piece | None, str | None]:
        """The extent of such a thing here, if depth shows one, or why it cannot be here."""
        draft, part = self.draft, self._part(lifted)
        owner = None if part is None else draft.owner_of(part)
        piece = None if part is None or owner else self.extents.grow([part], term, draft.is_free)
        if not self.veto:
            return piece, None
        point = transform(draft.level_to_map, lifted.point)
        for other in [*filter(None, [owner]), *draft.within(hull(lifted.point[None], 0.3))]:
            alike = are_namesakes(draft.vocabulary, term.name, other.label)
            if alike and (other is owner or self._is_more_of(other, point, piece, term)):
                if piece is not None:
                    draft.extend(other, piece, self.extents)
                return None, "duplicate"
        if owner and (theirs := self.extents.joined(draft.parts_of(owner))) and fits(theirs, term):
            return None, "duplicate"
        # A word that we do not know could be anything, so depth has to show it.
        flat = draft.vocabulary.find_head(term.name) is not None and _may_be_flat(term, lifted.kind)
        return piece, None if piece is not None or flat else "no such thing in depth"

    def _is_more_of(self, other: SceneObject, point: Floats, piece: Piece | None, term: Term) -> bool:
        """Two mugs side by side are two; a seat and the back behind it are one chair."""
        theirs = self.extents.joined(self.draft.parts_of(other))
        if piece is None or theirs is None:
            return _holds(other, point, 0.05 if other.size else 0.25)
        small, large = sorted((piece, theirs), key=lambda one: one.area)
        return small.share_inside(large, np.array([0.12, 0.12, 0.4 * term.height[1]])) > 0.6 and fits(
            Piece.joining([piece, theirs]), term
        )

    def _part(self, lifted: Lifted) -> int | None:
        return self.extents.part_at(lifted.point) if lifted.kind < Kind.FLOOR else None

    def _term(self, label: str) -> Term:
        return self.draft.term(label)


def _holds(item: SceneObject, point: Floats, margin: float = 0.0) -> bool:
    return bool(inside(point[None], hull(place_of(item), margin)[None])[0, 0])


def _may_be_flat(term: Term, surface: Kind) -> bool:
    """Whether it could lie on this surface unnoticed by depth, as a switch, a rug or a pen does."""
    if surface in (Kind.WALL, Kind.CEILING):
        return _FLAT_ON[surface] in term.places or term.role == "fixture"
    return term.height[0] < 0.04 and _FLAT_ON.get(surface, "surface") in term.places
