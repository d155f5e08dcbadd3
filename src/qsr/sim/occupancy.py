"""A home as an occupancy grid."""

import cv2
import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.grids import FREE, LETHAL, Grid
from qsr.sim.home import Home

RESOLUTION = 0.05


def occupancy(home: Home, low: float, high: float) -> Grid:
    """Of all that lies between two heights. Whatever that shuts in, and the outdoors, is unknown."""
    triangles = [part.corners for part in home.structure]
    triangles += [thing.triangles for thing in home.objects]
    corners = np.concatenate(triangles).astype(float)
    corners = corners[(corners[..., 2].max(axis=1) > low) & (corners[..., 2].min(axis=1) < high)]
    grid = Grid.around(np.concatenate([room.bounds[:, :2] for room in home.rooms]), RESOLUTION, 0.5)
    outlines = _clipped(corners, low, high)[..., :2]
    small = np.ptp(outlines, axis=1).max(axis=1) < RESOLUTION
    solid = grid.filled(outlines[~small]) | grid.mask(outlines[small].reshape(-1, 2))
    areas = [room.bounds for room in home.rooms] + [doorway.bounds for doorway in home.doorways]
    indoors = grid.filled(np.array([_rectangle(bounds) for bounds in areas]))
    _, regions = cv2.connectedComponents((indoors & ~solid).view(np.uint8), connectivity=4)
    grid.cells[regions == np.bincount(regions[regions > 0]).argmax()] = FREE
    grid.cells[solid] = LETHAL
    return grid


def _clipped(corners: Floats, low: float, high: float) -> Floats:
    """(N, 6, 3): the ends of what each edge of a triangle has between the heights."""
    start, end = corners, np.roll(corners, 1, axis=1)
    rise = (end - start)[..., 2:]
    rise = np.where(np.abs(rise) < 1e-9, 1e-9, rise)
    ends = np.concatenate(
        [start + ((z - start[..., 2:]) / rise).clip(0, 1) * (end - start) for z in (low, high)], 1
    )
    # An edge that misses them gives way to a point of one that does not.
    within = (ends[..., 2] > low - 1e-6) & (ends[..., 2] < high + 1e-6)
    spare = ends[np.arange(len(ends)), within.argmax(axis=1)]
    return np.where(within[..., None], ends, spare[:, None])


def _rectangle(bounds: Floats) -> Floats:
    return np.array([(x, y) for x in bounds[:, 0] for y in bounds[:, 1]])
