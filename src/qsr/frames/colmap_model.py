"""COLMAP's sparse model, as text or binary: cameras, posed images and points."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qsr.errors import RecordingError, first_line
from qsr.frames.calibration import Calibration
from qsr.frames.text import read_text
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import make_pose

# By COLMAP's number: the name, and how many focal lengths and distortion coefficients there are.
_LENSES = {
    0: ("SIMPLE_PINHOLE", 1, 0),
    1: ("PINHOLE", 2, 0),
    2: ("SIMPLE_RADIAL", 1, 1),
    3: ("RADIAL", 1, 2),
    4: ("OPENCV", 2, 4),
    5: ("OPENCV_FISHEYE", 2, 4),
    6: ("FULL_OPENCV", 2, 8),
    8: ("SIMPLE_RADIAL_FISHEYE", 1, 1),
    9: ("RADIAL_FISHEYE", 1, 2),
}


@dataclass(frozen=True)
class Shot:
    name: str
    calibration: Calibration
    camera_to_world: Floats
    depths: Floats
    """Of the triangulated points that it shows."""


def is_model(folder: Path) -> bool:
    return any(
        (folder / f"cameras.{kind}").is_file() and (folder / f"images.{kind}").is_file()
        for kind in ("bin", "txt")
    )


def read_model(folder: Path) -> list[Shot]:
    """Sorted by name."""
    binary = (folder / "images.bin").is_file()
    try:
        cameras, images, points = (_binary if binary else _text)(folder)
        shots = []
        for name, camera, (w, x, y, z, *shift), ids in images:
            to_camera = make_pose(shift, (x, y, z, w))
            seen = np.reshape([points[id] for id in ids if id in points], (-1, 3))
            depths = seen @ to_camera[2, :3] + to_camera[2, 3]
            pose = np.linalg.inv(np.asarray_chkfinite(to_camera))
            shots.append(Shot(name, cameras[camera], pose, depths[np.isfinite(depths) & (depths > 0)]))
    except OSError as error:
        raise RecordingError(f"cannot read {error.filename}: {error.strerror}") from None
    except (ValueError, LookupError, OverflowError, struct.error) as error:
        raise RecordingError(
            f"the COLMAP model in {folder} is damaged or cut short ({first_line(error)})"
        ) from None
    return sorted(shots, key=lambda shot: shot.name)


_Image = tuple[str, int, Sequence[float], list[int]]
"""The name, the camera, the world-to-camera quaternion (w first) and translation, and the points shown."""
_Model = tuple[dict[int, Calibration], list[_Image], dict[int, Sequence[float]]]


def _lens(model: int | str) -> tuple[str, int, int]:
    for number, lens in _LENSES.items():
        if model in (number, lens[0]):
            return lens
    known = ", ".join(lens[0] for lens in _LENSES.values())
    raise RecordingError(
        f"COLMAP's camera model {model!r:.40} is not one of {known}; "
        "give the output of 'colmap image_undistorter'"
    )


def _calibration(model: int | str, width: int, height: int, values: Sequence[float]) -> Calibration:
    name, focals, bends = _lens(model)
    if (
        len(values) != focals + 2 + bends
        or not np.isfinite(values).all()
        or min(width, height, *values[:focals]) <= 0
    ):
        raise ValueError(f"a {name} camera of {width}x{height} cannot have the parameters {list(values)}")
    cx, cy, *distortion = values[focals:]
    distortion += [0.0] * (4 - bends)
    fisheye = name.endswith("FISHEYE")
    kept = tuple(distortion) if fisheye or any(distortion) else ()
    # COLMAP has the centre of the top-left pixel at (0.5, 0.5).
    return Calibration(values[0], values[focals - 1], cx - 0.5, cy - 0.5, (width, height), kept, fisheye)


def _lines(path: Path) -> Iterator[str]:
    return (line.strip() for line in read_text(path).splitlines() if not line.startswith("#"))


def _text(folder: Path) -> _Model:
    cameras = {
        int(id): _calibration(model, int(width), int(height), [float(value) for value in values])
        for id, model, width, height, *values in map(str.split, filter(None, _lines(folder / "cameras.txt")))
    }
    images: list[_Image] = []
    lines = _lines(folder / "images.txt")
    for line in filter(None, lines):  # The line after each holds its points, and may be empty.
        _, *pose, camera, name = line.split(maxsplit=9)
        ids = [int(id) for id in next(lines, "").split()[2::3]]
        images.append((name, int(camera), [float(value) for value in pose], ids))
    rows = (line.split(maxsplit=4) for line in filter(None, _lines(folder / "points3D.txt")))
    return cameras, images, {int(row[0]): [float(row[axis]) for axis in (1, 2, 3)] for row in rows}


class _Bytes:
    def __init__(self, path: Path) -> None:
        self._data, self._at = path.read_bytes(), 0

    def take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self._data, self._at)
        self._at += struct.calcsize(f"<{layout}")
        return values

    def count(self) -> int:
        return int(self.take("Q")[0])

    def name(self) -> str:
        length = self._data.index(b"\0", self._at) - self._at
        return str(self.take(f"{length}sx")[0].decode())


def _binary(folder: Path) -> _Model:
    model: _Model = {}, [], {}
    cameras, images, points = model
    file = _Bytes(folder / "cameras.bin")
    for _ in range(file.count()):
        id, lens, width, height = file.take("IiQQ")
        cameras[id] = _calibration(lens, width, height, file.take(f"{2 + sum(_lens(lens)[1:])}d"))
    file = _Bytes(folder / "images.bin")
    for _ in range(file.count()):
        _, *pose, camera = file.take("I7dI")
        name = file.name()
        images.append((name, camera, pose, list(file.take(f"{3 * file.count()}q")[2::3])))
    file = _Bytes(folder / "points3D.bin")
    for _ in range(file.count()):
        id, *position = file.take("q3d11x")
        points[id] = position
        file.take(f"{8 * file.count()}x")
    return model
