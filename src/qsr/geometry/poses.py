"""Rigid transforms as 4x4 matrices."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from qsr.geometry.arrays import Floats


def make_pose(position: ArrayLike, quaternion: ArrayLike) -> Floats:
    """A pose from a position and an xyzw quaternion."""
    from scipy.spatial.transform import Rotation  # Slow to import, and a query needs none.

    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
    pose[:3, 3] = position
    return pose


def quaternion_of(pose: Floats) -> Floats:
    """xyzw."""
    from scipy.spatial.transform import Rotation

    return np.asarray(Rotation.from_matrix(pose[:3, :3]).as_quat())


def is_rigid(pose: Floats) -> bool:
    """Whether `pose` is finite and neither scales nor mirrors."""
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        return False
    rotation = pose[:3, :3]
    return bool(np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02) and np.linalg.det(rotation) > 0)


def transform(pose: Floats, points: Floats) -> Floats:
    """Apply `pose` to (..., 3) points, keeping their float type."""
    pose = pose.astype(points.dtype)
    moved: Floats = (points.reshape(-1, 3) @ pose[:3, :3].T + pose[:3, 3]).reshape(points.shape)
    return moved


def scaled_pose(pose: Floats, factor: float) -> Floats:
    """The same pose in a world that is `factor` times as large."""
    scaled = pose.astype(float)
    scaled[:3, 3] *= factor
    return scaled


def motion(start: Floats, end: Floats) -> tuple[float, float]:
    """The distance and the angle between two poses."""
    cosine = (np.sum(start[:3, :3] * end[:3, :3]) - 1) / 2
    return float(np.linalg.norm(end[:3, 3] - start[:3, 3])), float(np.arccos(np.clip(cosine, -1, 1)))


def yaw_of(pose: Floats) -> float:
    return float(np.arctan2(pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1]))


def turn_about(point: Floats, yaw: float, shift: Floats) -> Floats:
    """A turn about the vertical through `point`, and then a shift."""
    pose = np.eye(4)
    pose[:2, :2] = [[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]]
    pose[:3, 3] = point + shift - pose[:3, :3] @ point
    return pose


def levelling(up: ArrayLike) -> Floats:
    """The transform that turns `up` onto +z by the smallest rotation: world to level coordinates."""
    return _levelling(tuple(np.asarray(up, float).tolist())).copy()


@lru_cache(maxsize=8)
def _levelling(up: tuple[float, ...]) -> Floats:
    from scipy.spatial.transform import Rotation

    pose = np.eye(4)
    pose[:3, :3] = Rotation.align_vectors([[0, 0, 1]], [up])[0].as_matrix()
    return pose
