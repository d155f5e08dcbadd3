"""Where there is room to move, among axis-aligned boxes seen from above."""

from collections.abc import Sequence

import numpy as np

from qsr.geometry.arrays import Floats

CELL = 0.1
ROBOT_RADIUS = 0.35
"""Furniture leaves a way for a round robot of this size through every doorway and up to every piece."""


def floor_grid(bounds: Floats) -> Floats:
    """(columns, rows, 2) positions that cover a box's footprint."""
    x, y = (np.arange(low + CELL / 2, high, CELL) for low, high in bounds.T[:2])
    return np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1)


def distances(points: Floats, boxes: Sequence[Floats]) -> Floats:
    """(..., boxes) distances from (..., 2) points to the footprint of each box; 0 inside it."""
    corners = np.reshape(boxes, (-1, 2, 3))
    gaps = [
        np.maximum(
            corners[:, 0, axis] - points[..., axis, None], points[..., axis, None] - corners[:, 1, axis]
        )
        for axis in (0, 1)
    ]
    result: Floats = np.hypot(gaps[0].clip(0), gaps[1].clip(0))
    return result
