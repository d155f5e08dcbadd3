"""Maps a whole recording."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from qsr.errors import MapError, ModelError, RecordingError
from qsr.frames.check import check_recording
from qsr.frames.colmap import OWN_FRAME_FORMATS
from qsr.frames.recording import Recording, open_recording
from qsr.frames.topics import is_odometry
from qsr.mapping.mapper import Mapper
from qsr.mapping.scenelm.writer import Tally
from qsr.mapping.settings import MappingSettings
from qsr.scene.records import Scale
from qsr.scene.scene_map import SceneMap

_log = logging.getLogger(__name__)
_PATIENCE = 10
"""Keyframes, after which a model that has answered none is given up on."""


def map_recording(
    recording: str | Path | Recording,
    path: str | Path,
    *,
    resume: bool = False,
    settings: MappingSettings | None = None,
    on_frame: Callable[[], object] = lambda: None,
    on_tally: Callable[[Tally], object] = lambda tally: None,
) -> SceneMap:
    """Check a recording, then map it into the folder `path`. One that fails the check changes nothing.

    `on_tally` is told at the end how the vision-language model fared, if one wrote the map.
    """
    if not isinstance(recording, Recording):
        recording = open_recording(recording)
    if resume and Path(path).expanduser().exists():
        _check_continuable(recording)
    report = check_recording(recording)
    report.require_ok()
    for warning in report.warnings:
        _log.warning("%s", warning)
    is_new = not Path(path).expanduser().exists()
    with Mapper(
        path,
        frame=recording.world_frame,
        up=report.up,
        scale=_scale_of(recording),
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
            if mapper.tally and not mapper.tally.answered and mapper.tally.keyframes >= _PATIENCE:
                break
    if tally := mapper.tally:
        if tally.keyframes and not tally.answered:
            if is_new:  # It holds no object, and would stand in the way of the next try.
                shutil.rmtree(mapper.store.path)
            raise ModelError(f"nothing was mapped, as {tally.problem}")
        on_tally(tally)
    if mapper.problem:
        raise MapError(
            f"the poses of {recording.path.name} do not fit {path}, and too few objects were recognised "
            "to align them; the frames that do not fit were left out"
        )
    return mapper.scene


def _scale_of(recording: Recording) -> Scale:
    if not recording.scale_known:
        return "guessed"
    return "set" if recording.format in OWN_FRAME_FORMATS else "measured"


def _check_continuable(recording: Recording) -> None:
    if recording.estimated and (recording.format in OWN_FRAME_FORMATS or is_odometry(recording.world_frame)):
        raise MapError(
            f"the poses of {recording.path.name} are in a frame of their own, which cannot be found "
            "in another map without depth images; map it alone, and join the two with 'qsr merge'"
        )
