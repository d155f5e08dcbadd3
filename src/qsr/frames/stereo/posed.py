"""Depth for a recording whose colour images come with poses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from qsr.errors import RecordingError
from qsr.frames.agreement import convention_mistakes
from qsr.frames.check import check_pose
from qsr.frames.frame import Frame
from qsr.frames.sequence import Recording
from qsr.frames.stereo.adjustment import Bundle, adjust
from qsr.frames.stereo.depths import Depths, Ranges, reduced, spaced
from qsr.frames.stereo.tracks import Tracks, follow_corners
from qsr.geometry.arrays import Floats, Image
from qsr.geometry.camera import Camera
from qsr.geometry.poses import motion

_TRACKED_PIXELS = 640 * 480
_LEAST_SIGHTINGS = 100
_NEAR_MISS = 0.015
"""Radians. Under usable poses, most corners lie this near their triangulated points."""


def with_estimated_depth(recording: Recording, cache: Path) -> Recording:
    """Its frames that are some way apart, with poses refined by the images, and with depth from stereo."""
    by_source: dict[str, list[Frame]] = {}
    for frame in recording:
        if frame.camera_to_world is not None:
            check_pose(frame.camera_to_world, frame.stamp)
            by_source.setdefault(frame.source, []).append(frame)
    if not by_source:
        raise RecordingError(
            f"none of the {len(recording)} frames of {recording.path} has a pose; "
            "to find poses from the images, give the folder that holds only them"
        )
    frames, notes, warnings, refusals = list[Frame](), list[str](), list(recording.warnings), list[str]()
    for source, own in by_source.items():
        try:
            found, note = _estimate([own[index] for index in spaced(own)], cache, warnings)
        except RecordingError as error:
            refusals.append(str(error))
            warnings.append(f"camera '{source}' is left out: {error}")
            continue
        frames, notes = frames + found, [*notes, note]
    if not frames:
        raise RecordingError(f"{recording.path} cannot be mapped without depth images: {refusals[0]}")
    if lost := sum(frame.camera_to_world is None for frame in recording):
        warnings.append(f"{lost} of {len(recording)} frames have no pose and are skipped")
    details = {
        **recording.details,
        "depth": f"estimated by stereo, for {len(frames)} of {len(recording)} images",
        "refinement": "; ".join(notes),
    }
    frames.sort(key=lambda frame: frame.stamp)
    return replace(recording, frames=frames, details=details, warnings=tuple(warnings), estimated=True)


def _estimate(candidates: Sequence[Frame], cache: Path, warnings: list[str]) -> tuple[list[Frame], str]:
    frames: list[Frame] = []

    def readable() -> Iterator[tuple[Image, Camera, Floats]]:
        for frame in candidates:
            try:
                image = reduced(frame.load(), _TRACKED_PIXELS)
            except RecordingError as error:
                if frame is candidates[-1] and not frames:
                    raise
                warnings.append(f"the frame at {frame.stamp:.2f} s is skipped: {error}")
                continue
            frames.append(frame)
            grey = np.asarray(cv2.cvtColor(image.color, cv2.COLOR_RGB2GRAY), np.uint8)
            yield grey, image.camera, np.asarray(frame.camera_to_world)

    tracks = follow_corners(readable())
    poses = np.array([frame.camera_to_world for frame in frames], float)
    poses[:, :3, :3] = Rotation.from_matrix(poses[:, :3, :3]).as_matrix()
    _check_fit(poses, tracks)
    bundle = adjust(poses, tracks)
    if len(bundle.tracks) < _LEAST_SIGHTINGS:
        raise RecordingError("too few points could be triangulated; is the scene still, and sharp?")
    moved = np.median([motion(*pair) for pair in zip(poses, bundle.poses, strict=True)], axis=0)
    note = (
        f"{len(bundle.points)} points moved the poses by {100 * moved[0]:.1f} cm and "
        f"{np.degrees(moved[1]):.1f} degrees, and the focal length by {bundle.zoom - 1:+.1%}"
    )
    refined = [replace(frame, camera_to_world=pose) for frame, pose in zip(frames, bundle.poses, strict=True)]
    return Depths(refined, Ranges(bundle.tracks.view, bundle.local[:, 2]), cache, bundle.zoom).frames, note


def _fit(poses: Floats, tracks: Tracks) -> float:
    """The share of sightings that lie near a triangulated point."""
    return float(np.sum(Bundle.triangulated(poses, tracks).misses < _NEAR_MISS) / len(tracks))


def _check_fit(poses: Floats, tracks: Tracks) -> None:
    if np.ptp(poses[:, :3, 3], axis=0).max() < 0.1:
        raise RecordingError("the camera stays in one place, and stereo needs it to travel")
    if len(tracks) < _LEAST_SIGHTINGS:
        raise RecordingError(
            "hardly any corner could be followed from one image to the next; the images must overlap "
            "and show some texture, and the poses must be camera-to-world with optical axes"
        )
    if (given := _fit(poses, tracks)) < 0.75:
        fits = [
            (_fit(np.array([fix(pose) for pose in poses]), tracks), text)
            for text, fix in convention_mistakes()
        ]
        if (best := max(fits))[0] > max(0.4, 1.3 * given):
            raise RecordingError(
                f"the images disagree with the poses, and would agree if this were fixed: {best[1]}"
            )
    if given < 0.25:
        raise RecordingError(
            f"only {given:.0%} of the corners can be triangulated; check the poses, stamps "
            "and intrinsics, and that the camera travels and does not only turn"
        )
    if not 0.1 < (usual := float(np.median(Bundle.triangulated(poses, tracks).local[:, 2]))) < 15:
        raise RecordingError(f"the poses put the scene {usual:.3g} m away; their positions must be in metres")
