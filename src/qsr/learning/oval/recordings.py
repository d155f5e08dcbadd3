"""Annotates the keyframes of a recording."""

import logging
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from qsr.errors import RecordingError
from qsr.evaluation.truth import Truth, load_truth
from qsr.frames.check import check_recording
from qsr.frames.frame import Frame
from qsr.frames.recording import Recording, open_recording
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import is_rigid, levelling, motion
from qsr.learning.oval.annotations import Labelled
from qsr.learning.oval.folder import DatasetFolder, short_name
from qsr.learning.oval.settings import OvalSettings
from qsr.learning.oval.teachers import FusionTeacher, TruthTeacher
from qsr.mapping.mapper import Mapper
from qsr.mapping.reframing import level_to_map
from qsr.mapping.settings import MappingSettings
from qsr.mapping.view import View
from qsr.scene.object_list import objects_from_dicts
from qsr.scene.store import MapStore
from qsr.sim.recording import SimulatedRecording

AnyRecording = Path | Recording | SimulatedRecording
_Lesson = Callable[[Frame, Floats], Labelled]
_TRUTH_RANGE = 20.0
_REVIEW_EVERY = 8
"""Keyframes."""
_log = logging.getLogger(__name__)


@dataclass
class Outcome:
    annotated: int = 0
    resumed: int = 0
    """Pictures that an earlier run had done."""
    skipped: list[str] = field(default_factory=list)
    """Each with its cause."""


def annotate_recording(source: AnyRecording, folder: DatasetFolder, settings: OvalSettings) -> Outcome:
    recording, name = _opened(source, settings)
    keyframes = [(f"{name}/{at:06}", frame, pose) for at, frame, pose in _keyframes(recording, settings)]
    if not keyframes:
        raise RecordingError(f"no frame of {recording.path} has a pose")
    due = [keyframe for keyframe in keyframes if not folder.has(keyframe[0])]
    outcome = Outcome(resumed=len(keyframes) - len(due))
    if not due:
        return outcome
    if settings.teacher == "truth":
        lesson = _from_truth(recording, source)
    else:
        lesson = _from_fusion(recording, folder.work / "maps" / name, settings)
    for key, frame, pose in due:
        try:
            folder.store(key, recording.path.name, lesson(frame, pose), settings.side)
            outcome.annotated += 1
        except RecordingError as error:
            outcome.skipped.append(f"{recording.path.name} at {frame.stamp:.2f} s: {error}")
    return outcome


def _opened(source: AnyRecording, settings: OvalSettings) -> tuple[Recording, str]:
    """With the name of its pictures' folder."""
    if isinstance(source, SimulatedRecording):
        path = Path(f"home-{source.home.seed}")
        identity = f"{np.round(source.poses, 3).tolist()} {source.camera} {source.home.truth()}"
        recording = Recording(path, "simulated", list(source), source.world_frame, up=(0, 0, 1))
        return recording, short_name(path.name, identity)
    recording = open_recording(source, settings.recording) if isinstance(source, Path) else source
    return recording, short_name(recording.path.name, str(recording.path.resolve()))


def _keyframes(recording: Recording, settings: OvalSettings) -> Iterator[tuple[int, Frame, Floats]]:
    last: dict[str, Floats] = {}
    for number, frame in enumerate(recording):
        if (pose := frame.camera_to_world) is not None and is_rigid(pose):
            distance, angle = motion(last[frame.source], pose) if frame.source in last else (math.inf, 0)
            if distance >= settings.keyframe_distance or math.degrees(angle) >= settings.keyframe_turn:
                last[frame.source] = pose
                yield number, frame, pose


def _from_truth(recording: Recording, source: AnyRecording) -> _Lesson:
    if isinstance(source, SimulatedRecording):
        document, to_level = source.home.truth(), levelling((0, 0, 1))
        truth = Truth(objects_from_dicts(document["objects"]), objects_from_dicts(document["unlabelled"]))
    else:
        truth = load_truth(recording.path)
        (report := check_recording(recording)).require_ok()
        to_level = levelling(report.up)
    teacher = TruthTeacher(truth, to_level)
    return lambda frame, pose: teacher.label(
        View.of(frame.load(), to_level @ pose, frame.stamp, _TRUTH_RANGE)
    )


def _from_fusion(recording: Recording, path: Path, settings: OvalSettings) -> _Lesson:
    if not path.exists():
        _log.warning("Mapping %s (%d frames)", recording.path.name, len(recording))
        shutil.rmtree(draft := path.with_suffix(".part"), ignore_errors=True)
        _map_as_a_robot_would(recording, draft, settings.mapping.model_copy(update={"updater": "fusion"}))
        draft.replace(path)
    with MapStore.open(path) as store:
        to_level, keyframes = np.linalg.inv(level_to_map(store)), store.keyframes()
        teacher = FusionTeacher(store, to_level)
    reported = {(frame.source, frame.stamp): frame.camera_to_world for frame in recording}
    # The mapper may have corrected drift. A frame takes the correction of the keyframe nearest in time.
    corrections = {
        keyframe.stamp: keyframe.camera_to_world @ np.linalg.inv(pose)
        for keyframe in keyframes
        if (pose := reported.get((keyframe.source, keyframe.stamp))) is not None
    } or {0.0: np.eye(4)}

    def lesson(frame: Frame, pose: Floats) -> Labelled:
        pose = to_level @ corrections[min(corrections, key=lambda stamp: abs(stamp - frame.stamp))] @ pose
        return teacher.label(View.of(frame.load(), pose, frame.stamp, settings.mapping.max_range))

    return lesson


def _map_as_a_robot_would(recording: Recording, path: Path, settings: MappingSettings) -> None:
    """`qsr map` names objects once their best views are in, which leaves no mistakes to learn from."""
    (report := check_recording(recording)).require_ok()
    with Mapper(path, frame=recording.world_frame, up=report.up, settings=settings) as mapper:
        for frame in recording:
            with suppress(RecordingError):  # A damaged frame is reported if it is to be a picture.
                mapper.add(frame)
            while mapper.keyframes % _REVIEW_EVERY == 0 and mapper.pending:
                mapper.catch_up()
