"""The training frames, decoded and in memory."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from qsr.errors import RecordingError
from qsr.frames.frame import Frame, Rgbd
from qsr.geometry.arrays import Floats, Image, Ints
from qsr.geometry.camera import Camera

_log = logging.getLogger(__name__)
_MOST_PIXELS, _MOST_PIXELS_IN_ALL = 640 * 480, 400 * 640 * 480
_RANGE = 0.1, 12.0


@dataclass(frozen=True)
class Shots:
    """All of one size, and in an order whose every beginning is spread over the whole recording."""

    indices: Ints
    """Among the frames that were offered."""
    cameras: list[Camera]
    poses: Floats
    """(F, 4, 4), as recorded."""
    colors: Image
    depths: Floats
    """(F, height, width) metres; 0 means no reading."""

    def __len__(self) -> int:
        return len(self.cameras)


def spread(count: int) -> list[int]:
    """0 to `count` - 1, coarse to fine."""
    return sorted(range(count), key=lambda index: f"{index:032b}"[::-1])


def load_shots(
    frames: Sequence[Frame], order: Sequence[int], in_time: Callable[[], bool], like: Camera | None = None
) -> Shots:
    """As many of the frames as memory and time allow, at the size of `like` or else of the first."""
    loaded: list[tuple[int, Rgbd]] = []
    for index in order:
        try:
            images = resized(frames[index].load(), like)
        except RecordingError as error:
            _log.warning("Skipped the frame at %.2f s: %s", frames[index].stamp, error)
            continue
        like = like or images.camera
        loaded.append((index, images))
        if len(loaded) * images.depth.size >= _MOST_PIXELS_IN_ALL or not in_time():
            break
    if not any(images.depth.any() for _, images in loaded):
        raise RecordingError("no frame has both a pose and depth, so there is nothing to start a field from")
    return Shots(
        np.array([index for index, _ in loaded]),
        [images.camera for _, images in loaded],
        np.array([frames[index].camera_to_world for index, _ in loaded], float),
        np.stack([images.color for _, images in loaded]),
        np.stack([images.depth for _, images in loaded]),
    )


def resized(images: Rgbd, like: Camera | None) -> Rgbd:
    camera = images.camera
    scale = min(1.0, (_MOST_PIXELS / (camera.width * camera.height)) ** 0.5)
    size = (like.width, like.height) if like else (round(camera.width * scale), round(camera.height * scale))
    color = np.asarray(cv2.resize(images.color, size, interpolation=cv2.INTER_AREA), np.uint8)
    depth = np.asarray(cv2.resize(images.depth, size, interpolation=cv2.INTER_NEAREST_EXACT), np.float32)
    return Rgbd(color, np.where((depth > _RANGE[0]) & (depth < _RANGE[1]), depth, 0), camera.resized(*size))
