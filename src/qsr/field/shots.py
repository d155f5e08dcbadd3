"""The training frames, decoded and in memory."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qsr.errors import RecordingError
from qsr.frames.frame import Frame, Rgbd
from qsr.geometry.arrays import Floats, Image, Ints
from qsr.geometry.camera import Camera
from qsr.mapping.kept_frames import reduced

_log = logging.getLogger(__name__)
_MOST_PIXELS_IN_ALL = 400 * 640 * 480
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
            images = reduced(frames[index].load(), like)
        except RecordingError as error:
            _log.warning("Skipped the frame at %.2f s: %s", frames[index].stamp, error)
            continue
        images.depth[~((images.depth > _RANGE[0]) & (images.depth < _RANGE[1]))] = 0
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
