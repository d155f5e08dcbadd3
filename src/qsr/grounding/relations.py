"""How true each spatial relation is of pairs of boxes, from 0 to 1. Boxes are (..., 2, 3), with z up."""

from functools import cached_property

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.grounding.layout import centers, gaps, length, sizes, unit

DIRECTIONS = {"left": (0, 1), "right": (0, -1), "behind": (1, 0), "front": (-1, 0)}
"""As steps ahead of, and to the left of, someone who looks at the anchor."""


def under_limit(value: Floats, limit: float | Floats, softness: float) -> Floats:
    """Near 1 well under the limit, a half at it, and near 0 well over it."""
    share: Floats = 0.5 - 0.5 * np.tanh((value - limit) / (2 * softness))
    return share


class Pairs:
    """Things and their anchors."""

    def __init__(self, things: Floats, anchors: Floats) -> None:
        self.things, self.anchors = things, anchors

    @cached_property
    def gaps(self) -> Floats:
        return gaps(self.things, self.anchors)

    @cached_property
    def offset(self) -> Floats:
        return centers(self.things) - centers(self.anchors)

    @cached_property
    def level_gap(self) -> Floats:
        return length(self.gaps[..., :2].clip(0))

    @cached_property
    def gap(self) -> Floats:
        return length(self.gaps.clip(0))

    @cached_property
    def distance(self) -> Floats:
        """As people judge it: mostly between the nearest sides, and partly between the middles."""
        return 0.7 * self.gap + 0.3 * length(self.offset)

    @cached_property
    def cover(self) -> Floats:
        """The share of the smaller footprint that the other covers."""
        smaller = np.minimum(sizes(self.things), sizes(self.anchors))[..., :2] + 0.06
        share: Floats = ((0.06 - self.gaps[..., :2]) / smaller).clip(0, 1).prod(axis=-1)
        return share

    def swapped(self) -> "Pairs":
        return Pairs(self.anchors, self.things)

    def truth(self, kind: str) -> Floats:
        if kind == "supports":
            return self.swapped().truth("on")
        if kind in ("under", "below"):
            return self.swapped().truth("above")
        truth: Floats = getattr(self, f"_{kind}")()
        return truth

    def toward(self, kind: str, look: Floats) -> Floats:
        """Left, right, front or behind, for someone who looks along the level direction `look`."""
        ahead, left = DIRECTIONS[kind]
        way = ahead * look + left * look[..., ::-1] * [-1, 1]
        # Scaled by the anchor's size, so that beside a long sofa is not in front of it.
        offset = unit(self.offset[..., :2] / np.sqrt(sizes(self.anchors)[..., :2] + 0.3))
        agreement: Floats = (1 + (offset * way).sum(axis=-1)) / 2
        return agreement**2

    def _on(self) -> Floats:
        thing_bottom, (bottom, top) = self.things[..., 0, 2], np.moveaxis(self.anchors[..., 2], -1, 0)
        # A box is taller than the seat or shelf in it that bears the thing.
        borne = under_limit(thing_bottom, top + 0.2, 0.05) * under_limit(
            np.minimum(bottom + 0.12, top - 0.1), thing_bottom, 0.015
        )
        size = sizes(self.anchors)
        hung = under_limit(self.gap, 0.2, 0.05) * under_limit(
            size[..., :2].min(axis=-1), 0.3 * size[..., 2], 0.05
        )
        return np.maximum(
            borne * under_limit(-self.cover, -0.25, 0.08) * (0.6 + 0.4 * self.cover),
            0.8 * hung * (size[..., 2] > 1.2),
        )

    def _above(self) -> Floats:
        higher = under_limit(-self.offset[..., 2], -0.1, 0.06)
        return higher * under_limit(self.level_gap, 0.3, 0.1) * (0.55 + 0.45 * np.sqrt(self.cover))

    def _in(self) -> Floats:
        inside = ((0.1 - self.gaps) / (sizes(self.things) + 0.1)).clip(0, 1).prod(axis=-1)
        return np.asarray(np.maximum(np.sqrt(inside), 0.4 * self._against()))

    def _has(self) -> Floats:
        return np.asarray(np.maximum(self.swapped().truth("in"), 0.8 * under_limit(self.gap, 0.6, 0.3)))

    def _against(self) -> Floats:
        return under_limit(self.gap, 0.35, 0.12)

    def _next_to(self) -> Floats:
        return under_limit(self.gap, 0.9, 0.3)

    def _near(self) -> Floats:
        return under_limit(self.gap, 1.4, 0.45)

    def _far(self) -> Floats:
        return 1 - self._near()

    def _opposite(self) -> Floats:
        in_line = under_limit(self.gaps[..., :2].min(axis=-1), 0.6, 0.4)
        return (0.2 + 0.8 * in_line) * under_limit(-self.level_gap, -0.35, 0.2)

    def _facing(self) -> Floats:
        return 0.3 + 0.7 * under_limit(self.gaps[..., :2].min(axis=-1), 0.2, 0.2)

    @cached_property
    def _outwards(self) -> Floats:
        """From 0 at the anchor's middle to 1 at its rim, along each level axis."""
        return (np.abs(self.offset[..., :2]) / (sizes(self.anchors)[..., :2] / 2 + 0.05)).clip(0, 1)

    @cached_property
    def _along(self) -> Floats:
        size = sizes(self.anchors)
        return np.where(size[..., 0] > size[..., 1], self._outwards[..., 0], self._outwards[..., 1])

    def _middle_of(self) -> Floats:
        return self._next_to() * (1 - 0.9 * self._along)

    def _end_of(self) -> Floats:
        return self._next_to() * (0.15 + 0.85 * self._along**2)

    def _corner_of(self) -> Floats:
        return np.asarray(self._next_to() * (0.15 + 0.85 * self._outwards.prod(axis=-1)))


def between(things: Floats, first: Floats, second: Floats) -> Floats:
    start, span = centers(first), centers(second) - centers(first)
    # Two things one above the other have something between them in height; others only from above.
    span = span * np.where(length(span[..., :2])[..., None] < 0.25, 1, [1, 1, 0])
    offset = (centers(things) - start) * np.where(span[..., 2:] == 0, [1, 1, 0], 1)
    reach = length(span) + 1e-6
    along = (offset * span).sum(axis=-1) / reach**2
    aside = length(offset - along[..., None] * span)
    widths = [length(sizes(box)[..., :2]) / 2 for box in (things, first, second)]
    corridor = 0.15 + 0.5 * widths[0] + 0.5 * (widths[1] + along.clip(0, 1) * (widths[2] - widths[1]))
    return np.asarray(under_limit(np.abs(along - 0.5), 0.48, 0.05) / (1 + (aside / corridor) ** 3))
