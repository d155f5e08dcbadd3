"""Bundle adjustment that stays near the given poses.

Stereo needs poses that are right to a pixel, a tenth of a degree, and a robot's seldom are.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from qsr.frames.stereo.tracks import Tracks
from qsr.geometry.arrays import Floats

_NOISE = 0.002
"""Radians, of a tracked corner. Its errors add up along a track, so this is more than one step's."""
_TRUST = np.array([np.radians(0.7)] * 3 + [0.015] * 3)
"""How far a given pose is expected to be out: its turn, and its position in metres."""
_ZOOM_TRUST = 0.002
_LEAST_PARALLAX = np.radians(1.0)


@dataclass(frozen=True)
class Bundle:
    poses: Floats
    tracks: Tracks
    points: Floats
    zoom: float = 1.0
    """The focal length that fits, over the given one."""

    @classmethod
    def triangulated(cls, poses: Floats, tracks: Tracks, zoom: float = 1.0) -> "Bundle":
        """Without the points whose rays are near parallel, or meet behind a camera."""
        for _ in range(2):
            points, parallax = _intersect(poses, tracks, zoom)
            bundle = cls(poses, tracks, points, zoom)
            sound = (parallax[tracks.point] > _LEAST_PARALLAX) & (bundle.local[:, 2] > 0.05)
            if sound.all():
                break
            tracks = tracks.where(sound)
        return bundle

    @property
    def local(self) -> Floats:
        """For each sighting, its point in its camera's frame."""
        poses = self.poses[self.tracks.view]
        local: Floats = np.einsum(
            "nji,nj->ni", poses[:, :3, :3], self.points[self.tracks.point] - poses[:, :3, 3]
        )
        return local

    @property
    def misses(self) -> Floats:
        """For each sighting, about how many radians it lies from its point."""
        local = self.local
        seen = self.zoom * local[:, :2] / np.maximum(local[:, 2:], 0.01)
        return np.asarray(np.linalg.norm(seen - self.tracks.ray, axis=1))


def adjust(poses: Floats, tracks: Tracks) -> Bundle:
    bundle = Bundle.triangulated(poses, tracks)
    for tolerance in (8 * _NOISE, 3 * _NOISE, _NOISE):
        for _ in range(3 * bool(len(bundle.tracks))):
            bundle = _step(bundle, poses, tolerance)
        bundle = Bundle.triangulated(
            bundle.poses, bundle.tracks.where(bundle.misses < 3 * tolerance), bundle.zoom
        )
    return bundle


def _sums(index: np.typing.NDArray[np.integer], values: Floats) -> Floats:
    sums = np.zeros((index.max(initial=-1) + 1, *values.shape[1:]))
    np.add.at(sums, index, values)
    return sums


def _intersect(poses: Floats, tracks: Tracks, zoom: float) -> tuple[Floats, Floats]:
    """The point nearest to each track's rays, and the angle over which they spread."""
    rays = np.column_stack([tracks.ray / zoom, np.ones(len(tracks))])
    rays = np.einsum("nij,nj->ni", poses[tracks.view, :3, :3], rays / np.linalg.norm(rays, axis=1)[:, None])
    across = np.eye(3) - rays[:, :, None] * rays[:, None]
    normal = _sums(tracks.point, across) + 1e-9 * np.eye(3)
    points = np.linalg.solve(normal, _sums(tracks.point, across @ poses[tracks.view, :3, 3:]))[..., 0]
    return points, 2 * np.sqrt(np.abs(np.linalg.eigvalsh(normal)[:, 0]) / np.bincount(tracks.point))


def _blocks(values: Floats, columns: np.typing.NDArray[np.integer], count: int) -> sparse.csr_matrix:
    """A matrix with one block of `values` in each row of blocks."""
    rows, height, width = values.shape
    return sparse.bsr_matrix((values, columns, np.arange(rows + 1)), (rows * height, count * width)).tocsr()


def _step(bundle: Bundle, given: Floats, tolerance: float) -> Bundle:
    """One Gauss-Newton step with Cauchy weights; the points are eliminated by the Schur complement."""
    tracks, poses, local = bundle.tracks, bundle.poses, bundle.local
    depth = np.maximum(local[:, 2:], 0.05)
    seen = local[:, :2] / depth
    weight = ((local[:, 2] > 0.05) / _NOISE / np.sqrt(1 + (bundle.misses / tolerance) ** 2))[:, None]
    errors = (weight * (tracks.ray - bundle.zoom * seen)).ravel()
    by_local = np.concatenate([np.broadcast_to(np.eye(2), (len(seen), 2, 2)), -seen[..., None]], axis=2)
    by_local *= (weight * bundle.zoom / depth)[..., None]
    by_point = by_local @ poses[tracks.view, :3, :3].transpose(0, 2, 1)
    by_pose = np.concatenate([np.cross(by_local, local[:, None]), -by_point], axis=2)
    cameras = sparse.hstack(
        [_blocks(by_pose, tracks.view, len(poses)), (weight * seen).reshape(-1, 1)]
    ).tocsr()
    points = _blocks(by_point, tracks.point, len(bundle.points))
    normal = _sums(tracks.point, by_point.transpose(0, 2, 1) @ by_point) + np.eye(3)
    inverse = _blocks(np.linalg.inv(normal), np.arange(len(normal)), len(normal))

    turns = Rotation.from_matrix(poses[:, :3, :3].transpose(0, 2, 1) @ given[:, :3, :3]).as_rotvec()
    back = np.append(np.hstack([turns, given[:, :3, 3] - poses[:, :3, 3]]), 1 - bundle.zoom)
    prior = np.append(np.tile(_TRUST, len(poses)), _ZOOM_TRUST) ** -2.0
    coupling = cameras.T @ points
    reduced = coupling @ inverse
    change = spsolve(
        (cameras.T @ cameras + sparse.diags(prior) - reduced @ coupling.T).tocsc(),
        cameras.T @ errors + prior * back - reduced @ (points.T @ errors),
    )
    shifts = inverse @ (points.T @ errors - coupling.T @ change)
    moved, steps = poses.copy(), change[:-1].reshape(-1, 6)
    moved[:, :3, :3] = poses[:, :3, :3] @ Rotation.from_rotvec(steps[:, :3]).as_matrix()
    moved[:, :3, 3] += steps[:, 3:]
    return replace(
        bundle, poses=moved, points=bundle.points + shifts.reshape(-1, 3), zoom=bundle.zoom + change[-1]
    )
