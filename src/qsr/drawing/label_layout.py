"""Places labels near their points so that none covers another. Everything is in pixels."""

import numpy as np

from qsr.geometry.arrays import Floats

_GAPS = (5, 14, 26, 42, 62, 88, 120, 160)
_ANGLES = np.radians([0, 180, 90, 270, 30, 150, 210, 330, 60, 120, 240, 300])
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
_POINT_RADIUS = 3


def place_labels(points: Floats, sizes: Floats, area: Floats) -> list[Floats | None]:
    """The centre of each label, or None where there is no room. Earlier labels choose first.

    `points` and `sizes` are (N, 2), and `area` is the low and the high corner of the space for labels.
    """
    taken = np.concatenate([points, np.full_like(points, _POINT_RADIUS)], axis=1)  # Centres and half sizes.
    centers: list[Floats | None] = []
    for point, half in zip(points, sizes / 2, strict=True):
        # From a label's centre to its edge, along each direction.
        to_edge = (half / np.maximum(np.abs(_DIRECTIONS), 1e-9)).min(axis=1)
        options = (point + (np.add.outer(_GAPS, to_edge))[..., None] * _DIRECTIONS).reshape(-1, 2)
        collides = (np.abs(options[:, :1] - taken[:, 0]) < half[0] + taken[:, 2]) & (
            np.abs(options[:, 1:] - taken[:, 1]) < half[1] + taken[:, 3]
        )
        fits = ((options >= area[0] + half) & (options <= area[1] - half)).all(axis=1)
        free = options[fits & ~collides.any(axis=1)]
        centers.append(free[0] if len(free) else None)
        if len(free):
            taken = np.vstack([taken, [*free[0], *half]])
    return centers
