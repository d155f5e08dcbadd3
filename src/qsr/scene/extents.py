"""The boxes of many objects as arrays."""

from collections.abc import Sequence

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import corners
from qsr.scene.records import SceneObject


def object_centers(objects: Sequence[SceneObject]) -> Floats:
    """(N, 3)."""
    return np.reshape([item.center for item in objects], (-1, 3))


def object_corners(objects: Sequence[SceneObject]) -> Floats:
    """(N, 8, 3). An object without a size has all eight at its centre."""
    sizes = np.reshape([item.size or (0.0, 0.0, 0.0) for item in objects], (-1, 3))
    return corners(
        object_centers(objects), sizes, np.reshape([item.orientation for item in objects], (-1, 4))
    )
