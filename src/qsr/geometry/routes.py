"""Shortest ways over a grid from one place."""

from bisect import bisect_left
from functools import cached_property

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.grids import Grid, along

_NEIGHBOURS = np.array([(0, 1), (1, 0), (1, 1), (1, -1), (0, -1), (-1, 0), (-1, -1), (-1, 1)])


class Routes:
    """What can be reached is exact. Lengths come from blocks of cells, and are up to a tenth too long.

    `passable` are the cells that the robot's centre may be in, and `start` lies in one. A block is at most
    `stride` metres wide, which must be too little to step over a wall.
    """

    def __init__(self, grid: Grid, passable: Mask, start: Floats, stride: float) -> None:
        self._grid, self._start = grid, start
        self._block = max(1, int(stride / grid.resolution))
        regions = passable.astype(np.uint8)
        column, row = grid.index(start).tolist()
        cv2.floodFill(regions, np.zeros(np.add(regions.shape, 2), np.uint8), (column, row), (2,), flags=8)
        self.reachable: Mask = regions == 2

    def lengths(self, points: Floats) -> Floats:
        """To (N, 2) points; infinite where there is no way."""
        reached = self._grid.sample(self.reachable, points)
        lengths = np.full(len(points), np.inf)
        lengths[reached] = self._search[1][self._nodes(points[reached])]
        return lengths

    def path(self, end: Floats) -> Floats:
        """(N, 2) corners of the way to a point that can be reached."""
        numbers, _, previous = self._search
        nodes = [int(self._nodes(end[None])[0])]
        while previous[nodes[-1]] >= 0:
            nodes.append(previous[nodes[-1]])
        rows, columns = np.divmod(np.flatnonzero(numbers >= 0)[nodes[-2:0:-1]], numbers.shape[1])
        middles = self._grid.center((np.column_stack([columns, rows]) - 0.5) * self._block - 0.5)
        return self._taut(np.vstack([self._start, middles, end]))

    def _taut(self, points: Floats) -> Floats:
        def is_blocked(end: int) -> bool:
            line = along(points[corners[-1]], points[end], self._grid.resolution / 2)
            return not self._grid.sample(self.reachable, line).all()

        corners = [0]
        while (first := corners[-1] + 1) < len(points):
            corners.append(first + bisect_left(range(first + 1, len(points)), True, key=is_blocked))
        return points[corners]

    def _nodes(self, points: Floats) -> Ints:
        return self._numbered(self._search[0], points)

    def _numbered(self, numbers: Ints, points: Floats) -> Ints:
        column, row = (self._grid.index(points) // self._block + 1).T
        nodes: Ints = numbers[row, column]
        return nodes

    @cached_property
    def _search(self) -> tuple[Ints, Floats, Ints]:
        """Each block's node, with a border of none; and each node's distance and predecessor."""
        block = self._block
        spread = cv2.dilate(self.reachable.view(np.uint8), np.ones((block, block), np.uint8), anchor=(0, 0))
        open_ = np.pad(spread[::block, ::block] > 0, 1)
        places = np.flatnonzero(open_)
        numbers = np.full(open_.shape, -1, np.int32)
        numbers.ravel()[places] = own = np.arange(len(places), dtype=np.int32)
        beside = numbers.ravel()[places[:, None] + _NEIGHBOURS @ (open_.shape[1], 1)]
        # A missing neighbour becomes a loop, so that every node has eight edges and nothing need be sorted.
        beside = np.where(beside < 0, own[:, None], beside)
        steps = np.tile(np.linalg.norm(_NEIGHBOURS, axis=1) * block * self._grid.resolution, len(places))
        graph = sparse.csr_matrix((steps, beside.ravel(), 8 * np.arange(len(places) + 1)), (len(places),) * 2)
        first = self._numbered(numbers, self._start[None])[0]
        distances, previous = dijkstra(graph, indices=first, return_predecessors=True)
        return numbers, distances, previous


def path_length(path: Floats) -> float:
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())


def nearest_passable(grid: Grid, passable: Mask, solid: Mask, point: Floats, reach: float) -> Floats | None:
    """`point`, or if a robot there stands too close to something, the nearest place to back out to."""
    if grid.sample(passable, point):
        return point
    window = grid.window(point[None], reach)
    places = window.points(np.ones(window.cells.shape, bool))
    places = places[grid.sample(passable, places) & (np.linalg.norm(places - point, axis=1) < reach)]
    places = places[~grid.sample(solid, along(point, places, grid.resolution / 2)).any(axis=1)]
    return places[np.linalg.norm(places - point, axis=1).argmin()] if len(places) else None
