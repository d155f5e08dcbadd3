"""Maps a whole recording."""

from collections.abc import Callable
from pathlib import Path

from qsr.frames.check import check_recording
from qsr.frames.recording import Recording, open_recording
from qsr.mapping.mapper import Mapper
from qsr.mapping.settings import MappingSettings
from qsr.scene.scene_map import SceneMap
import logging

_log = logging.getLogger(__name__)


def map_recording(
    recording: str | Path | Recording,
    path: str | Path,
    *,
    resume: bool = False,
    settings: MappingSettings | None = None,
    on_frame: Callable[[Mapper], object] = lambda mapper: None,
) -> SceneMap:
    """Check a recording, then map it into the folder `path`. A recording that fails the check changes nothing."""
    if not isinstance(recording, Recording):
        recording = open_recording(recording)
    report = check_recording(recording)
    report.require_ok()
    for warning in report.warnings:
        _log.warning("%s", warning)
    with Mapper(
        path, frame=recording.world_frame, up=report.up, source=recording.path.name, resume=resume, settings=settings
    ) as mapper:
        for frame in recording:
            mapper.add(frame)
            on_frame(mapper)
    return mapper.scene
