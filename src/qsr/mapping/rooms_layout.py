"""One storey cut into spaces: the stretches of floor between which a disc wider than a door cannot roll.

Everything is a sparse set of levelled points, so the cost follows what was seen and not the map's bounds.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.cells import cell_keys, one_per_cell
from qsr.mapping.parts import STRUCTURE_SPACING

_DISC_RADIUS = 0.62
_STEP = 0.25
_LEAST_STEPS = 3
_UNSEEN_SPAN = 4.0
"""The widest stretch of unseen floor that a space is taken to continue over."""
_LEAST_WALL_HEIGHT, _LEAST_WALL_VOXELS = 0.9, 3
_TALL, _WIDE, _AGAINST = 1.5, 0.6, 0.3
_SIGHT, _SECTORS, _LEAST_WALLED_SECTORS = 8.0, 8, 5
_REACH = 5.0
_CROSSING_COST = 12.0
"""Metres of open floor that weigh as much as one metre inside a wall."""


class Spaces:
    def __init__(self, wall: Floats, ground: Floats, corners: Floats) -> None:
        """`wall` and `ground` are (N, 3) voxels, and `corners` the objects' (M, 8, 3) boxes."""
        self._ground = _thinned(ground, _STEP)
        self._floor_tree = KDTree(self._ground[:, :2])
        standing = self._standing(wall)
        self._walls = KDTree(standing)
        self._landmarks = KDTree(_thinned(standing, 1.0))
        self._barriers = KDTree(np.concatenate([standing, self._hidden_walls(corners)]))
        open_floor = self._ground[self._is_clear(self._ground[:, :2]), :2]
        spaces = self._connect(open_floor)
        kept = np.bincount(spaces)[spaces] >= _LEAST_STEPS
        self._points, self._spaces = open_floor[kept], spaces[kept]

    def locate(self, points: Floats) -> Ints:
        """The space of each of (N, 2) points, or -1: the nearest, where the way through a wall is long."""
        if not len(self._points) or not len(points):
            return np.full(len(points), -1)
        sparse = one_per_cell(np.column_stack([self._points, self._spaces]), 2 * _STEP)
        targets, spaces = self._points[sparse], self._spaces[sparse]
        distances, near = KDTree(targets).query(points, k=range(1, min(24, len(targets)) + 1))
        by_a_wall = self._walls.query(points)[0] < distances[:, 0]
        torn = np.flatnonzero(by_a_wall & (np.ptp(spaces[near], axis=1) > 0))
        ways = _along(points[torn, None], targets[near[torn]], 32)
        in_wall = np.isfinite(self._walls.query(ways, distance_upper_bound=STRUCTURE_SPACING)[0])
        costs = distances.copy()
        costs[torn] *= 1 + _CROSSING_COST * in_wall.mean(axis=-1)
        best = spaces[near[np.arange(len(points)), costs.argmin(axis=1)]]
        return np.where(distances[:, 0] < _REACH, best, -1)

    def is_enclosed(self, space: int) -> bool:
        """Whether most of it has walls on more than one side, as ground beside a building has not."""
        if not self._landmarks.n:
            return False
        points = self._points[self._spaces == space]
        points = points[:: 1 + len(points) // 30]
        distances, near = self._landmarks.query(points, k=80, distance_upper_bound=_SIGHT)
        rows, ranks = np.nonzero(np.isfinite(distances))
        x, y = (self._landmarks.data[near[rows, ranks]] - points[rows]).T
        walled = np.zeros((len(points), _SECTORS), bool)
        walled[rows, np.floor(np.arctan2(y, x) / (2 * np.pi) * _SECTORS).astype(int) % _SECTORS] = True
        return bool(np.median(walled.sum(axis=1)) >= _LEAST_WALLED_SECTORS)

    def extent(self, space: int) -> float:
        return float(np.linalg.norm(np.ptp(self._points[self._spaces == space], axis=0)))

    def _height(self, points: Floats) -> Floats:
        """Above the nearest floor, which may slope."""
        return np.asarray(points[:, 2] - self._ground[self._floor_tree.query(points[:, :2])[1], 2])

    def _standing(self, wall: Floats) -> Floats:
        """The plan of the walls, without the sills, steps and specks that passed for wall."""
        keys = cell_keys(wall * (1, 1, 0), STRUCTURE_SPACING)
        _, first, column, counts = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        tops = wall[first]
        np.maximum.at(tops[:, 2], column, wall[:, 2])
        tops = tops[counts >= _LEAST_WALL_VOXELS]
        return tops[self._height(tops) > _LEAST_WALL_HEIGHT, :2]

    def _hidden_walls(self, corners: Floats) -> Floats:
        """A wardrobe or a window leaves a gap in a wall, which runs on between its corners that touch one."""
        tops = np.column_stack([corners[..., :2].mean(axis=1), corners[..., 2].max(axis=1)])
        wide = np.ptp(corners[..., :2], axis=1).max(axis=1) > _WIDE
        upright = np.ptp(corners[..., 2], axis=1) > _WIDE
        plans = corners[wide & upright & (self._height(tops) > _TALL), :, :2]
        touching = np.isfinite(self._walls.query(plans, distance_upper_bound=_AGAINST)[0])
        which, start, end = np.nonzero(np.triu(touching[:, :, None] & touching[:, None], 1))
        return _along(plans[which, start], plans[which, end], 8).reshape(-1, 2)

    def _is_clear(self, points: Floats) -> Mask:
        return np.asarray(np.isinf(self._barriers.query(points, distance_upper_bound=_DISC_RADIUS)[0]))

    def _connect(self, points: Floats) -> Ints:
        """A number for each point, shared by those between which the disc can roll."""
        if not len(points):
            return np.zeros(0, np.intp)
        patches = _components(len(points), KDTree(points).query_pairs(1.8 * _STEP, output_type="ndarray"))
        # Furniture hides the floor, so patches are also joined over what was not seen.
        posts = one_per_cell(np.column_stack([points, patches]), 3 * _STEP)
        pairs = posts[KDTree(points[posts]).query_pairs(_UNSEEN_SPAN, output_type="ndarray")]
        pairs = pairs[patches[pairs[:, 0]] != patches[pairs[:, 1]]]
        for samples in (3, 7, 25):  # Most cross a wall, which a few samples show.
            ways = _along(points[pairs[:, 0]], points[pairs[:, 1]], samples)[:, 1:-1]
            pairs = pairs[self._is_clear(ways).all(axis=1)]
        return _components(patches.max() + 1, patches[pairs])[patches]


def _thinned(points: Floats, size: float) -> Floats:
    """The mean of the points over each square of the plan."""
    plan = np.column_stack([points[:, :2], np.zeros(len(points))])
    cells = np.unique(cell_keys(plan, size), return_inverse=True)[1]
    return np.column_stack([np.bincount(cells, axis) for axis in points.T]) / np.bincount(cells)[:, None]


def _along(starts: Floats, ends: Floats, count: int) -> Floats:
    """(..., count, 2) points on each line, ends included."""
    return np.linspace(starts, ends, count, axis=-2)


def _components(count: int, pairs: Ints) -> Ints:
    graph = coo_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)
