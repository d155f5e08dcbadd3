"""Colour and depth onto one undistorted pixel grid.

The grid is the depth camera's: distances stay as measured, and each pixel looks up its colour.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from qsr.errors import RecordingError
from qsr.frames.calibration import Calibration, Size
from qsr.frames.frame import Rgbd
from qsr.geometry.arrays import Floats, Image, Mask
from qsr.geometry.camera import Camera

Table = NDArray[Any]
"""(2, height, width) source columns and rows, for cv2.remap."""

_USUAL_DEPTH = 2.0  # metres; stands in for a missing reading when a pixel looks up its colour
_ENOUGH_PIXELS = 640  # coarse depth is enlarged towards this width, to keep the colour image's detail


@dataclass(frozen=True)
class Rig:
    """A colour and a depth camera. Where only one has a calibration, both share its field of view."""

    color: Calibration | None
    depth: Calibration | None = None
    depth_to_color: tuple[float, ...] | None = None
    """A 4x4 transform, row by row; None where both images are seen from one place."""

    def register(self, color: Image, depth: Floats | None) -> Rgbd:
        """The result is in the depth camera's frame; without `depth`, in the colour camera's."""
        if depth is None:
            return Rig(self.color or self.depth).register(color, np.zeros(color.shape[:2], np.float32))
        plan = _plan(self, (color.shape[1], color.shape[0]), (depth.shape[1], depth.shape[0]))
        if plan.depth_table is not None:
            depth = _remap(depth, plan.depth_table, cv2.INTER_NEAREST)
        if plan.color_size != (color.shape[1], color.shape[0]):
            color = np.asarray(cv2.resize(color, plan.color_size, interpolation=cv2.INTER_AREA), np.uint8)
        if plan.color_table is not None:
            color = _remap(color, _color_table(plan.color_table, plan.parallax, depth), cv2.INTER_LINEAR)
        return Rgbd(color, depth, plan.camera)


@dataclass(frozen=True)
class _Plan:
    camera: Camera
    color_size: Size
    """Colour is shrunk to this first, since a remap does not filter."""
    depth_table: Table | None
    color_table: Table | None
    parallax: Table | None
    """How far `color_table` shifts per unit of inverse depth."""


def _remap(image: NDArray[Any], table: Table, interpolation: int) -> NDArray[Any]:
    return cv2.remap(image, table[0], table[1], interpolation)


def _color_table(table: Table, parallax: Table | None, depth: Floats) -> Table:
    if parallax is None:
        return table
    filled = depth.copy()
    filled[depth <= 0] = _USUAL_DEPTH
    shifted: Table = parallax / filled
    shifted += table
    return shifted


def _lenses(rig: Rig, color_size: Size, depth_size: Size) -> tuple[Calibration, Calibration]:
    if rig.color and rig.depth:
        return rig.color, rig.depth
    shared = rig.color or rig.depth
    if shared is None:
        raise RecordingError("the camera's intrinsics are unknown; give --intrinsics FX FY CX CY")
    if shared.size is None:  # bare numbers are for whichever image they are centred in
        size = min(depth_size, color_size, key=shared.off_center)
        shared.camera(size, "depth" if size == depth_size else "colour")
        shared = replace(shared, size=size)
    return shared, shared


def _project(points: Floats, camera: Camera) -> Table:
    """Where (height, width, 3) points in a camera's frame appear in its undistorted image."""
    pixels = camera.project(points.reshape(-1, 3))
    return np.ascontiguousarray(pixels.T, np.float32).reshape(2, *points.shape[:2])


def _distort(table: Table, camera: Camera, lens: Calibration) -> Table:
    if not lens.distortion:
        return table
    make = cv2.fisheye.initUndistortRectifyMap if lens.fisheye else cv2.initUndistortRectifyMap
    size = (camera.width, camera.height)
    planes = make(camera.matrix, np.array(lens.distortion), np.eye(3), camera.matrix, size, cv2.CV_32FC1)
    clipped = np.stack([table[axis].clip(0, size[axis] - 1) for axis in (0, 1)])
    moved = np.stack([_remap(plane, clipped, cv2.INTER_LINEAR) for plane in planes])
    return np.where(_inside(table, camera), moved, np.float32(-1))


def _inside(table: Table, camera: Camera) -> Mask:
    u, v = table
    return np.asarray((u > -0.51) & (u < camera.width - 0.49) & (v > -0.51) & (v < camera.height - 0.49))


def _same(a: Camera, b: Camera) -> bool:
    return (a.width, a.height) == (b.width, b.height) and np.allclose(a.matrix, b.matrix, atol=0.25)


@lru_cache(maxsize=8)
def _plan(rig: Rig, color_size: Size, depth_size: Size) -> _Plan:
    color_lens, depth_lens = _lenses(rig, color_size, depth_size)
    color, depth = color_lens.camera(color_size, "colour"), depth_lens.camera(depth_size, "depth")
    zoom = max(1, min(int(color.fx / depth.fx + 0.05), round(_ENOUGH_PIXELS / max(depth_size))))
    grid = depth.resized(depth.width * zoom, depth.height * zoom)
    if (excess := color.fx / grid.fx) > 1.4:
        color = color.resized(round(color.width / excess), round(color.height / excess))
    size = (color.width, color.height)
    bent = color_lens.distortion or depth_lens.distortion
    if _same(color, grid) and zoom == 1 and not bent and rig.depth_to_color is None:
        return _Plan(grid, size, None, None, None)

    rays = grid.unproject(np.ones((grid.height, grid.width), np.float32))
    offset = np.eye(4) if rig.depth_to_color is None else np.reshape(rig.depth_to_color, (4, 4))
    turned = rays @ offset[:3, :3].T.astype(np.float32)
    near, far = (_project(turned * z + offset[:3, 3], color) for z in (1, _USUAL_DEPTH))
    usual = _distort(far, color, color_lens)
    colored = _inside(usual, color)
    if colored.mean() < 0.02:
        raise RecordingError("the colour and depth images do not overlap: they come from different cameras")
    rows, columns = np.flatnonzero(colored.any(axis=1)), np.flatnonzero(colored.any(axis=0))
    crop = np.s_[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    height, width = colored[crop].shape
    camera = Camera(grid.fx, grid.fy, grid.cx - int(columns[0]), grid.cy - int(rows[0]), width, height)

    depth_table = None
    if zoom > 1 or depth_lens.distortion or not colored.all():  # a point without colour cannot be named
        depth_table = np.where(colored, _distort(_project(rays, depth), depth, depth_lens), np.float32(-1))
        depth_table = depth_table[crop].copy()
    if not offset[:3, 3].any():
        return _Plan(camera, size, depth_table, usual[crop].copy(), None)
    parallax = (near - far) / np.float32(1 - 1 / _USUAL_DEPTH)
    return _Plan(
        camera, size, depth_table, (usual - parallax / _USUAL_DEPTH)[crop].copy(), parallax[crop].copy()
    )


def as_offset(depth_to_color: Floats | None) -> tuple[float, ...] | None:
    """A 4x4 transform as `Rig` takes it, rounded so that numerical noise does not defeat the cache."""
    if depth_to_color is None or np.allclose(depth_to_color, np.eye(4), atol=1e-4):
        return None
    return tuple(np.round(depth_to_color, 5).ravel().tolist())
