"""The frames of a recording, placed in a map's present frame."""

import logging
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from qsr.errors import RecordingError
from qsr.export.cloud import Points
from qsr.export.map_points import MapPoints
from qsr.frames.frame import Frame
from qsr.frames.recording import Recording
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import is_rigid, motion, transform
from qsr.mapping.view import View

_log = logging.getLogger(__name__)
_LEAST_AGREEMENT = 0.5
_STEP = 0.25, np.radians(15)


def points_of(view: View, step: int = 1) -> Points:
    """The pixels that have a depth, row by row."""
    measured = view.depth[::step, ::step] > 0
    local = view.camera.unproject(view.depth)[::step, ::step][measured]
    return Points(
        transform(view.camera_to_level, local.astype(float)), view.small_color[::step, ::step][measured]
    )


class Views:
    """Each loop decodes the frames again. `camera_to_level` leads to the map's frame, whatever is up."""

    def __init__(self, recording: Recording, mapped: MapPoints, max_range: float) -> None:
        self._recording = recording if recording.scale_known else recording.scaled(mapped.scale_factor)
        self._mapped, self._max_range = mapped, max_range
        self.placed: list[tuple[Frame, Floats]] = []
        for candidates in (self._keyframes(), self._own_poses()):
            placed = [
                (frame, pose) for frame, poses in candidates if (pose := self._best(frame, poses)) is not None
            ]
            # A stranger's frames can share stamps with the keyframes, and a floor with the map.
            if len(placed) > len(candidates) / 2:
                self.placed = placed
                return
        raise RecordingError(
            f"the depth of {recording.path} does not lie on the map's surfaces; "
            "give a recording that the map was made from, with the same options"
        )

    def __len__(self) -> int:
        return len(self.placed)

    def __iter__(self) -> Iterator[View]:
        return (View.of(frame.load(), pose, frame.stamp, self._max_range) for frame, pose in self.placed)

    def _keyframes(self) -> list[tuple[Frame, list[Floats]]]:
        """Their stored poses have followed drift and moves of the frame. Several runs may share a stamp."""
        poses = defaultdict(list)
        for keyframe in self._mapped.keyframes:
            poses[keyframe.stamp, keyframe.source].append(keyframe.camera_to_world)
        return [
            (frame, poses[key]) for frame in self._recording if (key := (frame.stamp, frame.source)) in poses
        ]

    def _own_poses(self) -> list[tuple[Frame, list[Floats]]]:
        """For a recording that was not mapped: it is in the map's present frame, or in its first."""
        chosen: list[tuple[Frame, list[Floats]]] = []
        last: dict[str, Floats] = {}
        for frame in self._recording:
            if (pose := frame.camera_to_world) is None or not is_rigid(pose):
                continue
            if frame.source not in last or np.greater(motion(last[frame.source], pose), _STEP).any():
                last[frame.source] = pose
                chosen.append((frame, [pose, self._mapped.sensed_to_map @ pose]))
        return chosen

    def _best(self, frame: Frame, poses: list[Floats]) -> Floats | None:
        try:
            local = points_of(View.of(frame.load(), np.eye(4), frame.stamp, self._max_range), 12).positions
        except RecordingError as error:
            _log.warning("Skipped the frame at %.2f s: %s", frame.stamp, error)
            return None
        shares = [self._mapped.agreement(transform(pose, local)) for pose in poses]
        return poses[int(np.argmax(shares))] if max(shares) >= _LEAST_AGREEMENT else None
