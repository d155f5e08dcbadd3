"""A real camera's intrinsics and lens distortion, from a CameraInfo message or a camera.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import ArrayLike

from qsr.errors import RecordingError
from qsr.frames.settings import RecordingSettings
from qsr.frames.text import read_text
from qsr.geometry.camera import Camera

Size = tuple[int, int]
"""Width and height."""

# The numbers of coefficients that OpenCV takes for each of ROS's distortion models.
_MODELS = {
    "plumb_bob": (4, 5, 8),
    "radtan": (4, 5),
    "rational_polynomial": (8, 12, 14),
    "equidistant": (4,),
    "fisheye": (4,),
}


@dataclass(frozen=True)
class Calibration:
    """Intrinsics in pixels. `size` is the image size that they were measured at, where that is known."""

    fx: float
    fy: float
    cx: float
    cy: float
    size: Size | None = None
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def off_center(self, size: Size) -> float:
        """How far the principal point lies from the middle of an image, as a share of the image."""
        return max(abs(self.cx / size[0] - 0.5), abs(self.cy / size[1] - 0.5))

    def camera(self, size: Size, name: str) -> Camera:
        """The pinhole camera for the `name` image, which may have been scaled since calibration."""
        width, height = self.size or size
        if self.size is None and self.off_center(size) > 0.2:
            raise RecordingError(
                f"the {name} image is {size[0]}x{size[1]}, but its intrinsics put the centre at "
                f"({self.cx:g}, {self.cy:g}), so they are for another size; give fx fy cx cy in pixels with "
                "--intrinsics (and --color-intrinsics where the colour camera differs)"
            )
        if abs(size[0] * height / (size[1] * width) - 1) > 0.01:
            raise RecordingError(
                f"the {name} image's size is {size[0]}x{size[1]}, which does not match the {width}x{height} "
                f"of the calibration; give the {name} camera's own CameraInfo or intrinsics, "
                "or use depth that is aligned to colour"
            )
        return Camera(self.fx, self.fy, self.cx, self.cy, width, height).resized(*size)


def from_matrix(matrix: ArrayLike, origin: str) -> Calibration:
    """From a 3x3 camera matrix, or a larger one with it in the top-left corner."""
    k = np.asarray(matrix, dtype=float)[:3, :3]
    if not np.isfinite(k).all() or k[0, 0] <= 0 or k[1, 1] <= 0:
        raise RecordingError(f"{origin} is uncalibrated: its camera matrix K has no positive focal length")
    if not np.allclose([k[1, 0], *k[2]], [0, 0, 0, 1]):
        raise RecordingError(f"{origin} is no camera matrix: its rows must be fx 0 cx, 0 fy cy and 0 0 1")
    return Calibration(float(k[0, 0]), float(k[1, 1]), float(k[0, 2]), float(k[1, 2]))


def _with_lens(calibration: Calibration, model: str, coefficients: ArrayLike, origin: str) -> Calibration:
    distortion = tuple(np.asarray(coefficients, dtype=float).ravel().tolist())
    fisheye = model in ("equidistant", "fisheye")
    if not any(distortion) and not fisheye:
        return calibration
    if fisheye and not any(distortion[4:]):
        distortion = distortion[:4]
    if len(distortion) not in _MODELS.get(model or "plumb_bob", ()) or not np.isfinite(distortion).all():
        raise RecordingError(
            f"{origin} has the distortion model '{model}' with coefficients {list(distortion)}; "
            "known are plumb_bob (5 coefficients), rational_polynomial (8) and equidistant (4)"
        )
    return replace(calibration, distortion=distortion, fisheye=fisheye)


def from_camera_info(info: Any, *, rectified: bool = False) -> Calibration:
    """From a ROS 1 or ROS 2 sensor_msgs/CameraInfo. P describes a `rectified` image; K and D a raw one."""
    k, d, p = (getattr(info, name if hasattr(info, name) else name.upper()) for name in "kdp")
    origin = "the CameraInfo"
    if rectified and p[0] > 0:
        calibration = from_matrix(np.reshape(p, (3, 4)), origin)
    else:
        calibration = from_matrix(np.reshape(k, (3, 3)), origin)
    if not rectified:
        calibration = _with_lens(calibration, info.distortion_model, d, origin)
    roi = getattr(info, "roi", None)
    if roi is not None and roi.width and roi.height:
        cx, cy = calibration.cx - roi.x_offset, calibration.cy - roi.y_offset
        return replace(calibration, cx=cx, cy=cy, size=(roi.width, roi.height))
    return replace(calibration, size=(info.width, info.height) if info.width and info.height else None)


def read_camera_yaml(path: Path) -> Calibration:
    """From the file that ROS's camera calibrator writes, or the output of `ros2 topic echo`."""

    def entry(*names: str) -> Any:
        value = next((fields[name] for name in names if name in fields), None)
        return value["data"] if isinstance(value, Mapping) else value

    try:
        fields: Any = next(yaml.safe_load_all(read_text(path)), {})
        calibration = from_matrix(np.reshape(entry("camera_matrix", "k", "K"), (3, 3)), str(path))
        coefficients = entry("distortion_coefficients", "d", "D") or ()
        calibration = _with_lens(calibration, entry("distortion_model") or "", coefficients, str(path))
        width, height = int(entry("image_width", "width") or 0), int(entry("image_height", "height") or 0)
    except yaml.YAMLError as error:
        raise RecordingError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise RecordingError(
            f"{path} is not a ROS camera calibration: it needs camera_matrix, whose data is nine numbers, "
            "and numbers in image_width, image_height and distortion_coefficients"
        ) from error
    return replace(calibration, size=(width, height) if width > 0 and height > 0 else None)


def given_calibration(folder: Path, settings: RecordingSettings) -> tuple[Calibration, str] | None:
    """The calibration that a person supplied, by setting or as camera.yaml, and where it came from."""
    if settings.intrinsics:
        return Calibration(*settings.intrinsics), "--intrinsics"
    if (path := folder / "camera.yaml").is_file():
        return read_camera_yaml(path), path.name
    return None
