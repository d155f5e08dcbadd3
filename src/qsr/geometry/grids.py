"""Occupancy grids, as Nav2 has them, and poses on the floor."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from qsr.geometry.arrays import Floats, Ints, Mask

UNKNOWN, FREE, INSCRIBED, LETHAL = -1, 0, 99, 100


class Pose2(NamedTuple):
    """Metres, and radians about z from x."""

    x: float
    y: float
    yaw: float = 0.0

    @property
    def position(self) -> Floats:
        return np.array([self.x, self.y])

    def offset(self, other: "Pose2") -> tuple[float, float]:
        """The distance and the angle between the two."""
        return math.dist(self[:2], other[:2]), abs(math.remainder(self.yaw - other.yaw, math.tau))


@dataclass(frozen=True, eq=False)
class Grid:
    cells: NDArray[np.int8]
    """(rows, columns) as in nav_msgs/OccupancyGrid: rows go along y, and values from UNKNOWN to LETHAL."""
    resolution: float
    origin: Pose2
    """Of the outer corner of the first cell."""

    @classmethod
    def around(cls, points: Floats, resolution: float, margin: float, value: int = UNKNOWN) -> "Grid":
        """One that covers (N, 2) points."""
        low = np.floor((points.min(axis=0) - margin) / resolution) * resolution
        columns, rows = np.ceil((points.max(axis=0) + margin - low) / resolution).astype(int) + 1
        return cls(np.full((rows, columns), value, np.int8), resolution, Pose2(*low.tolist()))

    @property
    def _axes(self) -> Floats:
        cos, sin = math.cos(self.origin.yaw), math.sin(self.origin.yaw)
        return np.array([[cos, sin], [-sin, cos]])

    def index(self, points: Floats) -> Ints:
        """(..., 2) points to the column and row of each, which may lie outside the grid."""
        return np.stack(self._column_and_row(points), axis=-1)

    def _column_and_row(self, points: Floats) -> list[Ints]:
        x, y = points[..., 0] - self.origin.x, points[..., 1] - self.origin.y
        return [
            np.floor((a * x + b * y).clip(-1e6, 1e6)).astype(np.intp) for a, b in self._axes / self.resolution
        ]

    def _flat(self, points: Floats) -> tuple[Ints, Mask]:
        """Indices into the flattened cells, and which of them are of points in the grid."""
        (column, row), (height, width) = self._column_and_row(points), self.cells.shape
        return row * width + column, (column >= 0) & (column < width) & (row >= 0) & (row < height)

    def center(self, index: ArrayLike) -> Floats:
        """The inverse of `index`."""
        centers: Floats = (np.asarray(index) + 0.5) * self.resolution @ self._axes + self.origin.position
        return centers

    def points(self, mask: Mask) -> Floats:
        return self.center(np.argwhere(mask)[:, ::-1])

    def sample(self, layer: NDArray[Any], points: Floats, outside: float = 0) -> NDArray[Any]:
        """The values at (..., 2) points of an array that is shaped like `cells`."""
        flat, within = self._flat(points)
        return np.asarray(np.where(within, layer.take(flat, mode="clip"), outside), layer.dtype)

    def mask(self, points: Floats) -> Mask:
        """The cells that hold any of (N, 2) points."""
        (flat, within), mask = self._flat(points), np.zeros(self.cells.shape, bool)
        mask.put(flat[within], True)
        return mask

    def filled(self, outlines: Floats) -> Mask:
        """The cells in the convex hull of each of (N, corners, 2) sets of points."""
        mask, index = np.zeros(self.cells.shape, np.uint8), self.index(outlines).astype(np.int32)
        meets = (index.max(axis=1) >= 0) & (index.min(axis=1) < self.cells.shape[::-1])
        for corners in index[meets.all(axis=1)]:
            cv2.fillConvexPoly(mask, cv2.convexHull(corners), (1,))
        return mask.view(bool)

    def distance_to(self, mask: Mask) -> Floats:
        """For each cell, metres from its centre to the centre of the nearest in `mask`."""
        cells = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        return np.asarray(np.minimum(cells, 1e6) * np.float32(self.resolution), np.float32)

    def grown(self, mask: Mask, metres: float) -> Mask:
        side = 2 * round(metres / self.resolution) + 1
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
        return np.asarray(cv2.dilate(mask.view(np.uint8), disc), np.uint8).view(bool)

    def window(self, points: Floats, margin: float) -> "Grid":
        """The part that covers (N, 2) points. It may have no cells."""
        index, pad = self.index(points), math.ceil(margin / self.resolution)
        (left, bottom), (right, top) = (
            (index.min(axis=0) - pad).clip(0),
            (index.max(axis=0) + pad + 1).clip(0),
        )
        x, y = self.center([left - 0.5, bottom - 0.5]).tolist()
        return Grid(self.cells[bottom:top, left:right], self.resolution, Pose2(x, y, self.origin.yaw))


def along(starts: Floats, ends: Floats, step: float) -> Floats:
    """(..., samples, axes) points on the lines between these, at most `step` apart."""
    count = int(np.linalg.norm(ends - starts, axis=-1).max(initial=0) / step) + 2
    # Computed with the samples last, where NumPy's loops are quickest.
    return np.swapaxes(starts[..., None] + (ends - starts)[..., None] * np.linspace(0, 1, count), -1, -2)
