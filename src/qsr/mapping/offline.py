"""Maps a whole recording."""

import logging
from collections.abc import Callable
from pathlib import Path

from qsr.errors import MapError, RecordingError
from qsr.frames.check import check_recording
from qsr.frames.recording import Recording, open_recording
from qsr.mapping.mapper import Mapper
from qsr.mapping.settings import MappingSettings
from qsr.scene.scene_map import SceneMap

_log = logging.getLogger(__name__)


def map_recording(
    recording: str | Path | Recording,
    path: str | Path,
    *,
    resume: bool = False,
    settings: MappingSettings | None = None,
    on_frame: Callable[[], object] = lambda: None,
) -> SceneMap:
    """Check a recording, then map it into the folder `path`. One that fails the check changes nothing."""
    if not isinstance(recording, Recording):
        recording = open_recording(recording)
    report = check_recording(recording)
    report.require_ok()
    for warning in report.warnings:
        _log.warning("%s", warning)
    with Mapper(
        path,
        frame=recording.world_frame,
        up=report.up,
        source=recording.path.name,
        resume=resume,
        settings=settings,
    ) as mapper:
        for frame in recording:
            try:
                mapper.add(frame)
            except RecordingError as error:
                # The check passed, so this is a damaged frame among sound ones.
                _log.warning("Skipped the frame at %.2f s: %s", frame.stamp, error)
            on_frame()
    if mapper.problem:
        raise MapError(
            f"the poses of {recording.path.name} do not fit {path}, and too few objects were recognised "
            "to align them; the frames that do not fit were left out"
        )
    return mapper.scene
