"""Frames waiting to be mapped, for a camera that is faster than the mapper."""

import math
import threading

from qsr.errors import InputError
from qsr.frames.frame import Frame
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import motion


class Backlog:
    """A thread-safe first-in, first-out queue that thins itself evenly along the camera's path when full.

    Dropping the oldest or the newest frame would lose whole stretches of a room while the mapper is busy.
    """

    def __init__(self, capacity: int) -> None:
        if capacity < 2:
            raise InputError(f"the backlog must hold at least 2 frames, not {capacity}")
        self._capacity = capacity
        self._frames: list[Frame] = []
        self._filled = threading.Condition()
        self.dropped = 0

    def __len__(self) -> int:
        return len(self._frames)

    def put(self, frame: Frame) -> None:
        """Add a frame without ever blocking."""
        with self._filled:
            self._frames.append(frame)
            if len(self._frames) > self._capacity:
                del self._frames[_most_redundant(self._frames)]
                self.dropped += 1
            self._filled.notify()

    def take(self, timeout: float = 0.0) -> Frame | None:
        """The oldest frame, or None if none comes within `timeout` seconds."""
        with self._filled:
            return self._frames.pop(0) if self._filled.wait_for(lambda: self._frames, timeout) else None


def _most_redundant(frames: list[Frame]) -> int:
    """The index of the frame that leaves the shortest gap in its camera's path; a path's ends go last."""
    gaps = [math.inf] * len(frames)
    path_ends: dict[str, tuple[int, Floats, float]] = {}
    for index, frame in enumerate(frames):
        if frame.camera_to_world is None:
            return index
        step = math.inf
        if frame.source in path_ends:
            previous, pose, step_to_previous = path_ends[frame.source]
            # A radian of turn changes the view of a thing a metre away about as much as a metre of travel.
            step = sum(motion(pose, frame.camera_to_world))
            gaps[previous] = step_to_previous + step
        path_ends[frame.source] = (index, frame.camera_to_world, step)
    return gaps.index(min(gaps))
