"""The mapper's memory of surfaces: surfels, each belonging to one part."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Floats, Ints
from qsr.geometry.cells import BoxIndex, cell_keys, cells_covering
from qsr.scene.sensed import Cell

SPACING = 0.02
"""Metres between the surfels of a thing."""
STRUCTURE_SPACING = 0.06
TILE = 2.0

# A surfel is a row of one float32 matrix, because thousands of them are gathered for every keyframe.
POSITION, NORMAL, COLOR = slice(0, 3), slice(3, 6), slice(6, 9)
RANGE = 9
"""The least distance that it was seen from."""
SIGHTINGS = 10
MISSES = 11
"""Keyframes in a row whose depth went through it."""
BELIEF = 12
"""By how many votes its part leads."""
KIND = 13
INSTANCE = 14
"""The detected instance that it belongs to; 0 is none."""
INSTANCE_BELIEF = 15
EXAMINED = 16
"""How well the detector has seen it: the sum of 1 / distance over the views that it ran on."""
KEYFRAME = 17
"""Its anchor: the first keyframe that saw it about as well as any has since. 0 stands for earlier runs."""
COLUMNS = 18
UNKNOWN_RANGE = 100.0


def moved_surfels(surfels: Floats, motions: Floats) -> Floats:
    """By one motion, or one for each."""
    surfels = surfels.copy()
    for vector in (POSITION, NORMAL):
        surfels[:, vector] = (motions[..., :3, :3] @ surfels[:, vector, None])[..., 0]
    surfels[:, POSITION] += motions[..., :3, 3]
    return surfels


@dataclass(frozen=True)
class Part:
    """A piece of surface that most views see as one segment. A chair is several parts."""

    surfels: Floats
    low: Floats
    high: Floats

    @property
    def points(self) -> Floats:
        return self.surfels[:, POSITION]


class Parts:
    """Parts by id and by place. Walls, floors and ceilings are cut into tiles, which have negative ids."""

    def __init__(self) -> None:
        self._parts: dict[int, Part] = {}
        self._index = BoxIndex()
        self._tiles: dict[Cell, int] = {}
        self._tile_cells: list[Cell] = []
        self._last_id = 0

    def __getitem__(self, part: int) -> Part:
        return self._parts[part]

    def __contains__(self, part: int) -> bool:
        return part in self._parts

    def __iter__(self) -> Iterator[int]:
        return iter(self._parts)

    def new_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def tile_ids(self, points: Floats) -> Ints:
        """The tile that each of (N, 3) points of structure belongs in."""
        _, firsts, which = np.unique(cell_keys(points, TILE), return_index=True, return_inverse=True)
        cells = [(x, y, z) for x, y, z in np.floor(points[firsts] / TILE).astype(int).tolist()]
        return np.array([self.tile_of(cell) for cell in cells], np.intp)[which]

    def tile_of(self, cell: Cell) -> int:
        if cell not in self._tiles:
            self._tile_cells.append(cell)
            self._tiles[cell] = -len(self._tile_cells)
        return self._tiles[cell]

    def cells(self, ids: Iterable[int]) -> set[Cell]:
        """Those that these parts and tiles reach into."""
        ids = set(ids)
        things = [self._parts[part] for part in ids if part > 0 and part in self._parts]
        tiles = {self._tile_cells[-1 - part] for part in ids if part < 0}
        return tiles.union(*(cells_covering(part.low, part.high, TILE) for part in things))

    def put(self, part: int, surfels: Floats) -> None:
        """Replace a part's surfels; with none, it is gone."""
        if not len(surfels):
            self._parts.pop(part, None)
            self._index.discard(part)
            return
        axes = np.ascontiguousarray(surfels[:, POSITION].T)
        self._parts[part] = new = Part(surfels, axes.min(axis=1), axes.max(axis=1))
        self._index.put(part, new.low, new.high)

    def near(self, low: Floats, high: Floats) -> list[int]:
        """The parts whose bounds meet this box."""
        ids = sorted(self._index.near(low, high))
        lows, highs = self.bounds(ids)
        return [ids[i] for i in np.flatnonzero((lows <= high).all(axis=1) & (highs >= low).all(axis=1))]

    def around(self, ids: Iterable[int], reach: float) -> set[int]:
        """These parts, and the parts and tiles whose bounds come within `reach` of theirs."""
        low, high = self.bounds([part for part in ids if part in self._parts])
        low, high = low - reach, high + reach
        others = sorted(set().union(*map(self._index.near, low, high)))
        their_low, their_high = self.bounds(others)
        meets = np.any(np.all((their_low[:, None] <= high) & (their_high[:, None] >= low), axis=2), axis=1)
        return {others[i] for i in np.flatnonzero(meets)}

    def bounds(self, ids: list[int]) -> tuple[Floats, Floats]:
        both = np.array([(self._parts[i].low, self._parts[i].high) for i in ids]).reshape(-1, 2, 3)
        return both[:, 0], both[:, 1]

    def gather(self, ids: Iterable[int]) -> tuple[Floats, Ints]:
        """A copy of these parts' surfels, and for each its part's position in `ids`."""
        blocks = [self._parts[part].surfels for part in ids]
        rows = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        return np.concatenate([np.empty((0, COLUMNS), np.float32), *blocks]), rows
