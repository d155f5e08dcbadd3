"""Keeps the depth that several views agree on, and fills plain surfaces that such depth surrounds."""

from collections.abc import Sequence

import cv2
import numpy as np

from qsr.frames.stereo.sweep import Picture
from qsr.geometry.arrays import Floats, Image, Mask
from qsr.geometry.poses import transform

_TOLERANCE = 0.035
"""Of the distance."""
_WITNESSES = 3
_REACH = 9
_PLAIN = 9
"""The most that a colour channel varies among the neighbouring pixels of a plain surface."""


def reciprocal(values: Floats) -> Floats:
    """Depth to inverse depth and back; 0 stays 0."""
    return np.asarray(np.divide(1, values, out=np.zeros_like(values), where=values > 0))


def agreed(view: Picture, own: Floats, others: Sequence[tuple[Picture, Floats]]) -> Floats:
    """The inverse depth that most views give for each pixel; 0 where too few do."""
    layers = np.stack([own, *(_seen_from(view, *other) for other in others)])
    best, most = np.zeros_like(own), np.zeros(own.shape, np.float32)
    for rank, layer in enumerate(layers):
        alike = np.abs(layers - layer) < _TOLERANCE * layer
        count = alike.sum(axis=0, dtype=np.float32)
        votes = count + 0.9 * (rank == 0)  # Its own outlines are the sharpest.
        wins = (votes > most) & (count >= min(_WITNESSES, max(2, len(layers) - 1)))
        best[wins], most[wins] = (layers * alike).sum(axis=0)[wins] / count[wins], votes[wins]
    return _without_specks(best)


def _seen_from(view: Picture, other: Picture, inverse: Floats) -> Floats:
    camera = view.camera
    points = other.camera.unproject(reciprocal(inverse))[inverse > 0].astype(np.float32)
    points = transform(np.linalg.inv(view.camera_to_world) @ other.camera_to_world, points)
    u, v = (camera.project(points) + 0.5).T
    inside = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    seen = np.zeros(camera.height * camera.width, np.float32)
    np.maximum.at(seen, v[inside].astype(int) * camera.width + u[inside].astype(int), 1 / points[inside, 2])
    image = seen.reshape(camera.height, camera.width)
    return np.where(image > 0, image, cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)))


def _without_specks(inverse: Floats) -> Floats:
    spread = cv2.morphologyEx(inverse, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    smooth = spread < 2 * _TOLERANCE * inverse
    _, regions, stats, _ = cv2.connectedComponentsWithStats(smooth.view(np.uint8), connectivity=4)
    large = smooth & (stats[np.asarray(regions, int), cv2.CC_STAT_AREA] > inverse.size / 1000)
    return np.where(cv2.dilate(large.view(np.uint8), np.ones((3, 3), np.uint8)) > 0, inverse, 0)


def completed(inverse: Floats, color: Image) -> Floats:
    """Smoothed within surfaces. A plain region whose depth mostly lies in one plane becomes that plane."""
    inverse = _snapped(inverse, color)
    change = cv2.morphologyEx(
        cv2.GaussianBlur(color, (0, 0), 0.8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)
    )
    _, regions, stats, _ = cv2.connectedComponentsWithStats(
        (change.max(axis=2) < _PLAIN).view(np.uint8), connectivity=4
    )
    measured = inverse.copy()
    for region in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > inverse.size / 200) + 1:
        _flatten(
            inverse, measured, cv2.dilate((regions == region).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        )
    logarithm = np.log(np.maximum(inverse, 1e-4))
    for _ in range(2):
        logarithm = cv2.bilateralFilter(logarithm, 9, 0.025, 4)
    return np.where(inverse > 0, np.exp(logarithm), 0).astype(np.float32)


def _snapped(inverse: Floats, color: Image) -> Floats:
    """Matching fattens what is in front and leaves gaps beside it, so near an outline colour decides.

    Such a pixel takes the median depth of the pixels around it, weighted by how alike their colours are.
    """
    square = np.ones((2 * _REACH + 1,) * 2, np.uint8)
    near, far = cv2.dilate(inverse, square), cv2.dilate(reciprocal(inverse), square)
    v, u = np.nonzero((near > 0) & ((inverse == 0) | (near * far > 1.15)))
    down, across = np.mgrid[-_REACH : _REACH + 1 : 3, -_REACH : _REACH + 1 : 3].reshape(2, -1)
    height, width = inverse.shape
    around = (v[:, None] + down).clip(0, height - 1) * width + (u[:, None] + across).clip(0, width - 1)
    around = np.take_along_axis(around, inverse.ravel()[around].argsort(axis=1), axis=1)
    values, lab = inverse.ravel()[around], cv2.cvtColor(color, cv2.COLOR_RGB2Lab).astype(np.float32)
    weights = np.exp(-sum(np.abs(c.ravel()[around] - c[v, u, None]) for c in np.moveaxis(lab, 2, 0)) / 14)
    known = np.cumsum(weights * (values > 0), axis=1)
    median = values[np.arange(len(v)), (known >= known[:, -1:] / 2).argmax(axis=1)]
    taken = (known[:, -1] > 0.3 * weights.sum(axis=1)) & (np.abs(median - inverse[v, u]) > 0.06 * median)
    snapped = inverse.copy()
    snapped[v[taken], u[taken]] = median[taken]
    return np.asarray(cv2.medianBlur(snapped, 3), np.float32)


def _flatten(inverse: Floats, measured: Floats, region: Mask) -> None:
    v, u = np.nonzero(region)
    places, values = np.column_stack([u, v, np.ones(len(u))]), measured[region]
    known = np.flatnonzero(values)
    if len(known) < max(30, 0.2 * len(values)):
        return
    known = known[:: len(known) // 400 + 1]
    triples = np.random.default_rng(0).choice(known, (40, 3))
    guesses = (np.linalg.pinv(places[triples]) @ values[triples, None])[..., 0]
    fits = np.abs(guesses @ places[known].T / values[known] - 1) < 0.6 * _TOLERANCE
    if fits.mean(axis=1).max() < 0.7:
        return
    support = known[fits[fits.sum(axis=1).argmax()]]
    plane = places @ np.linalg.lstsq(places[support], values[support], rcond=None)[0]
    # A plane is not carried beyond the points that bear it out.
    between = np.zeros(region.shape, np.uint8)
    cv2.fillConvexPoly(between, cv2.convexHull(places[support, :2].astype(np.int32)), (1,))
    taken = np.where(values > 0, np.abs(plane - values) < 2 * _TOLERANCE * values, between[region] > 0)
    inverse[v[taken], u[taken]] = plane[taken]
