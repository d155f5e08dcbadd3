"""The pixels of a rendering that no camera vouches for."""

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Mask
from qsr.geometry.camera import Camera
from qsr.geometry.poses import transform
from qsr.models.vectors import unit

_MOST_WITNESSES = 96
_ALIKE = 0.5
"""The cosine between two lines of sight."""
_SLACK = 0.1
"""Metres, and also the share of a frame by which its edges are widened."""


def without_cracks(mask: Mask) -> Mask:
    """Less what is one pixel wide, which the renderer fills from its neighbours."""
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, cv2.getStructuringElement(1, (3, 3))) > 0


def seen_only_from_behind(
    depth: Floats, camera: Camera, pose: Floats, shifts: Floats, witnesses: Floats
) -> Mask:
    """Surfaces that none of the (F, 4, 4) training poses faced.

    `shifts` is (height, width, 3): how far each pixel's surface has been moved since.
    """
    shown = transform(pose, camera.unproject(depth))
    normals = np.cross(*np.gradient(cv2.blur(shown, (3, 3)), axis=(0, 1)))
    doubted, points, towards = depth > 0, shown - shifts, unit(pose[:3, 3] - shown + 1e-9)
    size = np.array([camera.width, camera.height])
    for witness in witnesses[:: len(witnesses) // _MOST_WITNESSES + 1]:
        local = transform(np.linalg.inv(witness), rest := points[doubted])
        framed = (local[:, 2] > 0) & (np.abs(camera.project(local) / size - 0.5) < 0.5 + _SLACK).all(axis=1)
        back = unit(witness[:3, 3] - rest)
        # Normals are wrong at edges, so a view from much the same direction as this one counts too.
        faced = ((back * normals[doubted]).sum(axis=1) > 0) | ((back * towards[doubted]).sum(axis=1) > _ALIKE)
        doubted[doubted] = ~(framed & faced)
    return without_cracks(doubted)


def seen_through_a_gap(depth: Floats, uncovered: Mask) -> Mask:
    """Where taking a thing away bares a hole, as in the table under a mug, and the floor shows through it.

    On a plane, no pixel is deeper than both ends of its row, or of its column.
    """
    uncovered = cv2.dilate(uncovered.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    known = np.where(depth > 0, depth, np.inf)
    limit = np.minimum(_deeper_end(known, uncovered), _deeper_end(known.T, uncovered.T).T)
    return np.asarray(uncovered & (depth > limit + _SLACK))


def _deeper_end(depth: Floats, gap: Mask) -> Floats:
    """For each pixel, the greater depth of those that bound its gap to the left and right."""
    ends = []
    for step in (1, -1):
        padded = np.pad(depth[:, ::step], ((0, 0), (1, 0)), constant_values=np.inf)
        last = np.maximum.accumulate(np.where(gap[:, ::step], 0, np.arange(1, gap.shape[1] + 1)), axis=1)
        ends.append(np.take_along_axis(padded, last, axis=1)[:, ::step])
    return np.asarray(np.maximum(*ends))
