"""A frame made ready for mapping: reduced, and posed in level coordinates (z up)."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from qsr.errors import RecordingError
from qsr.frames.frame import Rgbd
from qsr.geometry.arrays import Floats, Image, Ints, Mask
from qsr.geometry.boxes import hull
from qsr.geometry.camera import Camera
from qsr.geometry.poses import transform

CONTRAST_WEIGHTS = np.array([0.4, 1, 1], np.float32)
"""For differences in `View.lab`: lightness counts for less, as shading changes it."""
_GEOMETRY_PIXELS = 320 * 240
_COLOR_PIXELS = 960 * 540
_STEREO_SLACK = 1.3


def depth_tolerance(depth: Floats) -> Floats:
    """How far two sightings of one surface may differ: pose error, and noise that grows with range."""
    return 0.03 + 0.008 * depth * depth


@dataclass(frozen=True)
class Sighting:
    """Where points fall in a view."""

    index: Ints
    """Which of the points are inside the image."""
    pixel: Ints
    """Their flat indices in the depth image."""
    depth: Floats
    gap: Floats
    """Measured depth less theirs, in tolerances: within 1 is a match, below -1 hidden, NaN unmeasured."""


@dataclass(frozen=True)
class View:
    color: Image
    depth: Floats
    """Smaller than `color`, over the same field of view."""
    camera: Camera
    """Of `depth`."""
    camera_to_level: Floats
    stamp: float
    estimated: bool = False
    """Whether its depth comes from stereo."""

    @classmethod
    def of(cls, images: Rgbd, camera_to_level: Floats, stamp: float, max_range: float) -> "View":
        height, width = images.camera.height, images.camera.width
        if images.depth.shape != (height, width) or images.color.shape != (height, width, 3):
            raise RecordingError(
                f"the camera is {width}x{height}, but colour has the shape {images.color.shape} "
                f"and depth {images.depth.shape}"
            )
        step = max(1, round(np.sqrt(height * width / _GEOMETRY_PIXELS)))
        size = (width // step, height // step)
        depth = _without_cracks(
            np.asarray(cv2.resize(images.depth, size, interpolation=cv2.INTER_NEAREST_EXACT))
        )
        color, scale = images.color, np.sqrt(_COLOR_PIXELS / (height * width))
        if scale < 1:
            color = np.asarray(cv2.resize(color, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        usable = np.where((depth > 0.1) & (depth < max_range), depth, 0).astype(np.float32)
        return cls(color, usable, images.camera.resized(*size), camera_to_level, stamp, images.estimated)

    def moved(self, motion: Floats) -> "View":
        if np.array_equal(motion, np.eye(4)):
            return self
        return replace(self, camera_to_level=motion @ self.camera_to_level)

    @cached_property
    def small_color(self) -> Image:
        """The size of `depth`."""
        return np.asarray(
            cv2.resize(self.color, self.depth.shape[::-1], interpolation=cv2.INTER_AREA), np.uint8
        )

    @cached_property
    def lab(self) -> Image:
        return np.asarray(cv2.cvtColor(self.small_color, cv2.COLOR_RGB2Lab), np.uint8)

    @cached_property
    def is_grey(self) -> bool:
        """Whether the camera has no colour."""
        return not np.ptp(self.color[::16, ::16], axis=2).any()

    @cached_property
    def corner_rays(self) -> Floats:
        """(4, 3), in level coordinates, each one metre deep."""
        corners = np.array([[u, v, 1] for u in (0, self.camera.width) for v in (0, self.camera.height)])
        rays: Floats = corners @ np.linalg.inv(self.camera.matrix).T @ self.camera_to_level[:3, :3].T
        return rays

    @cached_property
    def reach(self) -> Floats:
        """(2, 3): the bounds of all that the view can show."""
        return hull(self.position + np.vstack([self.corner_rays * float(self.depth.max()), np.zeros(3)]), 0.1)

    @cached_property
    def _nearest_depth(self) -> Floats:
        return np.asarray(cv2.erode(self.depth, np.ones((5, 5), np.uint8)), np.float32).ravel()

    def sees_through(self, sighting: Sighting) -> Mask:
        """A thin thing may be missed by a pixel or two, so all the depth around a point has to lie beyond."""
        if self.estimated:  # Stereo often gives a plain, dark or thin thing the depth of what is behind it.
            return np.zeros(len(sighting.pixel), bool)
        return self._nearest_depth[sighting.pixel] > sighting.depth + 1.2 * depth_tolerance(sighting.depth)

    @property
    def position(self) -> Floats:
        return self.camera_to_level[:3, 3]

    @property
    def quarter_turns(self) -> int:
        """The `numpy.rot90` count that makes the images upright."""
        up_x, up_y = self.camera_to_level[2, :2]
        return round(float(np.arctan2(up_x, -up_y)) / (np.pi / 2)) % 4

    def to_camera(self, points: Floats) -> Floats:
        return transform(np.linalg.inv(self.camera_to_level), points)

    def sight(self, points: Floats) -> Sighting:
        local = self.to_camera(points)
        u, v = (self.camera.project(local) + 0.5).T
        index = np.flatnonzero((u >= 0) & (u < self.camera.width) & (v >= 0) & (v < self.camera.height))
        pixel = v[index].astype(np.intp) * self.camera.width + u[index].astype(np.intp)
        depth, measured = local[index, 2], self.depth.ravel()[pixel]
        gap = np.where(measured > 0, measured - depth, np.nan) / depth_tolerance(depth)
        return Sighting(index, pixel, depth, gap / _STEREO_SLACK if self.estimated else gap)


def _without_cracks(depth: Floats) -> Floats:
    """Depth that was warped onto the colour image has hairline gaps, which would cut every surface up."""
    depth = np.where(np.isfinite(depth), depth, 0).astype(np.float32)
    return np.where(depth > 0, depth, cv2.morphologyEx(depth, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)))
