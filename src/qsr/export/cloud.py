"""Point clouds that are read a chunk at a time, and the grid that stands in for one in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from qsr.geometry.arrays import Floats, Image, Ints
from qsr.geometry.cells import cell_keys, one_per_cell
from qsr.geometry.poses import transform

CHUNK = 250_000
MOST_CELLS = 3_000_000
GREY = 160


@dataclass(frozen=True)
class Points:
    positions: Floats
    """(N, 3) finite metres."""
    colors: Image | None = None
    """(N, 3) sRGB."""
    ids: Ints | None = None
    """(N,) object numbers; from a file, its `true_id`."""

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Ints) -> "Points":
        colors, ids = self.colors, self.ids
        return Points(
            self.positions[rows], None if colors is None else colors[rows], None if ids is None else ids[rows]
        )

    def moved(self, motion: Floats) -> "Points":
        return replace(self, positions=transform(motion, self.positions))


def joined(chunks: list[Points]) -> Points:
    colors = [chunk.colors for chunk in chunks if chunk.colors is not None]
    ids = [chunk.ids for chunk in chunks if chunk.ids is not None]
    return Points(
        np.concatenate([np.empty((0, 3)), *(chunk.positions for chunk in chunks)]),
        np.concatenate(colors) if colors else None,
        np.concatenate(ids) if ids else None,
    )


def slices(count: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK) for start in range(0, count, CHUNK))


class Grid:
    """The first point in each cell of a cloud. Cells double in size whenever there would be too many."""

    def __init__(self, chunks: Iterable[Points], cell: float) -> None:
        self.cell, self.points = cell, joined([])
        self.count = 0
        """Of the whole cloud."""
        waiting: list[Points] = []
        for chunk in chunks:
            self.count += len(chunk)
            waiting.append(chunk.take(one_per_cell(chunk.positions, self.cell)))
            if sum(map(len, waiting)) > max(len(self.points) // 2, CHUNK):
                self._merge(waiting)
        self._merge(waiting)
        self._keys = cell_keys(self.points.positions, self.cell)

    def rows(self, positions: Floats) -> Ints:
        """For points of that cloud, the row of `points` that stands for each."""
        return np.searchsorted(self._keys, cell_keys(positions, self.cell))

    def _merge(self, waiting: list[Points]) -> None:
        points = joined([self.points, *waiting])
        waiting.clear()
        while len(rows := one_per_cell(points.positions, self.cell)) > MOST_CELLS:
            self.cell *= 2
        self.points = points.take(rows)
