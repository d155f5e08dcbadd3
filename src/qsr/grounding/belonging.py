"""What belongs to what: "the sofa's pillow", and parts that are no object of their own."""

import numpy as np

from qsr.grounding.index import SceneIndex
from qsr.grounding.labels import Fit
from qsr.grounding.layout import partners
from qsr.grounding.program import Relation
from qsr.grounding.relations import Pairs
from qsr.grounding.solution import Check, Solution
from qsr.scene.companions import FARTHEST, owner_of, reach_between
from qsr.scene.vocabulary import Vocabulary

_TOUCHING = 0.3
_MOST_CANDIDATES = 500
_BUILT_IN = {
    "plant": ("pot", "planter"),
    "container": ("lid", "cap"),
    "appliance": ("screen", "lid", "door", "cable"),
    "electronics": ("screen", "cable"),
    "lamp": ("lampshade", "bulb", "cable"),
    "furniture": ("drawer",),
}
"""Kinds, and the parts of them that a map seldom lists apart."""


def is_built_in(vocabulary: Vocabulary, name: str, relation: Relation) -> bool:
    """Whether the relation, as in "the plant in the pot", is to a part of the thing itself."""
    if relation.kind not in ("has", "in") or relation.negated or not (term := vocabulary.find_head(name)):
        return False
    head = relation.anchors[0].name.rpartition(" ")[2].removesuffix("s")
    return any(head in parts and vocabulary.is_a(term.name, kind) for kind, parts in _BUILT_IN.items())


def weigh_belonging(solution: Solution, relation: Relation, anchor: Solution, index: SceneIndex) -> None:
    """From where things are now, and not from `belongs to`, which an imported or edited map may lack."""
    fitting = np.flatnonzero(anchor.passes() & anchor.is_named(Fit.BROADER))
    if not len(fitting):
        holds = np.full(len(solution.rows), relation.negated)
        solution.checks.append(Check(relation, holds, missing=anchor.thing))
        return
    boxes = index.boxes(solution.rows)
    which = fitting[partners(boxes, index.boxes(anchor.rows[fitting]))]
    gaps = Pairs(boxes[:, None], index.boxes(anchor.rows[which])).gap
    gaps = np.where(anchor.rows[which] == solution.rows[:, None], np.inf, gaps)
    partner, gap = which[np.arange(len(which)), gaps.argmin(axis=1)], gaps.min(axis=1)
    position = dict(zip(anchor.rows[fitting].tolist(), fitting.tolist(), strict=True))
    holds = np.zeros(len(solution.rows), bool)
    for at in np.argsort(gap)[: min(np.count_nonzero(gap <= FARTHEST), _MOST_CANDIDATES)].tolist():
        row = int(solution.rows[at])
        item, nearest = index.objects[row], index.objects[anchor.rows[partner[at]]]
        neighbours = (index.objects[other] for other in index.within(row, FARTHEST).tolist())
        owner = owner_of(item, neighbours, index.vocabulary)
        if owner is not None and index.row_of[owner.id] in position:
            holds[at], partner[at] = True, position[index.row_of[owner.id]]
        elif solution.thing.name and not reach_between(index.vocabulary, item.label, nearest.label):
            holds[at] = gap[at] < _TOUCHING  # "The desk's lamp" is the one at the desk.
    solution.weigh("belongs.truth", np.log(0.03 + (holds ^ relation.negated)))
    solution.weigh("belongs.anchor", np.log(anchor.beliefs()[partner] + 0.03) * (not relation.negated))
    solution.unchecked += anchor.unchecked
    solution.checks.append(Check(relation, holds ^ relation.negated, (anchor,), partner))
