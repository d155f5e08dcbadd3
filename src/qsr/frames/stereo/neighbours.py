"""Which other views to compare a view with."""

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.camera import Camera

_BEST_ANGLE, _LEAST_ANGLE = np.radians(6), np.radians(1)


def neighbours(index: int, poses: Floats, camera: Camera, depth: float, count: int) -> list[int]:
    """Views of what this one shows at its usual `depth`, from places apart from it and from each other."""
    grid = camera.resized(6, 5).unproject(np.full((5, 6), depth)).reshape(-1, 3)
    points = grid @ poses[index, :3, :3].T + poses[index, :3, 3]
    rays = points - poses[:, None, :3, 3]
    pixels = camera.project((rays @ poses[:, :3, :3]).reshape(-1, 3)).reshape(len(poses), -1, 2)
    shown = np.asarray(((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=2))
    ranges = np.linalg.norm(rays, axis=2) + 1e-9
    cosines = (rays * rays[index]).sum(axis=2) / (ranges * ranges[index])
    angles = np.arccos(cosines.clip(-1, 1)) + 1e-9
    worth = np.exp(-(np.log(angles / _BEST_ANGLE) ** 2) / 1.2 - (np.log(ranges / ranges[index]) / 0.35) ** 2)
    worth *= shown & (angles > _LEAST_ANGLE)
    # Poses drift and light changes, so a view from the same pass is the safer one.
    worth *= (0.4 + 0.6 * np.exp(-np.abs(np.arange(len(poses)) - index) / 15))[:, None]
    chosen: list[int] = []
    while len(chosen) < count and (scores := worth.mean(axis=1)).max() > 0.01:
        chosen.append(best := int(scores.argmax()))
        apart = np.linalg.norm(poses[:, :3, 3] - poses[best, :3, 3], axis=1) / (0.06 * depth)
        worth *= (1 - 0.7 * np.exp(-(apart**2)))[:, None] * np.where(shown[best], 0.7, 1)
        worth[best] = 0
    return chosen
