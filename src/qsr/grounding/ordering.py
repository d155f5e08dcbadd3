"""Superlatives and ordinals, and relations to the speaker."""

import numpy as np

from qsr.geometry.arrays import Floats, Mask
from qsr.grounding.index import SceneIndex
from qsr.grounding.layout import centers, length
from qsr.grounding.program import Relation
from qsr.grounding.relations import DIRECTIONS, Pairs, under_limit
from qsr.grounding.solution import Check, Solution
from qsr.grounding.viewing import Speaker

_MOST_RIVALS = 20


def weigh_order(solution: Solution, name: str, values: Floats, fit: Floats, rank: int) -> Mask:
    """Favour the `rank`th greatest of `values` among the candidates that `fit`, and say which that may be."""
    eligible = np.flatnonzero(fit > fit.max() - 4)
    rivals = eligible[np.argsort(-values[eligible] - fit[eligible])[: _MOST_RIVALS + rank]]
    # A rival counts as far as it fits the rest of the description as well as this one does.
    counts = np.exp(np.minimum(fit[rivals] - fit[:, None] + 0.5, 0)) * (
        rivals != np.arange(len(fit))[:, None]
    )
    leads = values[rivals] - values[:, None]
    miss = np.abs((counts * under_limit(-leads, 0, 0.5)).sum(axis=1) - (rank - 1))
    solution.weigh("ordinal" if rank > 1 else f"{name}.rank", -np.log(0.2 + miss))
    if rank == 1:
        solution.weigh(f"{name}.lag", -np.log1p((counts * leads.clip(0)).max(axis=1)))
    first: Mask = miss < miss.min() + 0.4
    return first


def along(boxes: Floats, direction: str, look: Floats) -> Floats:
    ahead, left = DIRECTIONS[direction]
    steps: Floats = centers(boxes)[:, :2] @ (ahead * look + left * look[::-1] * [-1, 1]) / 0.15
    return steps


def centrality(boxes: Floats, group: Floats) -> Floats:
    offsets = centers(boxes) - centers(group).mean(axis=0)
    return -length(offsets) / (0.2 * length(centers(group).std(axis=0)) + 0.02)


def distances_from(boxes: Floats, position: Floats, gap: bool = False) -> Floats:
    pairs = _with_speaker(boxes, position)
    return pairs.gap if gap else pairs.distance


def weigh_from_speaker(solution: Solution, relation: Relation, speaker: Speaker, index: SceneIndex) -> None:
    """For "on my left" and "near me"."""
    if speaker.position is None or (relation.kind in DIRECTIONS and speaker.heading is None):
        solution.unchecked.append(f"{relation.kind.replace('_', ' ')} me")
        return
    pairs = _with_speaker(index.boxes(solution.rows), speaker.position)
    if relation.kind in DIRECTIONS and speaker.heading is not None:
        # A thing's front is towards whoever looks at it, but the speaker's is away.
        own = {"front": "behind", "behind": "front"}.get(relation.kind, relation.kind)
        truth = pairs.toward(own, speaker.heading)
    else:
        truth = pairs.truth("far") if relation.kind == "far" else under_limit(pairs.gap, 2.5, 0.7)
    truth = 1 - truth if relation.negated else truth
    solution.weigh(
        "stated", 2 * np.log(0.03 + truth) - 0.5 * np.log(0.3 + pairs.distance) * (relation.kind != "far")
    )
    solution.checks.append(Check(relation, truth > 0.3))


def _with_speaker(boxes: Floats, position: Floats) -> Pairs:
    """At each object's own height, since a robot's position is on the floor."""
    spot = np.empty_like(boxes)
    spot[..., :2], spot[..., 2] = position[:2], boxes[..., 2]
    return Pairs(boxes, spot)
