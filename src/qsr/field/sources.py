"""The frames that a field is trained on, posed in the map's present frame if there is a map."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from qsr.errors import RecordingError
from qsr.export.map_points import MapPoints
from qsr.export.views import Views
from qsr.frames.frame import Frame
from qsr.frames.sequence import Recording
from qsr.geometry.poses import is_rigid

HELD_OUT_EVERY = 8


def posed_frames(recording: Recording, mapped: MapPoints | None, map_path: Path | None) -> list[Frame]:
    """Each frame is corrected as the mapper corrected the keyframe nearest in time."""
    frames = [f for f in recording if f.camera_to_world is not None and is_rigid(f.camera_to_world)]
    if not frames:
        raise RecordingError(f"no frame of {recording.path} has a pose")
    if mapped is None or recording.path == map_path:
        return frames
    placed = Views(recording, mapped, 5.0).placed
    stamps = np.array([frame.stamp for frame, _ in placed])
    motions = [pose @ np.linalg.inv(np.asarray(frame.camera_to_world)) for frame, pose in placed]
    return [
        replace(frame, camera_to_world=motions[np.abs(stamps - frame.stamp).argmin()] @ frame.camera_to_world)
        for frame in frames
    ]


def split(frames: list[Frame]) -> tuple[list[Frame], list[Frame]]:
    """Those to train on, and every eighth, starting from the fifth."""
    held = range(HELD_OUT_EVERY // 2, len(frames), HELD_OUT_EVERY)
    return [frame for index, frame in enumerate(frames) if index not in held], [frames[i] for i in held]
