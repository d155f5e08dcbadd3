"""Upright, reduced pictures from a video or a folder of photos."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, ImageOps
from PIL import Image as Pictures

from qsr.errors import RecordingError
from qsr.geometry.arrays import Image

VIDEO_ENDINGS = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
_PHOTO_ENDINGS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp")
_LONGEST_SIDE = 1280
_LEAST_INTERVAL, _MOST_STILLS = 0.25, 400
_FILM_DIAGONAL = math.hypot(36, 24)


@dataclass(frozen=True)
class Still:
    stamp: float
    color: Image
    shrink: float
    """Its size over the original's."""
    focal: float | None = None
    """In its own pixels, where EXIF tells."""


def photos_in(folder: Path) -> list[Path]:
    """In the order of their names, with numbers taken as numbers."""
    files = (f for f in folder.glob("*") if f.suffix.lower() in _PHOTO_ENDINGS and not f.name.startswith("."))
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), file.name))


def photo_stills(files: list[Path], warnings: list[str]) -> Iterator[Still]:
    for number, file in enumerate(files):
        try:
            with Pictures.open(file) as photo:
                film = photo.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
                color, shrink = _shrunk(np.asarray((ImageOps.exif_transpose(photo) or photo).convert("RGB")))
        except (OSError, ValueError, SyntaxError, Pictures.DecompressionBombError):
            warnings.append(f"{file.name} cannot be decoded, and is skipped")
            continue
        focal = (
            film * math.hypot(*color.shape[:2]) / _FILM_DIAGONAL if isinstance(film, int) and film else None
        )
        yield Still(float(number), color, shrink, focal)


def video_stills(path: Path) -> Iterator[Still]:
    """The sharpest frame of each quarter second; of longer stretches, in a long video."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # Quiet: a failure gets one message, ours.
    video = cv2.VideoCapture(str(path.resolve()))
    try:
        if not video.isOpened():
            raise RecordingError(f"{path} cannot be decoded as a video; convert it to H.264 in an .mp4")
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        rate = rate if 0 < (rate := video.get(cv2.CAP_PROP_FPS)) < 1000 else 30
        stretch = max(
            1, round(max(rate * _LEAST_INTERVAL, video.get(cv2.CAP_PROP_FRAME_COUNT) / _MOST_STILLS))
        )
        best: tuple[float, Still] | None = None
        number = 0
        while (frame := video.read())[0]:
            color, shrink = _shrunk(np.asarray(cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB), np.uint8))
            sharpness = float(cv2.Laplacian(color[..., 1], cv2.CV_32F).var())
            if best is None or sharpness > best[0]:
                best = sharpness, Still(number / rate, color, shrink)
            if (number := number + 1) % stretch == 0:
                yield best[1]
                best = None
        if best:
            yield best[1]
    finally:
        video.release()


def _shrunk(color: Image) -> tuple[Image, float]:
    if (shrink := _LONGEST_SIDE / max(color.shape)) >= 1:
        return color, 1.0
    return np.asarray(
        cv2.resize(color, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), np.uint8
    ), shrink
