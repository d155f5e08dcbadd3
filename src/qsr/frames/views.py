"""Small depth images with their poses: the evidence that the checks work on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qsr.frames.frame import Rgbd
from qsr.geometry.arrays import Floats
from qsr.geometry.camera import Camera
from qsr.geometry.poses import transform

_WIDTH = 80


@dataclass(frozen=True)
class View:
    depth: Floats
    camera: Camera
    camera_to_world: Floats

    @classmethod
    def of(cls, rgbd: Rgbd, camera_to_world: Floats) -> "View":
        full = rgbd.camera
        step = max(1, round(max(full.width, full.height) / _WIDTH))
        depth = rgbd.depth[::step, ::step].copy()
        camera = Camera(full.fx / step, full.fy / step, full.cx / step, full.cy / step, *depth.shape[::-1])
        return cls(depth, camera, camera_to_world)

    @cached_property
    def points(self) -> Floats:
        """(N, 3), a quarter of the readings, in the camera frame."""
        points = self.camera.unproject(self.depth)[::2, ::2].reshape(-1, 3)
        return points[points[:, 2] > 0]

    def patches(self) -> Floats:
        """(N, 2, 3): each flat patch's position and camera-facing unit normal, in the world frame."""
        points = self.camera.unproject(self.depth)
        center = points[2:-2, 2:-2]
        left, right, above, below = points[2:-2, :-4], points[2:-2, 4:], points[:-4, 2:-2], points[4:, 2:-2]
        normals = np.cross(below - above, right - left)
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-12
        flat = center[..., 2] > 0
        for a, b in ((left, right), (above, below)):
            bend = np.abs(((a + b - 2 * center) * normals).sum(axis=-1))
            flat &= (a[..., 2] > 0) & (b[..., 2] > 0) & (bend < 0.01 * center[..., 2])
        pose = self.camera_to_world
        return np.stack([transform(pose, center[flat]), normals[flat] @ pose[:3, :3].T], axis=1)
