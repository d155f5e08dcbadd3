"""The frames that a field is trained on, posed in the map's present frame if there is a map."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from qsr.errors import InputError, MapError, RecordingError
from qsr.export.map_points import MapPoints
from qsr.export.views import Views
from qsr.frames.check import check_recording
from qsr.frames.frame import Frame
from qsr.frames.recording import Recording, RecordingSettings, open_recording
from qsr.geometry.arrays import Vector
from qsr.geometry.poses import is_rigid
from qsr.mapping.kept_frames import kept_frames
from qsr.scene.folder import DATABASE_NAME
from qsr.scene.store import open_map

_HELD_OUT_EVERY = 8
_RANGE = 5.0


@dataclass(frozen=True)
class Source:
    frames: list[Frame]
    frame: str
    up: Vector
    map_path: Path | None = None
    mapped: MapPoints | None = None


def open_source(
    given: str | Path | Recording, map_path: Path | None, settings: RecordingSettings | None
) -> Source:
    """`given` is a recording, or a map that kept its keyframes."""
    if not isinstance(given, Recording):
        if (Path(given).expanduser() / DATABASE_NAME).is_file():
            return _kept(Path(given).expanduser().resolve(), map_path)
        given = open_recording(given, settings)
    if map_path is None:
        (report := check_recording(given)).require_ok()
        return Source(_posed(given), given.world_frame, report.up)
    mapped = MapPoints(scene := open_map(map_path))
    frames = _posed(given if given.scale_known else given.scaled(mapped.scale_factor))
    # Each frame is corrected as the mapper corrected the keyframe nearest in time.
    placed = Views(given, mapped, _RANGE).placed
    stamps = np.array([frame.stamp for frame, _ in placed])
    motions = [pose @ np.linalg.inv(np.asarray(frame.camera_to_world)) for frame, pose in placed]
    frames = [
        replace(frame, camera_to_world=motions[np.abs(stamps - frame.stamp).argmin()] @ frame.camera_to_world)
        for frame in frames
    ]
    return Source(frames, scene.frame, scene.up, map_path, mapped)


def split(frames: list[Frame]) -> tuple[list[Frame], list[Frame]]:
    """Those to train on, and every eighth, starting from the fifth."""
    held = range(_HELD_OUT_EVERY // 2, len(frames), _HELD_OUT_EVERY)
    return [frame for index, frame in enumerate(frames) if index not in held], [frames[i] for i in held]


def _posed(recording: Recording) -> list[Frame]:
    frames = [f for f in recording if f.camera_to_world is not None and is_rigid(f.camera_to_world)]
    if not frames:
        raise RecordingError(f"no frame of {recording.path} has a pose")
    return frames


def _kept(path: Path, map_path: Path | None) -> Source:
    if map_path not in (None, path) and map_path.exists():
        raise InputError(f"the keyframes of {path} belong to that map, and not to {map_path}")
    mapped = MapPoints(scene := open_map(path))
    if not (frames := kept_frames(path, mapped.keyframes, mapped.scale_factor)):
        raise MapError(
            f"{path} kept no keyframes: train on its recording with --map {path}, "
            "or map with the setting mapping.keep_keyframes_mb, such as 500"
        )
    return Source(frames, scene.frame, scene.up, path, mapped)
