"""One view's depth from its neighbours: a plane sweep, smoothed by semi-global matching."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from qsr.geometry.arrays import Floats, Image
from qsr.geometry.camera import Camera

Volume = NDArray[Any]

VERSION = 1
"""Part of the cache's keys: raise it when the result changes."""

_PLANES = 64
_WORST = 60
"""The most that one pixel's mismatch counts for."""
_UNSEEN = 30
"""The cost where a neighbour does not show the point: more than a match, less than a mismatch."""
_SLOPE, _JUMP = 40, 800
"""The penalties for a neighbouring pixel one plane away, and further."""


@dataclass(frozen=True)
class Picture:
    color: Image
    camera: Camera
    camera_to_world: Floats


def sweep(view: Picture, neighbours: Sequence[Picture], near: float, far: float) -> Floats:
    """Inverse depth for each pixel; 0 where no depth stands out."""
    planes = np.linspace(1 / far, 1 / near, _PLANES)
    own = _features(view.color)
    volumes = [_costs(view, own, other, planes) for other in neighbours]
    costs = np.ascontiguousarray(_best_of(volumes).transpose(1, 2, 0))
    total = _aggregate(costs, cv2.GaussianBlur(view.color, (3, 3), 0).astype(np.int16))
    best = total.argmin(axis=2)[..., None]
    inner = best.clip(1, _PLANES - 2)
    low, mid, high = (np.take_along_axis(total, inner + step, 2).astype(np.float32) for step in (-1, 0, 1))
    index = inner + ((low - high) / (2 * np.maximum(low + high - 2 * mid, 1))).clip(-0.5, 0.5)
    inverse = (planes[0] + index * (planes[1] - planes[0])) * (best == inner)
    return np.asarray(cv2.medianBlur(inverse[..., 0].astype(np.float32), 3), np.float32)


def _features(color: Image) -> Image:
    """Contrast at two scales, which a change of exposure leaves alone, and hue. No channel is 0."""
    lab = cv2.cvtColor(color.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    light, channels = cv2.GaussianBlur(lab[..., 0], (0, 0), 0.6), []
    for radius, gain in ((1.5, 22), (6, 16)):
        detail = light - cv2.GaussianBlur(light, (0, 0), radius)
        channels.append(gain * detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 1.5 * radius) + 0.6))
    hue = cv2.GaussianBlur(lab[..., 1:], (0, 0), 0.8)
    return np.asarray((np.dstack([*channels, hue]) + 128.5).clip(1, 255), np.uint8)


def _costs(view: Picture, own: Image, other: Picture, planes: Floats) -> Volume:
    """(planes, height, width) uint8."""
    theirs, size = _features(other.color), (view.camera.width, view.camera.height)
    relative = np.linalg.inv(other.camera_to_world) @ view.camera_to_world
    turn = other.camera.matrix @ relative[:3, :3] @ np.linalg.inv(view.camera.matrix)
    shift = np.outer(other.camera.matrix @ relative[:3, 3], (0, 0, 1))
    costs, ones = np.empty((len(planes), *size[::-1]), np.uint8), np.ones((1, 4), np.float32)
    for cost, plane in zip(costs, planes, strict=True):
        warped = cv2.warpPerspective(
            theirs, turn + plane * shift, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        mismatch = cv2.threshold(cv2.transform(cv2.absdiff(warped, own), ones), _WORST, 0, cv2.THRESH_TRUNC)[
            1
        ]
        np.putmask(mismatch, cv2.extractChannel(warped, 3) < 40, _UNSEEN)
        cv2.blur(mismatch, (5, 5), cost)
    return costs


def _best_of(volumes: list[Volume]) -> Volume:
    """The sum of the three lowest costs, since the other neighbours may see something in front."""
    lowest = [np.full_like(volumes[0], _WORST) for _ in volumes[:3]]
    for volume in volumes:
        for rank, kept in enumerate(lowest):
            lowest[rank], volume = np.minimum(kept, volume), np.maximum(kept, volume)
    return np.asarray(np.sum(lowest, axis=0, dtype=np.uint8) * np.uint8(3 // len(lowest)))


def _aggregate(costs: Volume, color: Volume) -> Volume:
    """The cheapest paths to each pixel and plane from four sides, added up. Jumps are cheap at edges."""
    total = np.zeros(costs.shape, np.int16)
    for axis in (0, 1):
        lines, sums, colors = (np.moveaxis(array, axis, 0) for array in (costs, total, color))
        edges = np.abs(np.diff(colors, axis=0)).max(axis=2, keepdims=True)
        jumps = (2 * _SLOPE + _JUMP / (1 + edges / 6)).astype(np.int16)
        for order in (slice(None), slice(None, None, -1)):
            path = lines[order][0].astype(np.int16)
            sums[order][0] += path
            for line, into, jump in zip(lines[order][1:], sums[order][1:], jumps[order], strict=True):
                path -= path.min(axis=1, keepdims=True)
                sloped = path + _SLOPE
                np.minimum(path, jump, out=path)
                np.minimum(path[:, 1:], sloped[:, :-1], out=path[:, 1:])
                np.minimum(path[:, :-1], sloped[:, 1:], out=path[:, :-1])
                path += line
                into += path
    return total
