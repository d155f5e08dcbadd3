"""Named candidates: which are pieces of one object, and which are objects at all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from qsr.mapping.looks import Look
from qsr.mapping.naming import Naming
from qsr.mapping.pieces import Piece, contacts
from qsr.scene.vocabulary import Vocabulary


@dataclass(frozen=True)
class Thing:
    piece: Piece
    look: Look
    naming: Naming


def join_namesakes(things: list[Thing], name: Callable[[Piece, Look], Thing], vocabulary: Vocabulary) -> list[Thing]:
    """Join neighbours that look like the same kind of thing, as long as one such thing could be that large."""
    things = [thing for thing in things if thing.naming.objectness > 0.2]
    sets, grown = DisjointSet(range(len(things))), dict(enumerate(things))
    for a, b, _ in contacts([thing.piece for thing in things], reach=0.1):
        first, second = sorted((sets[a], sets[b]), key=lambda root: grown[root].piece.area)
        if first == second:
            continue
        small, large = grown[first], grown[second]
        if not _alike(small, large):
            continue
        blend = small.look.embedding * small.piece.area + large.look.embedding * large.piece.area
        look = Look(blend / np.linalg.norm(blend), large.look.quality, large.look.keyframes, large.look.bounds, large.look.thumbnail)
        whole = name(Piece.joining([large.piece, small.piece]), look)
        if _is_one(small, large, whole):
            sets.merge(a, b)
            del grown[first], grown[second]
            grown[sets[a]] = whole
    return list(grown.values())


def _alike(small: Thing, large: Thing) -> bool:
    if small.naming.term == large.naming.term:
        return True
    theirs = {**large.naming.resembles, large.naming.term.name: 1.0}
    return any(min(chance, theirs.get(name, 0)) > 0.25 for name, chance in small.naming.resembles.items())


def _is_one(small: Thing, large: Thing, whole: Thing) -> bool:
    if whole.naming.misfit > large.naming.misfit + 0.7:
        return False
    if small.piece.share_inside(large.piece, 0.05) > 0.6:
        return True
    if small.piece.instance and large.piece.instance:
        return small.piece.area < 0.3 * large.piece.area and small.naming.misfit > 2
    # Two that are each a plausible whole are two, as in a row of books.
    return small.naming.misfit > 1.5 or small.piece.area < 0.35 * large.piece.area or whole.naming.misfit < large.naming.misfit - 0.5


def is_object(thing: Thing, already_mapped: bool) -> bool:
    """What is in the map gets the benefit of the doubt, so that it does not come and go."""
    naming, slack = thing.naming, 0.7 if already_mapped else 1.0
    return naming.objectness > 0.6 * slack and naming.misfit * slack < 4 and naming.confidence > 0.15 * slack
