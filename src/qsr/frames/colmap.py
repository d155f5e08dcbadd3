"""Recordings that are COLMAP projects: images with poses and points, at a scale that nothing fixes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from qsr.errors import RecordingError
from qsr.frames.colmap_model import Shot, is_model, read_model
from qsr.frames.decode import read_color
from qsr.frames.frame import Frame, Rgbd
from qsr.frames.registration import Rig
from qsr.frames.sequence import Recording
from qsr.frames.settings import RecordingSettings
from qsr.frames.stereo.depths import Depths, Ranges, reduced, spaced
from qsr.geometry.poses import scaled_pose

OWN_FRAME_FORMATS = ("colmap", "video", "photos")
"""Their poses are in a frame that no other recording shares."""
_USUAL_DEPTH = 2.0
"""Metres. How far the median point is taken to be, while the scale is unknown."""


def model_folders(path: Path) -> list[Path]:
    return [folder for folder in (path, path / "sparse", *sorted(path.glob("sparse/*"))) if is_model(folder)]


def read_colmap(path: Path, settings: RecordingSettings) -> Recording:
    models = {folder: read_model(folder) for folder in model_folders(path)}
    folder = max(models, key=lambda folder: len(models[folder]))
    shots = models[folder]
    places = [place / "images" for place in (path, *path.resolve().parents[:2])] + [path]
    images = next((place for place in places if any((place / shot.name).is_file() for shot in shots)), None)
    if images is None:
        raise RecordingError(f"the images of the COLMAP model in {folder} are not in {path / 'images'}")
    there = [shot for shot in shots if (images / shot.name).is_file()]
    warnings = [f"{len(shots) - len(there)} of the model's images are missing"] * (len(there) < len(shots))
    warnings += [f"of {len(models)} separate models, only the largest is used"] * (len(models) > 1)
    stamps = {shot.name: float(number) for number, shot in enumerate(shots)}
    recording = recording_of(path, there, images, stamps, settings, unit=settings.scale)
    return replace(recording, details={"poses": str(folder), **recording.details}, warnings=tuple(warnings))


def guessed_unit(shots: list[Shot]) -> float:
    """Metres per unit of the model, by the usual distance of things indoors."""
    depths = [np.median(shot.depths) for shot in shots if len(shot.depths)]
    if len(shots) < 3 or not depths:
        raise RecordingError("a COLMAP model needs three images or more, and triangulated points in them")
    return _USUAL_DEPTH / float(np.median(depths))


def recording_of(
    path: Path,
    shots: list[Shot],
    images: Path,
    stamps: Mapping[str, float],
    settings: RecordingSettings,
    unit: float | None,
) -> Recording:
    """`unit` is in metres, if it is known."""
    guess = guessed_unit(shots)
    if unit and not 0.1 < (usual := _USUAL_DEPTH * unit / guess) < 15:
        raise RecordingError(
            f"with --scale {settings.scale:g}, the scene would be {usual:.3g} m from the camera"
        )
    metres = unit or guess
    frames = [
        Frame(stamps[shot.name], scaled_pose(shot.camera_to_world, metres), partial(_load, images, shot))
        for shot in shots
    ]
    kept = spaced(frames)
    depths = [shots[index].depths * metres for index in kept]
    ranges = Ranges(np.repeat(np.arange(len(kept)), list(map(len, depths))), np.concatenate(depths))
    if not len(ranges.depth):
        raise RecordingError("the images that show the COLMAP model's points were all taken from one place")
    details = {
        "depth": f"estimated by stereo, for {len(kept)} of {len(shots)} images",
        "scale": "given" if unit else f"unknown; things are guessed to be {_USUAL_DEPTH:g} m from the camera",
    }
    return Recording(
        path,
        "colmap",
        Depths([frames[index] for index in kept], ranges, settings.cache).frames,
        settings.world_frame or "colmap",
        details=details,
        estimated=True,
        scale_known=unit is not None,
    )


def _load(images: Path, shot: Shot) -> Rgbd:
    color, lens = read_color(images / shot.name), shot.calibration
    # Undistorting a whole photo would take tables of hundreds of megabytes.
    small = reduced(Rgbd.without_depth(color, lens.camera((color.shape[1], color.shape[0]), "colour")))
    return Rig(lens).register(small.color, None)
