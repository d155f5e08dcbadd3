"""Things too flat for depth to show, found as islands of colour in a plain plane."""

from collections.abc import Iterator

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image, Mask
from qsr.mapping.surface import Plane, Surface, connected, grown
from qsr.mapping.view import CONTRAST_WEIGHTS

_SHRINK = 4
_KERNEL = np.ones((3, 3), np.uint8)


def flat_things(surface: Surface, planes: list[Plane]) -> Iterator[Mask]:
    for plane in planes:
        left, top, width, height = cv2.boundingRect(plane.mask.view(np.uint8))
        if min(width, height) < 24:
            continue
        window = slice(top, top + height), slice(left, left + width)
        inside = plane.mask[window]
        overhead = plane.normal[2] < -0.7
        contrast = _contrast(surface.view.lab[window], inside, overhead)
        for island in _islands(contrast, inside, surface.area[window], overhead):
            mask = np.zeros_like(plane.mask)
            mask[window] = island
            yield mask


def _contrast(lab: Image, inside: Mask, overhead: bool) -> Floats:
    """How far the colour is from the plane's own, which varies slowly with the light; over 1 stands out."""
    small, known = lab[::_SHRINK, ::_SHRINK], inside[::_SHRINK, ::_SHRINK]
    if not known.any():
        return np.zeros(inside.shape)
    filled = np.where(known[..., None], small, np.median(small[known], axis=0).astype(np.uint8))
    # Lights are small and throw a halo, so overhead the background is judged close by.
    background = cv2.medianBlur(filled, 7 if overhead else 31)
    background = cv2.resize(background, inside.shape[::-1], interpolation=cv2.INTER_LINEAR)
    difference = cv2.absdiff(lab, background).astype(np.float32)
    contrast: Floats = np.asarray(cv2.transform(difference, CONTRAST_WEIGHTS[None]), np.float32)
    texture = np.median(contrast[::_SHRINK, ::_SHRINK][known])
    return contrast * inside / max(4 if overhead else 10, 3.5 * float(texture))


def _islands(contrast: Floats, inside: Mask, area: Floats, overhead: bool) -> Iterator[Mask]:
    """Compact regions that the plane surrounds. Colour fringes hug its rim, and shadows have soft edges."""
    closed = cv2.morphologyEx((contrast > 1).view(np.uint8), cv2.MORPH_CLOSE, _KERNEL)
    odd = cv2.morphologyEx(closed, cv2.MORPH_OPEN, _KERNEL[:2, :2]) > 0
    regions, plain = connected(odd), np.pad(inside & ~odd, 3)
    for region in np.flatnonzero(np.bincount(regions.ravel())[1:] >= 12) + 1:
        mask = regions == region
        if overhead:  # The lamp, without its halo.
            mask &= contrast >= 0.5 * np.percentile(contrast[mask], 90)
        hull = np.zeros(odd.shape, np.uint8)
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))), 1)
        island = hull > 0
        filled, size = mask.sum() / island.sum(), area[island].sum()
        if filled < 0.45 or size < 0.004:
            continue
        padded = np.pad(island, 3)
        surrounded = plain[grown(padded, 3) & ~grown(padded, 1)].mean()
        # A door or a dishwasher runs out to the rim, but is large and solid.
        if surrounded > (0.35 if filled > 0.85 and size > 0.2 else 0.7) and (
            (overhead and size < 0.2) or np.percentile(contrast[mask & grown(~island, 2)], 75) > 1.5
        ):
            yield island & inside
