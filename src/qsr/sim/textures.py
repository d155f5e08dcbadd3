"""Procedural textures: square RGB images from 0 to 1 that multiply a material's colour."""

from functools import cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from qsr.geometry.arrays import Floats

SIDE = 256
LANDSCAPES = tuple(f"landscape{index}" for index in range(6))
REPEAT = {"plain": 1.0, "wood": 0.8, "planks": 1.2, "fabric": 0.4, "tiles": 1.2, "stripes": 0.4}
"""Metres after which a pattern repeats. Any other texture is a picture, stretched once over its part."""


@cache
def textures() -> dict[str, Floats]:
    rng = np.random.default_rng(0)
    rows, columns = np.indices((SIDE, SIDE))
    wood = 0.88 + 0.05 * _noise(rng, 1.2, 22)
    joints = (rows % 32 < 1) | ((columns + rows // 32 * 96) % SIDE < 1)
    grey = {
        "plain": np.ones((SIDE, SIDE)),
        "wood": wood,
        "planks": wood * rng.uniform(0.88, 1.08, 8)[rows // 32] * np.where(joints, 0.7, 1),
        "fabric": 0.93 + 0.025 * _noise(rng, 1, 1) + 0.012 * _noise(rng, 12, 12),
        "tiles": np.where((rows % 64 < 2) | (columns % 64 < 2), 0.75, 0.97) + 0.01 * _noise(rng, 5, 5),
        "stripes": np.where(columns % 32 < 8, 0.75, 0.97) + 0.02 * _noise(rng, 1, 1),
        "keys": np.where((rows % 51 < 10) | ((columns + rows // 51 * 7) % 20 < 4), 0.85, 0.13),
        "dial": _dial(),
        "cover": _cover(),
    }
    images = {name: np.dstack([image] * 3) for name, image in grey.items()}
    images |= {name: _landscape(rng) for name in LANDSCAPES}
    return {name: image.clip(0, 1).astype(np.float32) for name, image in images.items()}


def _noise(rng: np.random.Generator, down: float, across: float) -> Floats:
    field: Floats = gaussian_filter(rng.normal(size=(SIDE, SIDE)), (down, across), mode="wrap")
    return field / float(field.std())


def _dial() -> Floats:
    image = np.full((SIDE, SIDE), 255, np.uint8)
    for hour in range(1, 13):
        x, y = 128 + 100 * np.sin(hour * np.pi / 6), 128 - 100 * np.cos(hour * np.pi / 6)
        corner = (int(x) - 9 * len(str(hour)), int(y) + 10)
        cv2.putText(image, str(hour), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0,), 2)
    cv2.line(image, (128, 128), (82, 98), (0,), 9)
    cv2.line(image, (128, 128), (196, 86), (0,), 6)
    return image / 255


def _cover() -> Floats:
    image = np.full((SIDE, SIDE), 255, np.uint8)
    cv2.rectangle(image, (20, 16), (236, 240), (70,), 3)
    # The title must not name the object: image-text models read.
    for text, corner, scale in [
        ("THE LONG", (45, 70), 1.1),
        ("WINTER", (58, 110), 1.2),
        ("A. Gray", (80, 215), 0.8),
    ]:
        cv2.putText(image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (30,), 3)
    return image / 255


def _landscape(rng: np.random.Generator) -> Floats:
    rows, columns = np.indices((SIDE, SIDE)) / SIDE
    horizon = np.array([1.0, rng.uniform(0.6, 0.95), rng.uniform(0.4, 0.95)])
    image: Floats = (0.2, 0.45, 0.85) + 2 * rows[..., None] * (horizon - (0.2, 0.45, 0.85))
    image[np.hypot(columns - rng.uniform(0.2, 0.8), rows - 0.22) < 0.07] = (1, 0.95, 0.7)
    for level, color in [(0.45, (0.4, 0.42, 0.6)), (0.62, (0.2, 0.38, 0.3)), (0.8, (0.4, 0.55, 0.18))]:
        ridge = level + 0.05 * _noise(rng, 1, 16)[0] + 0.008 * _noise(rng, 1, 2)[0]
        image[rows > ridge] = color + rng.uniform(-0.08, 0.08, 3)
    return image * (1 + 0.04 * _noise(rng, 2, 5)[..., None])
