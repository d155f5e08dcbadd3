"""Which neighbour an object belongs to: a pillow to its sofa, a chair to its table."""

from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np

from qsr.scene.extents import object_corners
from qsr.scene.records import SceneObject
from qsr.scene.vocabulary import Vocabulary, load_vocabulary

# A kind, the kinds that it may belong to, and how many metres its centre may be from their box.
# Model-labelled. The first row that fits a pair counts.
_PAIRS = (
    ("pillow", "bed|sofa|armchair|chair|bench", 0.15),
    ("blanket", "bed|sofa|armchair", 0.15),
    ("nightstand", "bed", 0.7),
    ("coffee table", "sofa", 1.2),
    ("footstool", "sofa|armchair", 0.8),
    ("armchair", "desk|dining table", 0.5),
    ("chair", "table", 0.65),
    ("stool", "table|kitchen counter|kitchen island|workbench|piano", 0.6),
    ("keyboard", "monitor|laptop", 0.7),
    ("computer mouse", "monitor|laptop", 0.8),
    ("monitor", "desk", 0.6),
    ("tv stand", "television", 0.8),
    ("faucet", "sink|bathtub", 0.35),
    ("toilet paper", "toilet", 0.8),
    ("toilet brush", "toilet", 0.6),
    ("curtain", "window", 0.5),
    ("blinds", "window", 0.3),
)
_NOT_SAT_AT = ("coffee table", "side table", "console table", "foosball table", "pool table")
FARTHEST = max(reach for _, _, reach in _PAIRS)


@lru_cache(4096)
def reach_between(vocabulary: Vocabulary, label: str, owner: str) -> float:
    """How far a thing of this label may be from such an owner; 0 if they do not go together."""
    terms = vocabulary.find_head(label), vocabulary.find_head(owner)
    if terms[0] is None or terms[1] is None:
        return 0.0
    name, owner = terms[0].name, terms[1].name
    if any(vocabulary.is_a(owner, kind) for kind in _NOT_SAT_AT):
        return 0.0
    for kind, owners, reach in _PAIRS:
        if vocabulary.is_a(name, kind) and any(vocabulary.is_a(owner, o) for o in owners.split("|")):
            return reach
    return 0.0


@lru_cache(4096)
def may_belong(vocabulary: Vocabulary, label: str) -> bool:
    term = vocabulary.find_head(label)
    return term is not None and any(vocabulary.is_a(term.name, kind) for kind, _, _ in _PAIRS)


def go_together(name: str, owner: str) -> bool:
    """Whether things of the first name, in the built-in vocabulary, may belong to one of the second."""
    return reach_between(_built_in(), name, owner) > 0


@cache
def _built_in() -> Vocabulary:
    return load_vocabulary()


def owner_of(
    item: SceneObject, neighbours: Iterable[SceneObject], vocabulary: Vocabulary
) -> SceneObject | None:
    """The nearest neighbour within reach of a kind that `item` goes with."""
    fitting = [
        (other, reach)
        for other in neighbours
        if other.id != item.id and (reach := reach_between(vocabulary, item.label, other.label))
    ]
    if not fitting:
        return None
    corners = object_corners([other for other, _ in fitting])
    edges, offsets = corners[:, [1, 2, 4]] - corners[:, :1], item.center - corners[:, 0]
    along = np.einsum("nij,nj->ni", edges, offsets) / ((edges**2).sum(axis=2) + 1e-12)
    gaps = np.linalg.norm(offsets - np.einsum("ni,nij->nj", along.clip(0, 1), edges), axis=1)
    near = [
        (gap, str(other.id), other) for gap, (other, reach) in zip(gaps, fitting, strict=True) if gap <= reach
    ]
    return min(near)[2] if near else None
