"""Fits a turned shape, such as a mug, a bottle or a bowl, to the part of it that was seen. z is up.

Many voxels share one axis and one radius, so the fit is finer than the voxels, and gives the far side too.
"""

import math
from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Floats

_LAYER = 0.02
_OFF = 0.014
"""Half a voxel's diagonal: a point further from the surface is not of it."""
_LEAST_SHARE, _LEAST_ARC = 0.6, math.radians(120)
_MOST_ONE_SIDED = 0.8
"""The length of the mean direction from the axis: 0.64 for half a ring, and 0.83 for a third."""
_SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Round:
    axis: Floats
    """x and y."""
    heights: Floats
    """Rising."""
    radii: Floats

    def radius_at(self, heights: Floats | float) -> Floats:
        return np.asarray(np.interp(heights, self.heights, self.radii))

    def beyond(self, points: Floats) -> Floats:
        """How far each of (N, 3) points lies outside it."""
        gaps: Floats = np.linalg.norm(points[:, :2] - self.axis, axis=1) - self.radius_at(points[:, 2])
        return gaps

    def surface(self) -> Floats:
        """(N, 3) points all round it, about a centimetre apart."""
        rings = []
        for height in np.linspace(self.heights[0], self.heights[-1], round(np.ptp(self.heights) / 0.01) + 1):
            radius = float(self.radius_at(height))
            ring = radius * np.exp(1j * np.linspace(0, math.tau, int(radius * 500) + 8, endpoint=False))
            rings.append(np.column_stack([ring.real, ring.imag, np.full(len(ring), height)]))
        return np.asarray(np.vstack(rings) + np.append(self.axis, 0))


def fit_round(points: Floats) -> Round | None:
    """None if (N, 3) points do not lie on one."""
    if len(layers := _layers(points)) < 2:
        return None
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    sample = [layer[:: len(points) // _SAMPLE + 1, :2] for layer in layers]
    axis, reach = (low + high) / 2, float((high - low).max()) / 2
    for span in (reach, reach / 4, reach / 16):
        steps = np.linspace(-span, span, 11)
        axes = axis + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        misfits = np.sum([_misfit(layer, axes) for layer in sample], axis=0)
        # A wall and a handle together pass for a short arc of something much larger.
        rays = (np.vstack(sample) - axes[:, None]) @ (1, 1j)
        is_short = np.abs((rays / np.abs(rays).clip(1e-9)).mean(axis=1)) > _MOST_ONE_SIDED
        axis = axes[(misfits + is_short).argmin()]
    radii = [_radius(np.linalg.norm(layer[:, :2] - axis, axis=1)) for layer in layers]
    found = Round(axis, np.array([layer[:, 2].mean() for layer in layers]), np.array(radii))
    on = points[np.abs(found.beyond(points)) <= _OFF]
    if len(on) < _LEAST_SHARE * len(points):
        return None
    bearings = np.sort(np.arctan2(*(on[:, :2] - axis).T))
    return found if math.tau - np.diff(bearings, append=bearings[0] + math.tau).max() >= _LEAST_ARC else None


def _layers(points: Floats) -> list[Floats]:
    levels = ((points[:, 2] - points[:, 2].min()) / _LAYER).round()
    return [points[levels == level] for level in np.unique(levels)]


def _misfit(layer: Floats, axes: Floats) -> Floats:
    """For each axis. A handle or a lid adds no more than a near miss does."""
    radii = np.linalg.norm(layer - axes[:, None], axis=-1)
    misfit: Floats = (np.abs(radii - np.median(radii, axis=1, keepdims=True)).clip(0, _OFF) ** 2).sum(axis=1)
    return misfit


def _radius(distances: Floats) -> float:
    """Of a ring, or of the edge of a filled layer such as a lid."""
    middle = float(np.median(distances))
    return float(np.quantile(distances, 0.85)) if np.mean(distances < middle - _OFF) > 0.15 else middle
