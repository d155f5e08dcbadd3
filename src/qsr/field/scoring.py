"""How well a field shows frames that it was not trained on."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qsr.errors import RecordingError
from qsr.field.alignment import align
from qsr.field.model import Field
from qsr.frames.frame import Frame
from qsr.geometry.arrays import Image
from qsr.mapping.kept_frames import reduced

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Score:
    """Means over frames, on all their pixels."""

    frames: int
    psnr: float
    """From the recorded pose, whose own error counts against the field. The picture is not looked at."""
    psnr_aligned: float
    """From that pose after it was fitted to the frame's picture. The field is left as it is."""
    coverage: float
    """The share of pixels that have a surface."""


def psnr(first: Image, second: Image) -> float:
    return float(-10 * np.log10(np.mean(((first.astype(np.float32) - second) / 255) ** 2) + 1e-10))


def score(field: Field, frames: Iterable[Frame]) -> Score | None:
    """None if no frame can be read."""
    rows = []
    for frame in frames:
        try:
            images, pose = reduced(frame.load()), np.asarray(frame.camera_to_world)
        except RecordingError as error:
            _log.warning("Skipped the frame at %.2f s: %s", frame.stamp, error)
            continue
        better, _ = align(field.volume, images.camera, images.color, field.calibration.corrected(pose), pose)
        view, aligned = field.render(images.camera, pose), field.render(images.camera, better, exact=True)
        rows.append(
            (psnr(view.color, images.color), psnr(aligned.color, images.color), np.mean(view.depth > 0))
        )
    return Score(len(rows), *np.array(rows).mean(axis=0).round(4).tolist()) if rows else None
