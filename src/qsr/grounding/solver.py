"""Scores candidates against a description's relations, jointly with their anchors.

A description is a tree, so solving anchors first and taking each candidate's best anchor is exact.
"""

from dataclasses import replace

import numpy as np

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.grounding import ordering
from qsr.grounding.attributes import ORDERS, SIZE_WORDS, measure
from qsr.grounding.index import SceneIndex
from qsr.grounding.labels import Fit
from qsr.grounding.layout import Layout, about, centers, partners, unit
from qsr.grounding.placement import Placement
from qsr.grounding.program import Program, Relation, Thing
from qsr.grounding.relations import DIRECTIONS, Pairs, between, under_limit
from qsr.grounding.retrieval import Retriever
from qsr.grounding.solution import Calibration, Check, Solution
from qsr.grounding.tokens import room_landmarks
from qsr.grounding.viewing import Speaker

_BY_DISTANCE = ("nearest", "farthest")
_HOLDING = ("has", "supports")
_BY_VIEW = {"leftmost": "left", "rightmost": "right", "frontmost": "front", "backmost": "behind"}
# Boxes tell these too roughly to rule anything out.
_ROUGH = ("opposite", "facing", "far", "middle_of", "end_of", "corner_of", *DIRECTIONS)


class Solver:
    def __init__(
        self, index: SceneIndex, retriever: Retriever, calibration: Calibration, speaker: Speaker
    ) -> None:
        self._index, self._retriever, self._least = index, retriever, calibration.least
        self._layout, self._speaker = Layout(index), speaker
        self._placement = Placement(index, self._layout, self.solve)
        self._solved: dict[Thing, Solution] = {}

    def run(self, program: Program, among: Ints | None) -> Solution:
        if program.standing and len((spot := self.solve(program.standing)).rows):
            self._speaker = replace(
                self._speaker, standing=centers(self._index.boxes(np.array(spot.best())))[:2]
            )
        if (
            program.facing
            and program.facing != Thing("wall")
            and len((seen := self.solve(program.facing)).rows)
        ):
            self._speaker = replace(self._speaker, facing=seen.rows[seen.beliefs() > 0.6][:50])
        among = self._narrowed(program.target) if among is None else among
        solution = self._retriever.candidates(program.target, among, is_target=True)
        if self._speaker.facing is not None and len(solution.rows):
            pairs = Pairs(self._index.boxes(solution.rows)[:, None], self._index.boxes(self._speaker.facing))
            solution.weigh("faced", -np.log(0.3 + pairs.distance.min(axis=1)))
        for thing in program.mentioned[:4]:
            if len(solution.rows) and len((other := self.solve(thing)).rows):
                pairs, _, beliefs = self._pair(solution, other)
                solution.weigh(
                    "mentioned", -np.log(0.3 + np.where(beliefs > 0.1, pairs.distance, 5).min(axis=1))
                )
        return self._constrain(solution, top=True)

    def _narrowed(self, thing: Thing) -> Ints | None:
        """In a large map, "what is on the desk" need only consider what is about some desk."""
        touching = (
            r.anchors[0] for r in thing.relations if r.kind in ("on", "in", "under") and not r.negated
        )
        anchor = next((anchor for anchor in touching if not anchor.is_room), None)
        if thing.name or thing.purpose or anchor is None or len(self._index.objects) < 5000:
            return None
        rows, hosts = self._index.rows, self._index.boxes(self.solve(anchor).rows)
        return rows[about(self._index.boxes(rows), hosts)] if len(hosts) else None

    def solve(self, thing: Thing) -> Solution:
        if thing not in self._solved:
            if thing.is_room:
                self._solved[thing] = self._placement.contents(
                    thing, self._retriever, room_landmarks(thing.name)
                )
            else:
                self._solved[thing] = self._constrain(self._retriever.candidates(thing), top=False)
        return self._solved[thing]

    def _constrain(self, solution: Solution, top: bool) -> Solution:
        if not len(solution.rows):
            return solution
        relations = [self._placement.simplified(r, self._speaker) for r in solution.thing.relations]
        # One thing is far only against the others of its kind, so that is an order as well.
        comparing = (r for r in relations if r.kind == "far" and not r.negated)
        relations += [replace(r, kind="farthest") for r in comparing if solution.thing.count == 1]
        is_order = [r.kind in (*_BY_DISTANCE, *_BY_VIEW, *ORDERS, "middle") for r in relations]
        for relation in (r for r, order in zip(relations, is_order, strict=True) if not order):
            if not self._placement.weigh(solution, relation):
                self._relate(solution, relation, top)
        # An order is among those that fit the rest: of the white chairs, the nearest.
        fit = solution.scores()
        for relation in (r for r, order in zip(relations, is_order, strict=True) if order):
            self._order(solution, relation, fit, top)
        for attribute in solution.thing.attributes:
            if order := SIZE_WORDS.get(word := attribute.removeprefix("not ")):
                values = measure(order, self._index.boxes(solution.rows), self._index.colors(solution.rows))
                ordering.weigh_order(
                    solution, f"is_{order}", values * (1 if word == attribute else -1), fit, 1
                )
        return solution

    def _anchors(self, solution: Solution, relation: Relation) -> list[Solution] | None:
        anchors = [self.solve(anchor) for anchor in relation.anchors]
        for anchor in anchors:
            is_only_itself = len(solution.rows) == 1 and np.array_equal(anchor.rows, solution.rows)
            if not len(anchor.rows) or is_only_itself:
                alone = relation.kind != "has" and sum(bool(r.anchors) for r in solution.thing.relations) == 1
                concrete = self._placement.could_be_mapped(anchor.thing, alone)
                holds = np.full(len(solution.rows), relation.negated)  # With no such anchor a denial is true.
                solution.checks.append(Check(relation, holds, missing=anchor.thing, decisive=concrete))
                solution.unchecked += [anchor.thing.name] * (not concrete)
                return None
            solution.unchecked += anchor.unchecked
            solution.unchecked += [c.missing.name for c in anchor.checks if c.missing and not c.holds.any()]
        return anchors

    def _pair(self, solution: Solution, anchor: Solution) -> tuple[Pairs, Ints, Floats]:
        """Pairs with likely anchors, their positions in `anchor`, and the belief in each."""
        beliefs = anchor.beliefs()
        likely = np.flatnonzero((beliefs > 0.003) | _sound(anchor))
        boxes, others = self._index.boxes(solution.rows), self._index.boxes(anchor.rows[likely])
        which = likely[partners(boxes, others)]
        is_other = anchor.rows[which] != solution.rows[:, None]
        return Pairs(boxes[:, None], self._index.boxes(anchor.rows[which])), which, beliefs[which] * is_other

    def _relate(self, solution: Solution, relation: Relation, top: bool) -> None:
        if relation.anchors[0].name == "me":
            return ordering.weigh_from_speaker(solution, relation, self._speaker, self._index)
        if not (anchors := self._anchors(solution, relation)):
            return None
        anchor, kind = anchors[0], relation.kind
        pairs, which, beliefs = self._pair(solution, anchor)
        truth = self._truth(solution, relation, pairs, which, anchors)
        support = truth * beliefs
        # Of the anchors that it is true of, the speaker means the nearest.
        chosen = np.arange(len(which)), (support / (0.3 + pairs.distance) + 1e-9 * beliefs).argmax(axis=1)
        if anchor.thing.count > 1 and kind in ("has", "supports", "near", "next_to"):
            counted = np.abs(support.sum(axis=1) - anchor.thing.count) if anchor.thing.count > 2 else 0
            solution.weigh("count", -np.log1p(counted))
        true = (truth >= self._least["relation"]) & (beliefs > 0)
        if relation.negated:
            solution.weigh("denied", np.log(1.05 - support.max(axis=1)))
            # Nearness is a matter of degree, so the one that is less so than another passes too.
            most = support.max(axis=1)
            holds: Mask = (most < 0.75) | (
                (most < most.max() - 0.03) & (kind in (*_ROUGH, "near", "next_to"))
            )
        else:
            solution.weigh(f"{kind}.truth", np.log(0.03 + support[chosen]))
            solution.weigh(f"{kind}.closeness", -np.log(0.15 + pairs.distance[chosen]))
            nested = _placed(anchor)[which] | (self._lift(solution, anchor.thing)[:, None] if top else False)
            rough = kind in _ROUGH and not (kind in DIRECTIONS and self._speaker.position is not None)
            holds = np.asarray(
                ((true | (rough & (beliefs > 0))) & _sound(anchor)[which] & nested).any(axis=1)
            )
        suits = (
            (support + 1e-3)
            / (0.3 + pairs.distance)
            * np.where(_sound(anchor)[which] & (beliefs > 0), 1, 1e-9)
        )
        partner = np.take_along_axis(which, suits.argmax(axis=1)[:, None], axis=1)[:, 0]
        plainly = None if relation.negated else support.max(axis=1) > 0.3
        solution.checks.append(Check(relation, holds, tuple(anchors), partner, plainly=plainly))
        return None

    def _truth(
        self, solution: Solution, relation: Relation, pairs: Pairs, which: Ints, anchors: list[Solution]
    ) -> Floats:
        kind, anchor = relation.kind, anchors[0]
        if anchor.thing.is_room:
            return under_limit(pairs.gap, 2.5, 0.7)
        if kind in DIRECTIONS:
            return self._toward(kind, pairs, anchor.rows[which])
        if kind != "between":
            return pairs.truth(kind)
        second = anchors[-1]
        others, positions, beliefs = self._pair(solution, second)
        nearest = (
            np.arange(len(which))[:, None],
            np.argsort(others.distance / (beliefs + 1e-6), axis=1)[:, :6],
        )
        rows = second.rows[positions[nearest]][:, None]
        weights = np.sqrt(beliefs[nearest]) * (0.05 + 0.95 * _sound(second)[positions[nearest]])
        truth = between(pairs.things[:, :, None], pairs.anchors[:, :, None], self._index.boxes(rows))
        both: Floats = (truth * (rows != anchor.rows[which][..., None]) * weights[:, None]).max(axis=2)
        return both

    def _toward(self, kind: str, pairs: Pairs, anchors: Ints) -> Floats:
        sideways = kind in ("left", "right")
        used, where = np.unique(anchors, return_inverse=True)
        look = self._speaker.looks_at(used, sideways, self._index, self._layout)[where.reshape(anchors.shape)]
        truth = pairs.toward(kind, look)
        if self._speaker.is_known:
            return truth
        # The view is a guess: they may look from the middle of the room, or mean the anchor's own left.
        outward = unit(centers(pairs.anchors) - centers(self._layout.room_boxes(anchors)))[..., :2]
        others = 0.25 * pairs.toward(kind, outward) + 0.1 * sideways * pairs.toward(kind, -look)
        return np.asarray(0.65 * truth + others)

    def _lift(self, solution: Solution, anchor: Thing) -> Mask:
        """In "the mug on the table by the sink", the sink may place the mug. Where that would be true."""
        relations = tuple(
            r for r in anchor.relations if r.kind not in _HOLDING and (r.anchors or r.kind == "corner")
        )
        if not relations:
            return np.zeros(len(solution.rows), bool)
        names = {name: values for name, values in solution.features.items() if name.startswith("name.")}
        other = replace(
            solution,
            thing=Thing(solution.thing.name, relations=relations),
            features=dict(names),
            checks=[],
            unchecked=[],
        )
        before = other.evidence()
        solution.weigh("lifted", self._constrain(other, top=False).evidence() - before)
        return other.passes()

    def _order(self, solution: Solution, relation: Relation, fit: Floats, top: bool) -> None:
        kind, boxes = relation.kind, self._index.boxes(solution.rows)
        group = solution.rows[fit > fit.max() - 1.5][:200]
        check, sign = Check(relation, np.ones(len(boxes), bool)), -1 if kind == "nearest" else 1
        if kind in ORDERS:
            values = measure(kind, boxes, self._index.colors(solution.rows))
        elif kind in _BY_VIEW:
            look = self._speaker.looks_over(group, self._index, self._layout)
            values = ordering.along(boxes, _BY_VIEW[kind], look)
        elif kind == "middle":
            self._placement.weigh(solution, relation)
            values = ordering.centrality(boxes, self._index.boxes(group))
        elif not relation.anchors or relation.anchors[0].name == "me":
            if self._speaker.position is None:
                solution.unchecked.append(kind)
                return
            values = sign * ordering.distances_from(boxes, self._speaker.position) / 0.1
        elif anchors := self._anchors(solution, relation):
            pairs, which, beliefs = self._pair(solution, anchors[0])
            # Measured from the anchors that fit best, since a poorer one would make everything seem near.
            best = beliefs.max(axis=1, keepdims=True)
            distances = np.where(beliefs > 0.55 * best, pairs.distance, 1e3)
            chosen = np.arange(len(which)), distances.argmin(axis=1)
            values = sign * np.sqrt(0.3 + distances[chosen]) / 0.05
            nested = _placed(anchors[0]).any() | (self._lift(solution, anchors[0].thing) if top else False)
            check = Check(
                relation, check.holds & _sound(anchors[0]).any() & nested, tuple(anchors), which[chosen]
            )
        else:
            return
        first = ordering.weigh_order(
            solution, "denied" if relation.negated else kind, values, fit, relation.rank
        )
        check.holds &= (
            np.count_nonzero(solution.is_named(Fit.BROADER) & solution.passes(str)) >= relation.rank
        )
        solution.checks += [check, Check(relation, first ^ relation.negated, decisive=False)]


def _placed(anchor: Solution) -> Mask:
    """The anchors that are where they were said to be. What they hold is often too small to be mapped."""
    checks = (
        c
        for c in anchor.checks
        if c.decisive and isinstance(c.about, Relation) and c.about.kind not in _HOLDING
    )
    return np.asarray(np.all([np.ones(len(anchor.rows), bool), *(check.holds for check in checks)], axis=0))


def _sound(anchor: Solution) -> Mask:
    """The anchors that are what they were called. A like thing stands in only where the map has no such."""
    named = anchor.is_named(Fit.BROADER)
    return (named if named.any() else anchor.is_named(Fit.RELATED)) & anchor.passes(str)
