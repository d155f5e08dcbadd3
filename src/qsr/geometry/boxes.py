"""Oriented boxes (centre, size, xyzw quaternion) and axis-aligned ones (the low and the high corner)."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from qsr.geometry.arrays import Floats, Mask

_SIGNS = np.array(list(product((-0.5, 0.5), repeat=3)))


def corners(center: ArrayLike, size: ArrayLike, orientation: ArrayLike = (0, 0, 0, 1)) -> Floats:
    """(..., 3), (..., 3) and (..., 4) to (..., 8, 3) corners, in which z alternates fastest."""
    offsets = _SIGNS * np.asarray(size, dtype=float)[..., None, :]
    quaternion = np.asarray(orientation, dtype=float)[..., None, :]
    quaternion = quaternion / np.linalg.norm(quaternion, axis=-1, keepdims=True)
    # Rotated by hand because importing SciPy takes longer than a whole query.
    axis, scalar = quaternion[..., :3], quaternion[..., 3:]
    turned = offsets + 2 * np.cross(axis, np.cross(axis, offsets) + scalar * offsets)
    points: Floats = np.asarray(center, dtype=float)[..., None, :] + turned
    return points


def hull(points: Floats, margin: float = 0.0) -> Floats:
    """(..., N, 3) points to the (..., 2, 3) axis-aligned box around them, grown by `margin` on each side."""
    return np.stack([points.min(axis=-2) - margin, points.max(axis=-2) + margin], axis=-2)


def iou(first: Floats, second: Floats) -> Floats:
    """(N, 2, 3) and (M, 2, 3) axis-aligned boxes to their (N, M) intersection over union."""
    low = np.maximum(first[:, None, 0], second[None, :, 0])
    high = np.minimum(first[:, None, 1], second[None, :, 1])
    shared = np.maximum(high - low, 0).prod(axis=-1)
    union = _volume(first)[:, None] + _volume(second) - shared
    ratio: Floats = shared / np.maximum(union, np.finfo(float).tiny)
    return ratio


def inside(points: Floats, boxes: Floats) -> Mask:
    """(N, 3) points and (M, 2, 3) axis-aligned boxes to (N, M): whether each point is in each box."""
    within: Mask = np.all((points[:, None] >= boxes[:, 0]) & (points[:, None] <= boxes[:, 1]), axis=-1)
    return within


def _volume(boxes: Floats) -> Floats:
    volume: Floats = (boxes[:, 1] - boxes[:, 0]).prod(axis=-1)
    return volume
