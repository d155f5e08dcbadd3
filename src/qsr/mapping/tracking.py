"""Lays a view on surfaces that were seen before, by a turn about the vertical and a shift."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from qsr.geometry.arrays import Floats, Ints
from qsr.geometry.camera import Camera
from qsr.geometry.poses import transform, turn_about
from qsr.mapping.parts import NORMAL, POSITION
from qsr.mapping.surface import Surface
from qsr.mapping.view import View, depth_tolerance

_SAMPLE = 700
_LEAST_POINTS = 60
_LEAST_SUPPORT = 0.004
"""The share of points that must face a direction to hold the view in it. Below it lies noise."""
_PRECISION = 0.002
"""Metres to which depth places a surface that fills the view."""
_EXPECTED = np.array([0.2, 0.2, 0.7, 0.2, 0.2, 0.2])
"""How far a pose errs in each turn and shift, in reaches. Odometry is worst at heading."""
_LEVER = 2.0
"""Metres at which a turn is compared with a shift."""


@dataclass(frozen=True)
class Fit:
    motion: Floats
    """Takes the view to the surfaces, in level coordinates."""
    shift: float
    """How far that moves what the view shows."""
    matched: Ints
    """Some of the points that the view then finds."""
    before: float
    after: float
    """The shares of the points in sight that the view finds, as posed and once moved."""
    coverage: float
    """The share of the image in which those points lie."""
    is_firm: bool
    """Whether they hold the view in every direction."""


class Tracker:
    """Point-to-plane ICP for one view. A bare wall or floor moves it only at right angles to itself."""

    def __init__(self, view: View) -> None:
        c, depth = view.camera, np.ascontiguousarray(view.depth[::2, ::2])
        camera = Camera(c.fx / 2, c.fy / 2, c.cx / 2, c.cy / 2, depth.shape[1], depth.shape[0])
        self._view = replace(view, depth=depth, camera=camera)
        surface = Surface(self._view)
        self._points, self._normals = (v.reshape(3, -1).T for v in (surface.points, surface.normals))
        self._smooth = (surface.continuous & ~surface.creased).ravel()

    @cached_property
    def sample(self) -> Floats:
        """Some of what the view shows, for the next view to be laid on."""
        pixels = np.flatnonzero(self._smooth)[::7]
        return np.hstack([self._points[pixels], self._normals[pixels]])

    def fit(self, surfels: Floats, reach: float) -> Fit | None:
        """`reach` is how many metres the view may be off. None if it shows too few of the surfels."""
        chosen, coverage = self._foremost(surfels[:, POSITION])
        if len(chosen) < _LEAST_POINTS:
            return None
        start, normals = surfels[chosen, POSITION].astype(float), surfels[chosen, NORMAL]
        origin, twist, to_view = self._view.position, np.zeros(6), np.eye(4)
        prior = np.diag((_PRECISION / (reach * _EXPECTED)) ** 2)
        for gate in np.geomspace(reach, 0.02, 3 + round(25 * reach)):
            support, pull = self._equations(transform(to_view, start), normals, gate)
            twist += np.linalg.solve(support + prior, pull - prior @ twist)
            to_view[:3, :3] = Rotation.from_rotvec(twist[:3] / _LEVER).as_matrix()
            to_view[:3, 3] = origin + twist[3:] - to_view[:3, :3] @ origin
        # Tilt was solved for so that it is not taken for a shift, but gravity is known better than this.
        motion = turn_about(origin, -twist[2] / _LEVER, -twist[3:])
        (_, before), (found, after) = self._found(start), self._found(transform(to_view, start))
        shift = float(np.sqrt(np.square(transform(motion, start) - start).sum(axis=1).mean()))
        is_firm = bool(np.linalg.eigvalsh(support[2:, 2:])[0] > _LEAST_SUPPORT)
        return Fit(motion, shift, chosen[found], before, after, coverage, is_firm)

    def _foremost(self, points: Floats) -> tuple[Ints, float]:
        """An even sample of the points that no others hide, such as the far side of a wall."""
        stride, camera = len(points) // 8000 + 1, self._view.camera
        sighting = self._view.sight(points[::stride])
        row, column = np.divmod(sighting.pixel, camera.width)
        cell = (row * 12 // camera.height) * 16 + column * 16 // camera.width
        nearest = np.full(12 * 16, np.inf, np.float32)
        np.minimum.at(nearest, cell, sighting.depth.astype(np.float32))
        front = np.flatnonzero(
            (sighting.depth < 1.05 * nearest[cell] + 0.03) | (np.abs(sighting.gap) < 1),
        )
        front = front[(sighting.gap[front] * depth_tolerance(sighting.depth[front])) > -0.5]
        counts = np.bincount(cell[front], minlength=len(nearest))
        # The same points every time, and as many from a bare wall as from dense clutter.
        luck = (front * 0.618034) % 1 * counts[cell[front]]
        return stride * sighting.index[front[np.argsort(luck)[:_SAMPLE]]], float(np.mean(counts > 0))

    def _equations(self, points: Floats, expected_normals: Floats, gate: float) -> tuple[Floats, Floats]:
        sighting = self._view.sight(points)
        pixel, points = sighting.pixel, points[sighting.index]
        normals, offsets = self._normals[pixel], self._points[pixel] - points
        expected = expected_normals[sighting.index]
        # A stored surface has no normals until it is seen again.
        alike = ((normals * expected).sum(axis=1) > 0.8) | ~expected.any(axis=1)
        error, tolerance = (normals * offsets).sum(axis=1), depth_tolerance(sighting.depth)
        scale = gate + (tolerance - 0.03) / 2
        usable = self._smooth[pixel] & alike & (np.linalg.norm(offsets, axis=1) < 3 * scale)
        weight = usable / (1 + (error / scale) ** 2) ** 2 * (0.05 / (0.02 + tolerance))
        jacobian = np.column_stack([np.cross(points - self._view.position, normals) / _LEVER, normals])
        weighted = jacobian.T * (weight / _SAMPLE)
        return weighted @ jacobian, weighted @ error

    def _found(self, points: Floats) -> tuple[Ints, float]:
        sighting = self._view.sight(points)
        found = sighting.index[np.abs(sighting.gap) < 1]
        return found, len(found) / max(int(np.isfinite(sighting.gap).sum()), _LEAST_POINTS)
