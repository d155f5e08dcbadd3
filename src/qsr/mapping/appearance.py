"""What a thing's surfels show: its colours and its shape."""

import cv2
import numpy as np

from qsr.mapping import parts as column
from qsr.mapping.pieces import Piece, to_lab
from qsr.scene.colors import color_name

Color = tuple[int, ...]

_ALIKE = 14.0
_SECOND_SHARE = 0.15
_OTHER_HUE = 25.0
_SHADOW = 14.0
_LEAST_AREA = 0.03
"""Square metres. Too much of a smaller thing is rim, which takes the colour of what is behind it."""
_OF_SURROUNDINGS = ("gray", "brown")
"""As a second colour, these are often white in shade or a bit of table or floor."""
_LEAST_TOP = 0.3
"""Metres across. A narrower outline has too few surfels to show its corners."""


def colors_of(piece: Piece) -> list[Color]:
    """The commonest colour, then any second one: a mean would make a red thing with white buttons pink."""
    colors = piece.surfels[:, column.COLOR]
    # A colour camera seldom gives three equal channels, and a grey one always does.
    colored = np.ptp(colors, axis=1) > 0
    if not colored.any():
        return []
    colors = colors if colored.mean() > 0.5 else colors[colored]
    colors = colors[:: len(colors) // 150 + 1]
    lab = to_lab(colors) * [0.5, 1, 1]
    alike = np.linalg.norm(lab[:, None] - lab, axis=2) < _ALIKE
    crowds = alike.sum(axis=1)
    modes = [int(crowds.argmax())]
    # Shade changes lightness and the strength of a hue, so neither makes a second colour.
    tints = lab[:, 1:] / (lab[:, :1] + 12) * 37
    crowds = crowds * (np.linalg.norm(tints - tints[modes[0]], axis=1) > _OTHER_HUE) * ~alike[modes[0]]
    crowds = crowds * (lab[:, 0] > _SHADOW)
    if crowds.max() >= _SECOND_SHARE * len(colors) and piece.area > _LEAST_AREA:
        modes.append(int(crowds.argmax()))
    found = [tuple(round(value) for value in np.median(colors[alike[at]], axis=0).tolist()) for at in modes]
    first, last = color_name(found[0]), color_name(found[-1])
    return found[:1] if last in (first, *_OF_SURROUNDINGS) else found


def shape_of(piece: Piece) -> str:
    """Round or rectangular, where a whole level top shows it."""
    points, normals = piece.points, piece.surfels[:, column.NORMAL]
    top = points[(normals[:, 2] > 0.9) & (points[:, 2] > piece.box.top - 0.06), :2]
    if len(top) < 100:
        return ""
    top = (top - top[0]).astype(np.float32)
    outline = cv2.convexHull(top)
    area, (narrow, wide) = cv2.contourArea(outline), sorted(cv2.minAreaRect(outline)[1])
    seen = len(np.unique(top // 0.05, axis=0)) * 0.05**2
    if narrow < _LEAST_TOP or area < 0.65 * piece.box.size[:2].prod() or seen < 0.6 * area:
        return ""
    if area > 0.85 * np.pi * cv2.minEnclosingCircle(outline)[1] ** 2:
        return "round"
    return "rectangular" if area > 0.9 * narrow * wide else ""
