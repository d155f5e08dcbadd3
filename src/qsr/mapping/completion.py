"""The box of a whole thing, of which only a part was seen."""

from collections.abc import Set

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.fitting import UprightBox
from qsr.mapping import parts as column
from qsr.mapping.pieces import Piece
from qsr.scene.terms import Term

_CUPBOARDS = {"cabinet", "major appliance", "wardrobe", "kitchen island"}
_DEPTH = {"floor": 0.5, "wall": 0.3}
"""The least that a cupboard usually has, by where it stands."""


def full_box(piece: Piece, term: Term, kinds: Set[str]) -> UprightBox:
    """Furniture is taken down to the floor, and given a depth where only its front or its back showed.

    `kinds` are the names that `term` answers to.
    """
    box, floor = piece.box, piece.floor
    bottom = box.bottom
    if floor is not None and "floor" in term.places and floor < bottom:
        stands = term.places == ("floor",) and 0.8 * term.height[0] < box.top - floor < 1.15 * term.height[1]
        if stands or bottom < floor + 0.08:
            bottom = floor
    across = np.array([-np.sin(box.yaw), np.cos(box.yaw)])
    depth, side = _hidden_depth(piece, term, kinds, across)
    center = [*box.center[:2] + across * side * (depth - box.size[1]) / 2, (bottom + box.top) / 2]
    return UprightBox(np.array(center), np.maximum([box.size[0], depth, box.top - bottom], 0.01), box.yaw)


def _hidden_depth(piece: Piece, term: Term, kinds: Set[str], across: Floats) -> tuple[float, float]:
    """The whole depth, and on which side of what was seen the rest lies."""
    length, depth, _ = piece.box.size.tolist()
    if "chair" in kinds and depth < 0.5 * length and piece.towards_top is not None:
        # A chair that shows only its back is tucked under a table.
        return min(length, 0.5), float(np.sign(piece.towards_top @ across))
    facing = float(piece.surfels[:, column.NORMAL][:, :2].mean(axis=0) @ across)
    usual = min(_DEPTH["floor" if term.places == ("floor",) else "wall"], length)
    if kinds & _CUPBOARDS and depth < 0.4 * usual and abs(facing) > 0.6:
        return usual, -float(np.sign(facing))
    return depth, 0.0
