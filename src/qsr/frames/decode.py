"""Pixels from image files and from sensor_msgs Image and CompressedImage, of rclpy or rosbags alike."""

import struct
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from qsr.errors import RecordingError
from qsr.geometry.arrays import Floats, Image

Pixels = NDArray[Any]

# Encoding: channels, and the conversion to RGB. OpenCV names Bayer patterns by row two, ROS by row one.
_COLOR: dict[str, tuple[int, int | None]] = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "8UC3": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "8UC4": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "8UC1": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2RGB),
}
DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
_PNG, _JPEG = b"\x89PNG", b"\xff\xd8"
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth: a codec number and two quantisation constants


def encoding_of(message: Any) -> str:
    """The encoding of an image, or the one that a compressed image says it had before compression."""
    return str(message.encoding if hasattr(message, "encoding") else message.format.partition(";")[0].strip())


def decode_color(message: Any) -> Image:
    """(height, width, 3) RGB."""
    encoding = encoding_of(message)
    if hasattr(message, "encoding"):
        if encoding not in _COLOR:
            raise RecordingError(f"unknown colour encoding '{encoding}'; known are {', '.join(_COLOR)}")
        return _to_rgb(_raw(message, np.dtype("u1"), _COLOR[encoding][0]), encoding)
    if encoding.startswith("bayer") and encoding in _COLOR:
        return _to_rgb(_decompress(_bytes(message), cv2.IMREAD_GRAYSCALE, "the colour image"), encoding)
    # Old publishers compress RGB as if it were BGR, and say so.
    order = "rgb8" if "compressed rgb" in message.format else "bgr8"
    return _to_rgb(_decompress_color(_bytes(message), f"the colour image ('{message.format}')"), order)


def decode_depth(message: Any, depth_scale: float | None = None) -> Floats:
    """(height, width) float32 metres, 0 where there is no reading. `depth_scale` is in units per metre."""
    encoding = encoding_of(message)
    if hasattr(message, "encoding"):
        if encoding not in DEPTH_TYPES:
            raise RecordingError(f"unknown depth encoding '{encoding}'; known are {', '.join(DEPTH_TYPES)}")
        return _to_metres(_raw(message, np.dtype(DEPTH_TYPES[encoding]), 1)[..., 0], depth_scale)
    data = _bytes(message)
    if "rvl" in message.format:
        raise RecordingError(
            "depth is RVL-compressed; set the compressedDepth format to png, or use raw depth"
        )
    name = f"the depth image ('{message.format}')"
    if "compressedDepth" not in message.format or data[:4].tobytes().startswith((_PNG, _JPEG)):
        return _to_metres(_decompress_depth(data, name), depth_scale)
    values = _decompress_depth(data[_DEPTH_HEADER.size :], name)
    if encoding == "32FC1":  # stored as quantised inverse depth
        _, a, b = _DEPTH_HEADER.unpack_from(data.data)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.where(values > 0, a / (values.astype(np.float32) - b), np.float32(0))
    return _to_metres(values, depth_scale)


def read_color(path: Path) -> Image:
    return _to_rgb(_decompress_color(_file(path), str(path)), "bgr8")


def read_depth(path: Path, depth_scale: float | None) -> Floats:
    return _to_metres(_decompress_depth(_file(path), str(path)), depth_scale)


def _file(path: Path) -> Pixels:
    try:
        return np.fromfile(path, np.uint8)
    except OSError as error:
        raise RecordingError(f"cannot read {path}: {error.strerror}") from error


def _bytes(message: Any) -> Pixels:
    return np.frombuffer(message.data, np.uint8)


def _raw(message: Any, dtype: np.dtype[Any], channels: int) -> Pixels:
    """(height, width, channels) without the padding that may end each row."""
    data, height, width = _bytes(message), message.height, message.width
    row = width * channels * dtype.itemsize
    step = message.step or row
    if not (width and height) or step < row or len(data) != height * step:
        raise RecordingError(
            f"a {width}x{height} {message.encoding} image with step {message.step} holds {len(data)} bytes: "
            "its size, encoding and data disagree"
        )
    rows = data.reshape(height, step)[:, :row].view(dtype.newbyteorder(">" if message.is_bigendian else "<"))
    return rows.reshape(height, width, channels)


def _to_rgb(pixels: Pixels, encoding: str) -> Image:
    code = _COLOR[encoding][1]
    try:
        return pixels.copy() if code is None else np.asarray(cv2.cvtColor(pixels, code), np.uint8)
    except cv2.error as error:
        raise RecordingError(f"a {encoding} image cannot be {pixels.shape[1]} pixels wide") from error


def _decompress(data: Pixels, flags: int, name: str) -> Pixels:
    pixels = cv2.imdecode(data, flags) if len(data) else None
    if pixels is None:
        raise RecordingError(f"{name} cannot be decoded: it is cut short, or neither JPEG nor PNG")
    return pixels


def _decompress_color(data: Pixels, name: str) -> Pixels:
    # Intrinsics and depth describe the stored pixels, so an EXIF rotation must not be applied.
    return _decompress(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION, name)


def _decompress_depth(data: Pixels, name: str) -> Pixels:
    if data[:2].tobytes() == _JPEG:
        raise RecordingError(
            f"{name} is JPEG-compressed, which destroys distances; "
            "record raw depth or its compressedDepth topic, or save 16-bit PNG"
        )
    values = _decompress(data, cv2.IMREAD_UNCHANGED, name)
    if values.ndim != 2 or values.itemsize < 2:
        raise RecordingError(
            f"{name} is an 8-bit or colour picture, not distances; depth needs one 16-bit channel"
        )
    return values


def _to_metres(values: Pixels, depth_scale: float | None) -> Floats:
    """Integers default to millimetres and floats to metres, as in REP 118."""
    whole = values.dtype.kind != "f"
    metres = values.astype(np.float32)
    metres *= np.float32(1 / (depth_scale or (1000 if whole else 1)))
    metres[values == 65535 if whole else ~(np.isfinite(metres) & (metres > 0))] = 0
    return metres
