"""An upright box around points."""

from dataclasses import dataclass

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Mask


@dataclass(frozen=True)
class UprightBox:
    center: Floats
    size: Floats
    """Length, width and height; the length is the longer of the two level sides."""
    yaw: float

    @classmethod
    def around(cls, points: Floats) -> "UprightBox":
        """The box that hugs (N, 3) points with z up, ignoring a few strays."""
        origin = points[0].astype(float)
        offsets = points[:: len(points) // 2000 + 1] - origin
        yaw = _hugging_yaw(offsets[:: len(offsets) // 300 + 1, :2])
        ordered = np.sort(offsets @ _turn(yaw), axis=0)
        strays = len(ordered) // 150
        low, high = ordered[strays], ordered[-1 - strays]
        center, size = origin + _turn(yaw) @ (low + high) / 2, high - low
        if size[1] > size[0]:
            size, yaw = size[[1, 0, 2]], yaw + np.pi / 2
        return cls(center, size, float((yaw + np.pi / 2) % np.pi - np.pi / 2))

    @property
    def bottom(self) -> float:
        return float(self.center[2] - self.size[2] / 2)

    @property
    def top(self) -> float:
        return float(self.center[2] + self.size[2] / 2)

    def contains(self, points: Floats, margin: float | Floats = 0.0) -> Mask:
        offsets = np.abs((points - self.center) @ _turn(self.yaw))
        return np.asarray(np.all(offsets <= self.size / 2 + margin, axis=1))


def _hugging_yaw(points: Floats) -> float:
    """The turn that puts points nearest the box's sides. Least area would cut across an L of two faces."""
    yaws = np.radians(cv2.minAreaRect(points.astype(np.float32))[2] + np.arange(0, 90, 3))
    cosines, sines = np.cos(yaws), np.sin(yaws)
    turned = np.array([[cosines, sines], [-sines, cosines]]).transpose(0, 2, 1) @ points.T
    low, high = turned.min(axis=2, keepdims=True), turned.max(axis=2, keepdims=True)
    gaps = np.minimum(turned - low, high - turned).min(axis=0).mean(axis=1)
    return float(yaws[np.argmin(gaps + 0.3 * np.sqrt((high - low).prod(axis=0)[:, 0]))])


def _turn(yaw: float) -> Floats:
    cosine, sine = np.cos(yaw), np.sin(yaw)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
