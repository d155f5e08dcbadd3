"""From a point in the picture to a point in the room."""

from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.mapping.scenelm.script import Anchor
from qsr.mapping.scenelm.showing import pixel_of
from qsr.mapping.segments import Kind, Segments

_REACH = 0.04
"""How far a model's anchor may miss its object, as a share of the picture."""
_THING_ODDS = 4.0
"""A model that names an object and points at its edge means the object, and not the wall behind it."""


@dataclass(frozen=True)
class Lifted:
    point: Floats
    """On a measured surface, in level coordinates."""
    kind: Kind


def lift(segments: Segments, anchor: Anchor) -> Lifted | None:
    """None where there is no depth near the anchor.

    The segments around it vote, and the point is one that the winner measured: an average of depths across
    an edge would hang in the air.
    """
    row, column = pixel_of(segments.surface.view, anchor)
    reach = max(2, round(_REACH * max(segments.labels.shape)))
    top, left = max(row - reach, 0), max(column - reach, 0)
    window = segments.labels[top : row + reach + 1, left : column + reach + 1]
    rows, columns = np.nonzero(window)
    if not len(rows):
        return None
    labels, rows, columns = window[rows, columns], rows + top, columns + left
    # So steep that a small thing right under the anchor beats the table all round it.
    nearness = 1 / (1 + (np.hypot(rows - row, columns - column) / (0.15 * reach)) ** 2) ** 2
    is_thing = segments.kinds[labels] < Kind.FLOOR
    winner = np.bincount(labels, nearness * np.where(is_thing, _THING_ODDS, 1)).argmax()
    if segments.kinds[winner] >= Kind.FLOOR and is_thing.sum() > reach:
        winner = np.bincount(labels, nearness * is_thing).argmax()
    own = np.flatnonzero(labels == winner)
    nearest = own[np.argsort(-nearness[own], kind="stable")[:9]]
    at = nearest[np.argsort(segments.surface.depth[rows[nearest], columns[nearest]])[len(nearest) // 2]]
    return Lifted(
        segments.surface.points[:, rows[at], columns[at]].astype(float), Kind(segments.kinds[winner])
    )
