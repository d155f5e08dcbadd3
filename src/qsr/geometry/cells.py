"""Regular grids over space: for thinning points, and for finding what is near without a search."""

import itertools
from collections import defaultdict

import numpy as np

from qsr.geometry.arrays import Floats, Ints


def cell_keys(points: Floats, size: float | Floats) -> Ints:
    """One integer for each of (N, 3) points, equal for those in the same cell."""
    cells = np.floor(points / size).astype(np.int64) & 0x1FFFFF
    keys: Ints = cells[:, 0] << 42 | cells[:, 1] << 21 | cells[:, 2]
    return keys


def one_per_cell(points: Floats, size: float) -> Ints:
    """Indices that keep one of (N, 3) points in each cell."""
    return np.unique(cell_keys(points, size), return_index=True)[1]


def cells_covering(low: Floats, high: Floats, size: float) -> list[tuple[int, int, int]]:
    spans = zip((low // size).tolist(), (high // size).tolist(), strict=True)
    x, y, z = (range(int(first), int(last) + 1) for first, last in spans)
    return list(itertools.product(x, y, z))


class BoxIndex:
    """Finds the ids whose axis-aligned boxes may meet a given one, at a cost that ignores distant ones."""

    def __init__(self, cell: float = 2.0) -> None:
        self._cell = cell
        self._members: defaultdict[tuple[int, ...], set[int]] = defaultdict(set)
        self._cells: dict[int, list[tuple[int, int, int]]] = {}

    def put(self, member: int, low: Floats, high: Floats) -> None:
        self.discard(member)
        self._cells[member] = cells_covering(low, high, self._cell)
        for cell in self._cells[member]:
            self._members[cell].add(member)

    def discard(self, member: int) -> None:
        for cell in self._cells.pop(member, []):
            self._members[cell].discard(member)

    def near(self, low: Floats, high: Floats) -> set[int]:
        return set().union(*(self._members.get(cell, ()) for cell in cells_covering(low, high, self._cell)))
