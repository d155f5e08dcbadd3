"""Things too flat for depth to show, found as islands of colour in a plain plane."""

from collections.abc import Iterator

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image, Mask
from qsr.mapping.surface import Plane, Surface, connected, grown

_SHRINK = 4
_KERNEL = np.ones((3, 3), np.uint8)


def flat_things(surface: Surface, color: Image, planes: list[Plane]) -> Iterator[Mask]:
    lab = cv2.cvtColor(color, cv2.COLOR_RGB2Lab)
    for plane in planes:
        left, top, width, height = cv2.boundingRect(plane.mask.view(np.uint8))
        if min(width, height) < 24:
            continue
        window = slice(top, top + height), slice(left, left + width)
        inside = plane.mask[window]
        odd = _odd_pixels(np.asarray(lab[window], np.uint8), inside, overhead=plane.normal[2] < -0.7)
        for island in _islands(odd, inside, surface.area[window]):
            mask = np.zeros_like(plane.mask)
            mask[window] = island
            yield mask


def _odd_pixels(lab: Image, inside: Mask, overhead: bool) -> Mask:
    """Where the colour departs from the plane's own, which may vary slowly with the lighting."""
    small, known = lab[::_SHRINK, ::_SHRINK], inside[::_SHRINK, ::_SHRINK]
    if not known.any():
        return np.zeros_like(inside)
    filled = np.where(known[..., None], small, np.median(small[known], axis=0).astype(np.uint8))
    # Lights are small and throw a halo, so overhead the background is judged close by.
    background = cv2.medianBlur(filled, 7 if overhead else 31)
    background = cv2.resize(background, inside.shape[::-1], interpolation=cv2.INTER_LINEAR)
    difference = cv2.absdiff(lab, background).astype(np.float32)
    contrast: Floats = np.asarray(cv2.transform(difference, np.array([[0.4, 1, 1]], np.float32)), np.float32)
    texture = np.median(contrast[::_SHRINK, ::_SHRINK][known])
    odd = inside & (contrast > max(4 if overhead else 10, 3.5 * texture))
    closed = cv2.morphologyEx(odd.view(np.uint8), cv2.MORPH_CLOSE, _KERNEL)
    return cv2.morphologyEx(closed, cv2.MORPH_OPEN, _KERNEL[:2, :2]) > 0


def _islands(odd: Mask, inside: Mask, area: Floats) -> Iterator[Mask]:
    """Compact regions that the plane mostly surrounds; shadows and colour fringes hug its rim."""
    regions = connected(odd)
    plain = np.pad(inside & ~odd, 3)
    for region in np.flatnonzero(np.bincount(regions.ravel())[1:] >= 12) + 1:
        mask = regions == region
        hull = np.zeros(odd.shape, np.uint8)
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))), 1)
        island = hull > 0
        padded = np.pad(island, 3)
        rim = grown(padded, 3) & ~grown(padded, 1)
        if mask.sum() > 0.45 * island.sum() and plain[rim].mean() > 0.7 and area[island].sum() > 0.004:
            yield island & inside
