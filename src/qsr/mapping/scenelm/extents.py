"""Gives a name and a point an extent, from the parts around the point and the usual size of such a thing."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from qsr.geometry.arrays import Floats
from qsr.mapping.grouping import group
from qsr.mapping.parts import Parts
from qsr.mapping.pieces import Piece, contacts
from qsr.mapping.surroundings import pieces_of
from qsr.scene.terms import Term

_TOUCH = 0.06
_SLACK = 1.3


def fits(piece: Piece, term: Term) -> bool:
    """Whether it is not too large for the name. Too small it may be: a view shows only a part."""
    height = piece.box.size[2]
    if term.places == ("floor",) and piece.floor is not None:
        height = piece.box.top - piece.floor
    return bool(piece.length < _SLACK * term.size[1] + 0.05 and height < _SLACK * term.height[1] + 0.05)


class Extents:
    """The parts around `near`, as they are now."""

    def __init__(self, parts: Parts, near: set[int], floor: float | None) -> None:
        ids = sorted(part for part in parts.around(near, 0.3) if part > 0)
        self._single = {piece.parts[0]: piece for piece in pieces_of(parts, ids, floor)}
        pieces = list(self._single.values())
        self._group = {part: piece for piece in group(pieces) for part in piece.parts}
        self._neighbours: dict[int, list[int]] = {part: [] for part in self._single}
        for a, b, _ in contacts(pieces, _TOUCH):
            self._neighbours[pieces[a].parts[0]].append(pieces[b].parts[0])
            self._neighbours[pieces[b].parts[0]].append(pieces[a].parts[0])
        self._owners = np.repeat(list(self._single), [len(piece.points) for piece in pieces])
        self._tree = KDTree(np.concatenate([np.empty((0, 3)), *(piece.points for piece in pieces)]))

    def part_at(self, point: Floats) -> int | None:
        distance, row = self._tree.query(point, distance_upper_bound=_TOUCH)
        return int(self._owners[row]) if np.isfinite(distance) else None

    def joined(self, parts: list[int]) -> Piece | None:
        pieces = [self._single[part] for part in parts if part in self._single]
        return Piece.joining(pieces) if pieces else None

    def grow(self, seeds: list[int], term: Term, is_free: Callable[[int], bool]) -> Piece | None:
        """The seeds with the free parts that geometry groups with them, and then those of their colour that
        touch, while the whole fits the name. None if the seeds alone do not.
        """
        if (whole := self.joined(seeds)) is None or not fits(whole, term):
            return None
        tried, queue = set(seeds), list(whole.parts)
        for member in queue:
            grouped = self._group[member].parts if member in self._group else ()
            for part in (*grouped, *self._neighbours[member]):
                piece = self._single[part]
                if (
                    part in tried
                    or not is_free(part)
                    or not (part in grouped or _continues(whole, piece, term))
                ):
                    continue
                tried.add(part)
                if fits(larger := Piece.joining([whole, piece]), term):
                    whole = larger
                    queue.append(part)
        return whole


def _continues(whole: Piece, piece: Piece, term: Term) -> bool:
    """Only furniture comes in several parts that geometry leaves apart."""
    stacked = piece.support in whole.parts or whole.support in piece.parts
    return term.size[1] > 0.6 and not stacked and piece.blends_in < 0.5 and whole.contrast(piece) < 12
