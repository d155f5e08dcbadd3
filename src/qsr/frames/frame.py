"""One posed RGB-D frame, whatever it came from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Floats, Image
from qsr.geometry.camera import Camera


@dataclass(frozen=True)
class Rgbd:
    """Colour and depth on one pixel grid, as seen by `camera`."""

    color: Image
    """(height, width, 3) RGB."""
    depth: Floats
    """(height, width) float32 metres along the optical axis; 0 means no reading."""
    camera: Camera
    estimated: bool = False
    """Whether depth was worked out from colour, and so is too rough to show a change or a drift."""

    @classmethod
    def without_depth(cls, color: Image, camera: Camera) -> "Rgbd":
        return cls(color, np.zeros(color.shape[:2], np.float32), camera)


@dataclass(frozen=True)
class Frame:
    """A pose and images that are decoded on demand, because most frames are skipped on their pose alone."""

    stamp: float
    """Seconds."""
    camera_to_world: Floats | None
    """4x4, OpenCV camera axes; None where the pose source was lost."""
    load: Callable[[], Rgbd]
    source: str = "camera"
    """Which camera took it."""
