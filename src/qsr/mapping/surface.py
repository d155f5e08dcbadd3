"""The surface that one depth image measures: points, normals, steps, creases and planes."""

from dataclasses import dataclass

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.mapping.view import View

_CREASE = np.radians(22)
_STEREO_WAVES = 0.004
"""In inverse depth. The errors of stereo are smooth, and so escape `_noise`."""
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class Plane:
    mask: Mask
    normal: Floats
    """Towards the camera."""
    center: Floats
    area: float


class Surface:
    """Per-pixel geometry in level coordinates. Vector images are (3, height, width)."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.valid = view.depth > 0
        inverse = np.divide(1, view.depth, out=np.zeros_like(view.depth), where=self.valid)
        # A depth camera's noise is about even in inverse depth, and planes stay planes there.
        self.noise = _noise(inverse)
        smooth = cv2.bilateralFilter(inverse, 7 if self.noise > 2e-4 else 3, 4 * self.noise + 0.004, 3)
        self.depth = np.divide(1, smooth, out=np.zeros_like(inverse), where=self.valid)
        pose = view.camera_to_level.astype(np.float32)
        local = view.camera.unproject(self.depth).reshape(-1, 3)
        rays = (pose[:3, :3] @ local.T).reshape(3, *inverse.shape)
        self.points = rays + pose[:3, 3, None, None]
        self.normals = _normals(self.points)
        self.footprint = self.depth / np.float32(view.camera.fx)
        """Metres across one pixel."""
        facing = np.abs(_dot(self.normals, rays)) / np.maximum(self.depth, 0.1)
        self.area = self.footprint**2 / np.maximum(facing, 0.3)
        waves = _STEREO_WAVES if view.estimated else 0.0008
        self.tolerance = 0.008 + (3 * self.noise + waves) * self.depth**2
        """How far from its plane a point may lie."""
        self.step = 0.012 + 4 * self.footprint + 3 * self.noise * self.depth**2
        """The depth difference at which neighbouring pixels are on different surfaces."""
        spread = cv2.morphologyEx(self.depth, cv2.MORPH_GRADIENT, _CROSS)
        self.continuous: Mask = self.valid & (spread < 1.5 * self.step)
        self.concave, self.creased = self._creases()

    def _creases(self) -> tuple[Mask, Mask]:
        concave, creased = np.zeros_like(self.valid), np.zeros_like(self.valid)
        reach = 2 if self.noise > 2e-4 else 1
        middle, before, after = slice(reach, -reach), slice(0, -2 * reach), slice(2 * reach, None)
        for first, second in [((middle, before), (middle, after)), ((before, middle), (after, middle))]:
            a, b = (slice(None), *first), (slice(None), *second)
            sound = self.continuous[first] & self.continuous[second]
            bent = sound & (_dot(self.normals[a], self.normals[b]) < np.cos(_CREASE))
            hollow = _dot(self.points[b] - self.points[a], self.normals[b] - self.normals[a]) < 0
            creased[middle, middle] |= bent
            concave[middle, middle] |= bent & hollow
        return concave, creased

    def planes(self, least_area: float) -> list[Plane]:
        """Planar regions, largest first, each grown out to its creases."""
        regions = connected(self.continuous & ~self.creased)
        areas = np.bincount(regions.ravel(), self.area.ravel())
        areas[np.bincount(regions.ravel()) < 80] = areas[0] = 0
        free, planes = self.valid.copy(), []
        for region in np.argsort(-areas)[: np.count_nonzero(areas > least_area)]:
            remaining = (regions == region) & free
            # Smoothing rounds distant corners, so one region may hold several planes.
            for _ in range(3):
                plane = self._dominant_plane(remaining, free)
                if plane is None or plane.area < least_area:
                    break
                planes.append(plane)
                free &= ~plane.mask
                remaining &= free
        return planes

    def _dominant_plane(self, region: Mask, free: Mask) -> Plane | None:
        pixels = np.flatnonzero(region)
        if len(pixels) < 80:
            return None
        pixels = pixels[:: len(pixels) // 300 + 1]
        points, normals = self.points.reshape(3, -1)[:, pixels].T, self.normals.reshape(3, -1)[:, pixels].T
        tolerance = self.tolerance.ravel()[pixels]
        agree = normals[::8] @ normals.T > 0.94
        inliers = agree[agree.sum(axis=1).argmax()]
        for _ in range(2):
            if inliers.mean() < 0.3:
                return None
            center = points[inliers].mean(axis=0)
            spread, axes = np.linalg.eigh(np.cov(points[inliers].T))
            normal = axes[:, 0].astype(np.float32)
            inliers = np.abs((points - center) @ normal) < tolerance
        if spread[1] < 0.02**2:
            return None
        normal *= np.sign(normal @ (self.view.position - center))
        near = free & self._near(normal, center)
        mask = near & grown(region & near, 3)
        return Plane(mask, normal, center, float(self.area[mask].sum()))

    def lying_in(self, plane: Plane) -> Mask:
        """Every pixel in `plane`, joined to it or not, but none of a surface that only crosses it."""
        facing = np.tensordot(plane.normal, self.normals, 1) > 0.85
        return self.valid & self._near(plane.normal, plane.center) & grown(facing & self.continuous, 2)

    def _near(self, normal: Floats, center: Floats) -> Mask:
        near: Mask = np.abs(np.tensordot(normal, self.points, 1) - normal @ center) < self.tolerance
        return near


def connected(mask: Mask) -> Ints:
    """A number from 1 up for each connected region of `mask`, and 0 elsewhere."""
    return np.asarray(cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1], np.int32)


def grown(mask: Mask, pixels: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def _dot(a: Floats, b: Floats) -> Floats:
    product: Floats = np.einsum("ijk,ijk->jk", a, b)
    return product


def _noise(inverse: Floats) -> float:
    left, middle, right = inverse[::3, :-4:2], inverse[::3, 2:-2:2], inverse[::3, 4::2]
    bend = np.abs(left + right - 2 * middle)[(left > 0) & (middle > 0) & (right > 0)]
    # For Gaussian noise the 70th percentile of this is 2.5 deviations; edges lie beyond it.
    return float(np.percentile(bend, 70)) / 2.5 if bend.size else 0.0


def _normals(points: Floats) -> Floats:
    across = [cv2.Sobel(axis, -1, 1, 0, ksize=1) for axis in points]
    down = [cv2.Sobel(axis, -1, 0, 1, ksize=1) for axis in points]
    normals = np.stack([down[i - 2] * across[i - 1] - down[i - 1] * across[i - 2] for i in range(3)])
    unit: Floats = normals / (np.sqrt(_dot(normals, normals)) + 1e-12)
    return unit
