"""Colour words for the sRGB values that a camera reports indoors, where light is dim and warm."""

import numpy as np
from numpy.typing import ArrayLike

from qsr.geometry.arrays import Floats

# Each name covers the colours nearest to one of its examples, which include shaded and warmly lit ones.
_EXAMPLES = {
    "black": "000000 141414 262626 2b241e 1c202a 30302e",
    "gray": "505050 686868 808080 989898 acacac 5c5750 7d766c 9a948a 565c66 78808a 9aa2ac 3c4c4e",
    "white": "ffffff e6e6e6 cdcdcd faf3e3 e6dfd0 d2cbbe d5dde6 c3c0ba",
    "beige": "f0dfba dcc8a5 d2b48c c3b091 b4a082 a39478 e6c8a0",
    "brown": "8b4513 654321 4a3020 3c2814 a0703c 8c6a4a 6e5640 b07d48 7a4a32 96552d 5e4b3c",
    "red": "ff0000 d22828 b4141e 8c1414 641419 4b0f12 a03732 c84b41 782828 802030 e63c28",
    "orange": "ff8c00 ffa500 f06e1e d27319 c85f14 f5a050 ff7f50",
    "yellow": "ffff00 ffd700 e6c832 c8aa1e aa961e f5eb82 dcc864",
    "green": "00ff00 00a000 006400 1e3c1e 3c6432 556b2f 6e8c50 8cc864 a0d2a0 32966e 3c5a46 82a082 147864",
    "blue": "0000ff 1e50c8 14286e 19234b 32466e 4678b4 648cb4 87beeb aac8e6 00b4dc 1e6482 50c8d2",
    "purple": "800080 a020f0 643296 461e5a 9370db b496d2 6e466e 5a1e46",
    "pink": "ffc0cb ff69b4 ff1493 e696aa c8788c d2508c dcaaaa ff00ff f08080",
}
COLOR_NAMES = tuple(_EXAMPLES)

_OTHER_WORDS = {
    "gray": "grey silver charcoal",
    "white": "ivory",
    "beige": "cream tan khaki taupe",
    "brown": "bronze",
    "red": "maroon burgundy crimson scarlet",
    "yellow": "gold golden",
    "green": "olive lime emerald",
    "blue": "navy teal turquoise cyan aqua azure indigo",
    "purple": "violet lilac lavender",
    "pink": "magenta fuchsia",
}
COLOR_WORDS = {word: name for name in COLOR_NAMES for word in (name, *_OTHER_WORDS.get(name, "").split())}
"""Every colour word that is understood, with the name that it falls under."""

# Oklab (Ottosson, 2020), in which equal distances look about equally different.
_RGB_TO_CONES = np.array(
    [
        [0.41222147, 0.53633254, 0.05144599],
        [0.2119035, 0.68069955, 0.10739696],
        [0.08830246, 0.28171884, 0.6299787],
    ]
)
_CONES_TO_OKLAB = np.array(
    [
        [0.21045426, 0.79361779, -0.00407205],
        [1.9779985, -2.42859221, 0.45059371],
        [0.02590404, 0.78277177, -0.80867577],
    ]
)
# Shade changes lightness far more than hue, so lightness counts for less.
_AXIS_WEIGHTS = np.array([0.4, 1.0, 1.0])
_TOLERANCE = 0.03
_WARM_LIGHT = np.array([0.003, 0.012])


def color_name(rgb: ArrayLike) -> str:
    """The one of `COLOR_NAMES` that best describes an sRGB colour with channels from 0 to 255."""
    return COLOR_NAMES[int(color_fits(rgb).argmax())]


def color_fit(word: str, rgb: ArrayLike) -> float:
    """How well `word` describes `rgb`: 1 for its best name, less for a neighbour, 0 for no colour word."""
    name = COLOR_WORDS.get(word.strip().lower())
    return 0.0 if name is None else float(color_fits(rgb)[COLOR_NAMES.index(name)])


def color_fits(rgb: ArrayLike, tolerance: float = _TOLERANCE) -> Floats:
    """(..., 3) colours to (..., names): the `color_fit` of each of `COLOR_NAMES`."""
    distances = _distances(rgb)
    excess = distances - distances.min(axis=-1, keepdims=True)
    fits: Floats = np.exp(-((excess / tolerance) ** 2))
    return fits


def lightness(rgb: ArrayLike) -> Floats:
    """From 0 for black to 1 for white."""
    light: Floats = _perceived(rgb)[..., 0] / _AXIS_WEIGHTS[0]
    return light


def color_lean(name: str, rgb: ArrayLike) -> Floats:
    """From -1 to 1: whether a colour tends towards `name`. A mean colour is muddy, but keeps its tendency."""
    color = _perceived(rgb)
    tint = color[..., 1:] - _WARM_LIGHT
    if name in ("black", "white"):
        return np.tanh((lightness(rgb) - 0.55) / (0.25 if name == "white" else -0.25))
    if name == "gray":
        return np.asarray(1 - 2 * np.tanh(np.linalg.norm(tint, axis=-1) / 0.04))
    hue = _POINTS[COLOR_NAMES.index(name)][:, 1:].mean(axis=0)
    lean: Floats = np.tanh(tint @ hue / np.linalg.norm(hue) / 0.04)
    return lean


def _perceived(rgb: ArrayLike) -> Floats:
    channels = np.clip(np.asarray(rgb, dtype=float) / 255, 0, 1)
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    weighted: Floats = np.cbrt(linear @ _RGB_TO_CONES.T) @ _CONES_TO_OKLAB.T * _AXIS_WEIGHTS
    return weighted


_POINTS = [_perceived([list(bytes.fromhex(code)) for code in codes.split()]) for codes in _EXAMPLES.values()]


def _distances(rgb: ArrayLike) -> Floats:
    """(..., 3) colours to (..., names) distances from the nearest example of each name."""
    color = _perceived(rgb)
    # The square is expanded so that many colours take one matrix product.
    nearest = [((points**2).sum(axis=1) - 2 * color @ points.T).min(axis=-1) for points in _POINTS]
    squares = np.stack(nearest, axis=-1) + (color**2).sum(axis=-1, keepdims=True)
    distances: Floats = np.sqrt(np.maximum(squares, 0))
    return distances
