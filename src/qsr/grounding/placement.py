"""Relations to the building (rooms, floor, ceiling, walls, corners), and others that are not of two boxes."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qsr.geometry.arrays import Floats, Ints
from qsr.grounding.belonging import is_built_in, weigh_belonging
from qsr.grounding.index import SceneIndex
from qsr.grounding.labels import Fit
from qsr.grounding.layout import Layout, centers, length, partners, sizes
from qsr.grounding.program import Kind, Relation, Thing
from qsr.grounding.relations import Pairs, under_limit
from qsr.grounding.retrieval import Retriever
from qsr.grounding.solution import Check, Solution
from qsr.grounding.viewing import Speaker

_CLOSE = ("on", "in", "near", "next_to", "against", "above", "under", "below", "front", "behind")
_UNNAMED = re.compile(r"room \d+")
_ABOUT_A_LANDMARK = 2.0
_AS_ORDER: dict[str, Kind] = {
    "left": "leftmost",
    "right": "rightmost",
    "middle_of": "middle",
    "corner_of": "corner",
}


class Placement:
    def __init__(self, index: SceneIndex, layout: Layout, solve: Callable[[Thing], Solution]) -> None:
        self._index, self._layout, self._solve = index, layout, solve

    def simplified(self, relation: Relation, speaker: Speaker) -> Relation:
        """Nearest the floor is lowest, and with no heading "on my left" can only be leftmost."""
        if not relation.anchors:
            return relation
        anchor, kind = relation.anchors[0], relation.kind
        surface = self._surface(anchor)
        if surface in ("floor", "ceiling") and kind in ("nearest", "farthest"):
            return replace(
                relation,
                kind="lowest" if (surface == "floor") == (kind == "nearest") else "highest",
                anchors=(),
            )
        if kind == "belongs" and (anchor.is_room or anchor.name == "me"):
            return replace(relation, kind="in" if anchor.is_room else "near")
        if kind in _AS_ORDER and (anchor.is_room or (anchor.name == "me" and speaker.heading is None)):
            return replace(relation, kind=_AS_ORDER[kind], anchors=())
        return relation

    def weigh(self, solution: Solution, relation: Relation) -> bool:
        """Weigh a relation to the building, or say that this is none."""
        anchor = relation.anchors[0] if relation.anchors else None
        if anchor is None:
            name, truth = str(relation.kind), self._in_room(solution, relation.kind)
        elif anchor.is_room and relation.kind in ("in", "on") and self._can_place(anchor):
            self._weigh_room(solution, relation, anchor)
            return True
        elif relation.kind == "belongs":
            weigh_belonging(solution, relation, self._solve(anchor), self._index)
            return True
        elif self._is_unmapped_part(solution, relation):
            solution.unchecked.append(" ".join([*anchor.attributes, anchor.name]))
            return True
        elif (name := self._surface(anchor)) and relation.kind in _CLOSE:
            truth = self._on_surface(solution, name)
        else:
            return False
        truth = 1 - truth if relation.negated else truth
        solution.weigh(f"{name}.truth", np.log(0.05 + truth))
        # Without walls in the map, its bounds stand in for them, which is too rough to rule anything out.
        decisive = name == "floor" and relation.kind == "on"
        solution.checks.append(Check(relation, truth > (0.02 if decisive else 0.3), decisive=decisive))
        return True

    def _is_unmapped_part(self, solution: Solution, relation: Relation) -> bool:
        if not is_built_in(self._index.vocabulary, solution.thing.name, relation):
            return False
        parts = self._solve(Thing(relation.anchors[0].name))
        boxes, others = (self._index.boxes(s.rows[s.is_named(Fit.PLAINER)]) for s in (solution, parts))
        if not (len(boxes) and len(others)):
            return True
        return bool(Pairs(boxes[:, None], others[partners(boxes, others)]).gap.min() > 0.2)

    def could_be_mapped(self, thing: Thing, alone: bool) -> bool:
        """Whether the lack of such a thing tells against a description; `alone` if it has no other anchor."""
        if thing.is_room:
            return self._can_place(thing)
        term = self._index.vocabulary.find(thing.name) or self._index.vocabulary.find(
            thing.name.rpartition(" ")[2]
        )
        if term is None:
            return alone
        return term.role != "person" and (
            term.role != "structure" or bool(self._index.labels.answering("wall"))
        )

    def contents(self, room: Thing, retriever: Retriever, landmarks: list[str]) -> Solution:
        """What stands for a room: its objects or, in a map without rooms, the things that mark one."""
        found = [retriever.candidates(Thing(name)) for name in landmarks]
        rows = np.concatenate([np.zeros(0, np.intp), *(s.rows[s.is_named()] for s in found)])
        if len(self._index.rooms) > 1:
            rows = self._members(room, rows)
        return replace(retriever.candidates(Thing(), rows), thing=room)

    def _members(self, room: Thing, landmarks: Ints) -> Ints:
        """The objects of the rooms so called, and those about a landmark where a name does not settle it."""
        index, (called, _) = self._index, self._rooms(room)
        open_plan = [number for name, number in index.rooms.items() if "/" in name]
        # With a room of that name, a stray landmark elsewhere does not make a second one.
        loose = set(called) & set(open_plan) if called else {0, *open_plan, *self._unnamed()}
        if not called and room.name.endswith(" area"):  # A dining area may be part of any room.
            loose = set(index.rooms.values())
        landmarks = landmarks[np.isin(index.room_of(landmarks), list(loose))]
        rows, marked = index.rows, index.room_of(landmarks)
        rooms = index.room_of(rows)
        members = [rows[np.isin(rooms, called) & ~np.isin(rooms, marked)]]
        for number in np.unique(marked):
            here, marks = rows[rooms == number], index.boxes(landmarks[marked == number])
            boxes = index.boxes(here)
            gaps = Pairs(boxes[:, None], marks[partners(boxes, marks)]).gap.min(axis=1)
            members.append(here[gaps < _ABOUT_A_LANDMARK])
        return np.concatenate(members)

    def _unnamed(self) -> list[int]:
        index = self._index
        return [room for name in index.rooms if _UNNAMED.fullmatch(name) for room in index.rooms_called(name)]

    def _can_place(self, room: Thing) -> bool:
        """Whether the map can say what is in such a room. If it has none, an unnamed one may yet be it."""
        return len(self._index.rooms) > 1 and (
            not self._unnamed() or bool(room.relations) or len(self._solve(room).rows) > 0
        )

    def _surface(self, anchor: Thing) -> str:
        term = self._index.vocabulary.find(anchor.name)
        name = term.name if term else ""
        described = (anchor.attributes or anchor.relations) and self._index.labels.answering("wall")
        return name if name in ("floor", "ceiling") or (name == "wall" and not described) else ""

    def _on_surface(self, solution: Solution, surface: str) -> Floats:
        boxes, room = self._index.boxes(solution.rows), self._layout.room_boxes(solution.rows)
        if surface == "floor":
            return under_limit(boxes[:, 0, 2] - self._floor_levels(solution.rows), 0.3, 0.08)
        if surface == "ceiling":
            return under_limit(room[:, 1, 2] - boxes[:, 1, 2], 0.5, 0.25)
        return under_limit(self._layout.clearances(solution.rows).min(axis=1), 0.3, 0.15)

    def _floor_levels(self, rows: Ints) -> Floats:
        """The lowest thing in the room, but not below a mapped floor, as a stairwell would be."""
        floors = self._index.boxes(self._index.labelled("floor")[0])
        lowest = self._layout.room_boxes(rows)[:, 0, 2]
        return np.maximum(lowest, centers(floors)[:, 2].min()) if len(floors) else lowest

    def _in_room(self, solution: Solution, kind: str) -> Floats:
        boxes = self._index.boxes(solution.rows)
        if kind in ("alone", "grouped"):
            which = partners(boxes, boxes)
            gaps = np.where(
                which == np.arange(len(boxes))[:, None], 9, Pairs(boxes[:, None], boxes[which]).gap
            ).min(axis=1)
            return np.asarray((gaps if kind == "alone" else 0.6) / (gaps + 0.6))
        if kind == "corner":
            to_corner = length(self._layout.clearances(solution.rows).reshape(-1, 2, 2).min(axis=2))
            return np.asarray(1 / (1 + (to_corner / 0.6) ** 2))
        room = self._layout.room_boxes(solution.rows)
        off_center = length(((centers(boxes) - centers(room)) / (sizes(room) / 2 + 0.01))[:, :2])
        return under_limit(off_center, 0.45, 0.15)

    def _weigh_room(self, solution: Solution, relation: Relation, room: Thing) -> None:
        members = self._solve(room).rows
        missing = None if len(members) else self._rooms(room)[1]
        holds = np.isin(solution.rows, members) ^ relation.negated
        solution.weigh("stated", 6.0 * holds)
        solution.checks.append(Check(relation, holds, missing=missing))

    def _rooms(self, room: Thing) -> tuple[list[int], Thing | None]:
        """The rooms that fit, and what was not found if none does."""
        index = self._index
        rooms = set(index.rooms_called(room.name) if room.name != "room" else index.rooms.values())
        missing = None if rooms else room
        for relation in room.relations:
            for anchor in relation.anchors:
                content = self._solve(anchor)
                having, counts = np.unique(
                    index.room_of(content.rows[content.is_named(Fit.NARROWER) & content.passes()]),
                    return_counts=True,
                )
                holding = set(having[counts >= (anchor.count if anchor.count > 2 else 1)].tolist())
                rooms = rooms - holding if relation.negated else rooms & holding
                missing = missing or (None if holding or relation.negated else anchor)
        return sorted(rooms), missing
