"""The pinhole camera, with OpenCV axes: x right, y down, z forward."""

from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Floats


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels; the centre of the top-left pixel is (0, 0)."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    @property
    def matrix(self) -> Floats:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], dtype=float)

    def resized(self, width: int, height: int) -> "Camera":
        """The same field of view at another resolution."""
        sx, sy = width / self.width, height / self.height
        return Camera(
            self.fx * sx, self.fy * sy, (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5, width, height
        )

    def unproject(self, depth: Floats) -> Floats:
        """(height, width) depth along the optical axis to (height, width, 3) points in the camera frame."""
        x = (np.arange(self.width, dtype=np.float32) - self.cx) / self.fx
        y = (np.arange(self.height, dtype=np.float32) - self.cy) / self.fy
        return np.stack([depth * x, depth * y[:, None], depth], axis=-1)

    def project(self, points: Floats) -> Floats:
        """(N, 3) points in the camera frame to (N, 2) pixels; those behind it land outside the image."""
        z = points[:, 2]
        ahead = z > 1e-6
        z = np.where(ahead, z, 1)
        u = np.where(ahead, points[:, 0] / z * self.fx + self.cx, -1)
        return np.stack([u, points[:, 1] / z * self.fy + self.cy], axis=-1)
