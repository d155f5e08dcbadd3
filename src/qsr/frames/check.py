"""Whether a recording can be mapped, judged from a few of its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from qsr.errors import RecordingError
from qsr.frames import agreement
from qsr.frames.frame import Frame
from qsr.frames.gravity import estimate_up
from qsr.frames.sequence import Recording
from qsr.frames.topics import choose_world_frame
from qsr.frames.views import View
from qsr.geometry.arrays import Floats, Vector
from qsr.geometry.camera import Camera
from qsr.geometry.poses import is_rigid, motion

_PAIRS = 10
# A frame is compared with the first one this far on: far enough to show a mistake, too soon for drift to.
_PAIR_METRES, _PAIR_RADIANS, _PAIR_SECONDS = 0.3, np.radians(15), 2.0
_SCALE_ADVICE = (
    "set the depth scale (--depth-scale) to the units per metre: 1000 for millimetres, 1 for metres"
)


@dataclass
class Report:
    """What was found in a recording. `problems` stop a mapping run; `warnings` do not."""

    path: Path
    format: str | None = None
    frames: int = 0
    lost_poses: int = 0
    duration: float = 0.0
    world_frame: str | None = None
    up: Vector = (0.0, 0.0, 1.0)
    camera: Camera | None = None
    median_depth: float | None = None
    view_agreement: float | None = None
    """The share of comparable points on which neighbouring views agree; the lowest of any camera."""
    cameras: dict[str, "CameraReport"] = field(default_factory=dict)
    """By `Frame.source`. `camera` and `median_depth` above are those of the one with the most frames."""
    estimated_depth: bool = False
    scale_known: bool = True
    details: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def require_ok(self) -> None:
        if self.problems:
            raise RecordingError(f"{self.path} cannot be mapped: {'; '.join(self.problems)}")


@dataclass
class CameraReport:
    frames: int
    """Those with a pose."""
    camera: Camera | None = None
    median_depth: float | None = None
    view_agreement: float | None = None
    problem: str | None = None
    warnings: list[str] = field(default_factory=list)


def check_depth(depth: Floats) -> None:
    """Raise RecordingError if one depth image, in metres, is in the wrong unit. An empty image passes."""
    sample = depth[::4, ::4]
    if (readings := sample[sample > 0]).size:
        _check_median(float(np.median(readings)), 0.05, 40)  # one image may well face a wall, or a hall


def check_recording(recording: Recording) -> Report:
    """Never raises for what is wrong with the recording: see `Report.require_ok`."""
    frames = list(recording)
    posed = [frame for frame in frames if frame.camera_to_world is not None]
    report = Report(
        recording.path,
        recording.format,
        frames=len(frames),
        lost_poses=len(frames) - len(posed),
        duration=frames[-1].stamp - frames[0].stamp if frames else 0.0,
        world_frame=recording.world_frame,
        estimated_depth=recording.estimated,
        scale_known=recording.scale_known,
        details=dict(recording.details),
        warnings=list(recording.warnings),
    )
    try:
        _examine(recording, posed, report)
    except RecordingError as error:
        report.problems.append(str(error))
    return report


def _examine(recording: Recording, frames: Sequence[Frame], report: Report) -> None:
    if not frames:
        raise RecordingError(f"none of its {report.frames} frames has a pose")
    if report.lost_poses:
        report.warnings.append(f"{report.lost_poses} of {report.frames} frames have no pose and are skipped")
    by_source: dict[str, list[Frame]] = {}
    for frame in frames:
        check_pose(np.asarray(frame.camera_to_world), frame.stamp)
        by_source.setdefault(frame.source, []).append(frame)
    # Cameras that face different ways share no points, so each is compared with itself.
    views, several = {}, len(by_source) > 1
    for source, own in sorted(by_source.items(), key=lambda entry: -len(entry[1])):
        report.cameras[source] = found = CameraReport(len(own))
        where = f"camera '{source}': " * several
        try:
            views[source] = (
                _examine_estimates(own, found) if recording.estimated else _examine_camera(own, found)
            )
        except RecordingError as error:
            found.problem = str(error)
            report.problems.append(f"{where}{error}")
        report.warnings += [f"{where}{warning}" for warning in found.warnings]
    main, *_ = report.cameras
    report.camera, report.median_depth = report.cameras[main].camera, report.cameras[main].median_depth
    rates = [found.view_agreement for found in report.cameras.values()]
    report.view_agreement = min((rate for rate in rates if rate is not None), default=None)
    if report.problems:
        return
    blind = [source for source, found in report.cameras.items() if found.median_depth is None]
    if len(blind) == len(by_source):
        raise RecordingError("the depth images hold no readings")
    # A camera on a stowed arm sees nothing, and does no harm.
    report.warnings += [f"camera '{source}': the depth images hold no readings" for source in blind]
    _find_up(recording, [view for own in views.values() for view in own], _poses(by_source[main]), report)


def _poses(frames: Sequence[Frame]) -> Floats:
    return np.array([frame.camera_to_world for frame in frames])


def _examine_camera(frames: Sequence[Frame], report: CameraReport) -> list[View]:
    poses = _poses(frames)
    anchors = np.unique(np.linspace(0, max(len(frames) - 2, 0), _PAIRS).round().astype(int)).tolist()
    partners = {index: _partner(frames, poses, index) for index in anchors}
    views = {}
    for index in sorted({*partners, *partners.values()}):
        rgbd = frames[index].load()
        views[index], report.camera = View.of(rgbd, poses[index]), rgbd.camera
    if (readings := np.concatenate([view.points[:, 2] for view in views.values()])).size:
        _check_scale(readings, report)
        pairs = [(views[a], views[b]) for a, b in partners.items() if a != b]
        _check_agreement(pairs, float(np.ptp(poses[:, :3, 3], axis=0).max()), report)
    return list(views.values())


def _examine_estimates(frames: Sequence[Frame], report: CameraReport) -> list[View]:
    """Stereo has verified the poses, and keeps only depth that views agree on. There may be little."""
    views = []
    for index in np.unique(np.linspace(0, len(frames) - 1, _PAIRS).round().astype(int)):
        rgbd = frames[index].load()
        views.append(View.of(rgbd, np.asarray(frames[index].camera_to_world)))
        report.camera = rgbd.camera
    covered = np.mean([np.mean(view.depth > 0) for view in views])
    finding = f"stereo finds depth for only {covered:.0%} of the pixels"
    advice = "move the camera sideways, in small steps and good light"
    if covered < 0.03:
        raise RecordingError(f"{finding}; {advice}")
    if covered < 0.35:
        report.warnings.append(f"{finding}, so objects will be missed; {advice}")
    report.median_depth = float(np.median(np.concatenate([view.points[:, 2] for view in views])))
    return views


def _find_up(recording: Recording, views: Sequence[View], poses: Floats, report: Report) -> None:
    z_expected = recording.format.startswith("ros") and bool(choose_world_frame([recording.world_frame]))
    if recording.up:
        report.up = recording.up
        return
    report.up, certain = estimate_up(views, poses, z_expected=z_expected)
    if not certain:
        report.warnings.append(
            "the views hardly show which way is up; if the map is on its side or head, give --up"
        )
    elif z_expected and report.up != (0, 0, 1):
        report.warnings.append(
            f"z does not point up in the frame '{recording.world_frame}'; if it does, give --up z"
        )


def check_pose(pose: Floats, stamp: float) -> None:
    if not is_rigid(pose):
        raise RecordingError(
            f"the pose at {stamp:.2f} s is not a rigid transform: it scales, shears or mirrors"
        )
    if np.abs(pose[3] - (0, 0, 0, 1)).max() > 1e-3:
        raise RecordingError(f"the pose at {stamp:.2f} s does not end in the row 0 0 0 1; is it transposed?")


def _partner(frames: Sequence[Frame], poses: Floats, start: int) -> int:
    partner = start
    for index in range(start + 1, len(frames)):
        if partner != start and frames[index].stamp - frames[start].stamp > _PAIR_SECONDS:
            break
        partner = index
        distance, angle = motion(poses[start], poses[index])
        if distance >= _PAIR_METRES or angle >= _PAIR_RADIANS:
            break
    return partner


def _check_median(median: float, least: float, most: float) -> None:
    if not least <= median <= most:
        raise RecordingError(f"the median depth is {median:.3g} m, which is implausible; {_SCALE_ADVICE}")


def _is_odd(median: float | None) -> bool:
    return median is not None and not 0.4 <= median <= 4.5


def _check_scale(readings: Floats, report: CameraReport) -> None:
    report.median_depth = float(np.median(readings))
    _check_median(report.median_depth, 0.1, 15)
    if _is_odd(report.median_depth):
        report.warnings.append(
            f"the median depth is {report.median_depth:.2g} m, which is unusual indoors; "
            f"if it is wrong, {_SCALE_ADVICE}"
        )


def _check_agreement(pairs: agreement.Pairs, extent: float, report: CameraReport) -> None:
    if not pairs:
        return
    given = agreement.measure(pairs)
    report.view_agreement = given.rate
    if mistake := agreement.find_mistake(pairs, extent, odd_depth=_is_odd(report.median_depth)):
        raise RecordingError(
            f"views disagree under the given poses, and would agree if this were fixed: {mistake}"
        )
    if given.rate is None:
        report.warnings.append("neighbouring frames hardly overlap, so the poses could not be verified")
    elif given.rate < 0.75:
        finding = f"only {given.rate:.0%} of the points that neighbouring views share line up"
        advice = "check that the poses are the camera's own, and the stamps, intrinsics and depth scale"
        if given.rate < agreement.LEAST_RATE:
            raise RecordingError(f"views disagree under the given poses: {finding}; {advice}")
        report.warnings.append(f"{finding}, so objects may be blurred or doubled; {advice}")
