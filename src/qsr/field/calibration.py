"""What training learnt about the camera, carried over to poses near the training frames."""

import numpy as np
from scipy.spatial.transform import Rotation

from qsr.geometry.arrays import Floats

_REACH = 0.5
"""Metres, or radians, from the training frames at which half of their pose correction is left."""


class Calibration:
    """From the frames' (F, 4, 4) poses as recorded and as refined, and their (F, 3) gains."""

    def __init__(self, recorded: Floats, refined: Floats, gains: Floats) -> None:
        self._outlooks, self._gains = recorded[:, :3, 2:].reshape(-1, 6), gains
        changes = np.linalg.inv(recorded) @ refined
        self._changes = np.hstack([changes[:, :3, 3], Rotation.from_matrix(changes[:, :3, :3]).as_rotvec()])
        # Drift is shared by neighbours and jitter is not: see how well the others foretell each change.
        weights = np.array([self._nearness(pose) for pose in recorded]) * (1 - np.eye(len(recorded)))
        foretold = weights @ self._changes / (weights.sum(axis=1, keepdims=True) + _REACH**-4)
        shifts, theirs = _image_shift(self._changes), _image_shift(foretold)
        self._trust = float(np.clip(np.sum(shifts * theirs) / (np.sum(theirs**2) + 1e-12), 0, 1))

    def corrected(self, pose: Floats) -> Floats:
        """Where a camera was in the field, if the recording's pose source gave it this pose."""
        weights, change = self._nearness(pose), np.eye(4)
        blend = self._trust * weights @ self._changes / (weights.sum() + _REACH**-4)
        change[:3, 3], change[:3, :3] = blend[:3], Rotation.from_rotvec(blend[3:]).as_matrix()
        return pose @ change

    def exposure(self, pose: Floats) -> Floats:
        weights = self._nearness(pose)
        return np.asarray(weights @ self._gains / weights.sum(), np.float32)

    def _nearness(self, pose: Floats) -> Floats:
        apart = ((self._outlooks - pose[:3, 2:].flatten()) ** 2).sum(axis=1)
        return np.asarray(1 / (apart.clip(max=1e12) + 1e-4) ** 2)


def _image_shift(changes: Floats) -> Floats:
    """In radians, of a point 2 m ahead. A step aside and a turn back cancel, and then matter little."""
    return np.stack([changes[:, 0] / 2 + changes[:, 4], changes[:, 1] / 2 - changes[:, 3]])
