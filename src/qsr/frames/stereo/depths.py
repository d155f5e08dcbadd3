"""The depth of each of a set of posed images, computed when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from qsr.frames.frame import Frame, Rgbd
from qsr.frames.stereo.cache import Arrays, cached, digest, prune
from qsr.frames.stereo.consensus import agreed, completed, reciprocal
from qsr.frames.stereo.neighbours import neighbours
from qsr.frames.stereo.sweep import VERSION, Picture, sweep
from qsr.geometry.arrays import Floats, Ints
from qsr.geometry.poses import motion

_STEP = 0.05, np.radians(4)
_COLOR_PIXELS, _DEPTH_PIXELS = 960 * 540, 320 * 240
_MATCHED, _CONSULTED = 4, 6
"""How many other views a view is matched with, and how many have a say in its depth."""


@dataclass(frozen=True)
class Ranges:
    """How far away the triangulated points are: one entry for each sighting."""

    view: Ints
    depth: Floats

    def around(self, index: int) -> Floats:
        """The near, usual and far depth of a view. One with few points borrows from those beside it."""
        reach = 1
        while len(depths := self.depth[np.abs(self.view - index) <= reach]) < min(20, len(self.depth)):
            reach *= 2
        return np.asarray(np.percentile(depths, [2, 50, 98]) * (0.7, 1, 3))


def spaced(frames: Sequence[Frame]) -> list[int]:
    """Which of these posed frames are some way on from the last that was kept."""
    kept = [0]
    for index, frame in enumerate(frames):
        step = motion(np.asarray(frames[kept[-1]].camera_to_world), np.asarray(frame.camera_to_world))
        if np.greater(step, _STEP).any():
            kept.append(index)
    return kept


def reduced(image: Rgbd, pixels: int = _COLOR_PIXELS) -> Rgbd:
    """Colour without depth, at no more than about this many pixels."""
    camera = image.camera
    if (scale := np.sqrt(pixels / (camera.width * camera.height))) >= 1:
        return image
    return _resized(image, round(camera.width * scale), round(camera.height * scale))


def _resized(image: Rgbd, width: int, height: int) -> Rgbd:
    color = np.asarray(cv2.resize(image.color, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
    return Rgbd.without_depth(color, image.camera.resized(width, height))


class Depths:
    """`frames` all have poses, and their depth is not looked at. `zoom` corrects their focal length."""

    def __init__(self, frames: Sequence[Frame], ranges: Ranges, cache: Path, zoom: float = 1.0) -> None:
        self._frames, self._ranges, self._cache, self._zoom = frames, ranges, cache / "depth", zoom
        self._poses = np.array([frame.camera_to_world for frame in frames])
        self._picture = lru_cache(maxsize=128)(self._read_picture)
        self._swept = lru_cache(maxsize=128)(self._sweep)
        prune(self._cache)

    @property
    def frames(self) -> list[Frame]:
        return [replace(frame, load=partial(self._load, i)) for i, frame in enumerate(self._frames)]

    def _load(self, index: int) -> Rgbd:
        image, view = self._image(index), self._picture(index)
        others = [(self._picture(other), self._swept(other)) for other in self._near(index, _CONSULTED)]
        depth = reciprocal(completed(agreed(view, self._swept(index), others), view.color))
        size = image.camera.width, image.camera.height
        depth = np.asarray(cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT), np.float32)
        return replace(image, depth=depth, estimated=True)

    def _image(self, index: int) -> Rgbd:
        image = reduced(self._frames[index].load())
        camera = image.camera
        return replace(image, camera=replace(camera, fx=camera.fx * self._zoom, fy=camera.fy * self._zoom))

    def _read_picture(self, index: int) -> Picture:
        image = self._image(index)
        width, height = image.camera.width, image.camera.height
        step = max(1, round(np.sqrt(width * height / _DEPTH_PIXELS)))
        small = _resized(image, width // step, height // step)
        return Picture(small.color, small.camera, self._poses[index])

    def _near(self, index: int, count: int) -> list[int]:
        return neighbours(
            index, self._poses, self._picture(index).camera, self._ranges.around(index)[1], count
        )

    def _sweep(self, index: int) -> Floats:
        view, others = self._picture(index), [self._picture(other) for other in self._near(index, _MATCHED)]
        if not others:
            return np.zeros(view.color.shape[:2], np.float32)
        near, _, far = self._ranges.around(index)

        def compute() -> Arrays:
            return {"inverse": sweep(view, others, near, far).astype(np.float16)}

        inputs = [
            (p.color, p.camera.matrix.round(2), p.camera_to_world.round(4) + 0.0) for p in (view, *others)
        ]
        key = digest([VERSION, f"{near:.3f} {far:.2f}", *(array for arrays in inputs for array in arrays)])
        return cached(self._cache, key, compute)["inverse"].astype(np.float32)
