"""One posed RGB-D frame, whatever it came from."""

from collections.abc import Callable
from dataclasses import dataclass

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
