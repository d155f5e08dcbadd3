"""A copy of the map that steps change, as upright boxes on level axes."""

import copy
import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from qsr.acting.solids import takes_room
from qsr.acting.tasks.physique import Physique
from qsr.geometry.arrays import Floats, Ints, Mask, Vector
from qsr.scene.extents import object_corners
from qsr.scene.holding import HELD_BY, ROBOT, unheld
from qsr.scene.operations import Edit
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap

TOUCH = 0.06
"""Boxes from a camera are this far off, so a thing this near to a top rests on it."""
BESIDE = 0.6
"""The widest gap between two things that are next to each other."""
_SEAT, _MATTRESS = 0.45, 0.55


class World:
    """Objects are rows. `xy`, `half` and `sides` (two unit vectors) give footprints; z is up."""

    def __init__(self, scene: SceneMap, physique: Physique) -> None:
        self.items, self.physique = list(scene), physique
        self._rows = {str(item.id): row for row, item in enumerate(self.items)}
        self.axes = _level_axes(scene.up)
        corners = object_corners(self.items) @ self.axes.T
        self.low, self.high = corners[..., 2].min(axis=1), corners[..., 2].max(axis=1)
        self.xy: Floats = corners[..., :2].mean(axis=1)
        edges = corners[:, [1, 2, 4], :2] - corners[:, :1, :2]
        longest = edges[np.arange(len(edges)), np.linalg.norm(edges, axis=2).argmax(axis=1)]
        yaws = np.arctan2(longest[:, 1], longest[:, 0])
        cos, sin = np.cos(yaws), np.sin(yaws)
        self.sides: Floats = np.stack([cos, sin, -sin, cos], axis=1).reshape(-1, 2, 2)
        self.half: Floats = np.abs((corners[..., :2] - self.xy[:, None]) @ self.sides.swapaxes(1, 2)).max(1)
        self.solid: Mask = np.array([self._is_solid(item) for item in self.items], bool)
        standing = self.low[[physique.stands_on_floor(item) for item in self.items]]
        self.floor = float(np.quantile(standing, 0.25) if len(standing) else self.low.min(initial=0))

    def _is_solid(self, item: SceneObject) -> bool:
        return takes_room(item) and not self.physique.is_passable(item)

    def copy(self) -> "World":
        twin = copy.copy(self)
        for name in ("items", "xy", "low", "high", "solid"):
            setattr(twin, name, getattr(self, name).copy())
        return twin

    def __contains__(self, id: object) -> bool:
        return id is not None and str(id) in self._rows

    def row(self, id: ObjectId | None) -> int:
        return self._rows[str(id)]

    def name(self, row: int) -> str:
        return f"the {self.items[row].label} (id {self.items[row].id})"

    def center(self, row: int) -> Floats:
        return np.append(self.xy[row], (self.low[row] + self.high[row]) / 2)

    def height(self, row: int) -> float:
        return float(self.high[row] - self.low[row])

    def to_map(self, point: ArrayLike) -> Vector:
        x, y, z = ((np.asarray(point) @ self.axes).round(4) + 0.0).tolist()
        return x, y, z

    def from_map(self, points: ArrayLike) -> Floats:
        level: Floats = np.asarray(points, float) @ self.axes.T
        return level

    @property
    def held(self) -> int | None:
        loose = np.flatnonzero(~self.solid).tolist()
        return next((row for row in loose if self.items[row].attributes.get(HELD_BY) == ROBOT), None)

    def apply(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            row = self.row(edit.id)
            self.items[row] = item = self.items[row].model_copy(update=edit.changes)
            shift = self.from_map(item.center) - self.center(row)
            self.xy[row] += shift[:2]
            self.low[row] += shift[2]
            self.high[row] += shift[2]
            self.solid[row] = self._is_solid(item)

    def outlines(self, rows: ArrayLike, margin: float = 0.0) -> Floats:
        """(N, 4, 2)."""
        at, signs = np.asarray(rows, np.intp), np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)])
        outlines: Floats = self.xy[at, None] + (signs * (self.half[at, None] + margin)) @ self.sides[at]
        return outlines

    def nearest(self, row: int, points: Floats) -> Floats:
        """For each of (..., 2) points, the nearest of a footprint."""
        local = ((points - self.xy[row]) @ self.sides[row].T).clip(-self.half[row], self.half[row])
        nearest: Floats = local @ self.sides[row] + self.xy[row]
        return nearest

    def distances(self, points: Floats, rows: ArrayLike) -> Floats:
        """(points, rows): from (N, 2) points to footprints."""
        at = np.asarray(rows, np.intp)
        local = np.abs(np.einsum("ski,kji->skj", points[:, None] - self.xy[at], self.sides[at]))
        distances: Floats = np.linalg.norm((local - self.half[at]).clip(0), axis=2)
        return distances

    def corners(self, rows: ArrayLike) -> Floats:
        """(N, 8, 3)."""
        at = np.asarray(rows, np.intp)
        heights = np.stack([self.low[at], self.high[at]], axis=1).repeat(4, axis=1)
        return np.dstack([np.tile(self.outlines(at), (1, 2, 1)), heights])

    def gap(self, row: int, other: int) -> float:
        return float(self.gaps(row, self.xy[[row]], [other])[0, 0])

    def gaps(self, row: int, spots: Floats, others: ArrayLike) -> Floats:
        """(spots, others): between footprints, with `row` at each spot, along the best parting axis."""
        at = np.asarray(others, np.intp)
        apart = self.xy[at] - spots[:, None]
        leaning = np.abs(self.sides[at] @ self.sides[row].T)
        own = np.abs(apart @ self.sides[row].T) - self.half[row] - (self.half[at, None] @ leaning)[:, 0]
        theirs = np.abs(np.einsum("ski,kji->skj", apart, self.sides[at])) - self.half[at]
        gaps: Floats = np.maximum(own, theirs - leaning @ self.half[row]).max(axis=2)
        return gaps

    def around(self, row: int, spots: Floats, bottom: float) -> list[int]:
        """The others that `row` might touch at these spots, with its underside at `bottom`."""
        reach = np.linalg.norm(self.half, axis=1)[:, None] + np.linalg.norm(self.half[row]) + 0.15
        near = ((self.xy > spots.min(axis=0) - reach) & (self.xy < spots.max(axis=0) + reach)).all(axis=1)
        level = (self.high > bottom + 0.005) & (self.low < bottom + self.height(row) - 0.005)
        return [other for other in np.flatnonzero(near & level & self.solid).tolist() if other != row]

    def is_on_floor(self, row: int) -> bool:
        return bool(self.low[row] < self.floor + 0.1)

    def _resting(self, a: Ints, b: Ints) -> Mask:
        """Pair by pair; either may be a single row."""
        local = np.abs((self.sides[b] @ (self.xy[a] - self.xy[b])[..., None])[..., 0])
        resting: Mask = (
            (local <= self.half[b]).all(axis=-1)
            & (self.low[a] > np.maximum(self.low[b] + 0.004, self.floor + 0.1))
            & (self.low[a] < self.high[b] + TOUCH)
            & (
                (self.half[a].prod(axis=-1) < self.half[b].prod(axis=-1))
                | (self.low[a] > self.high[b] - 0.02)
            )
            & self.solid[a]
            & self.solid[b]
        )
        return resting

    def loads(self, row: int) -> list[int]:
        """What rests on it or in it, the highest first."""
        rows = np.flatnonzero(self._resting(np.arange(len(self.items)), np.array([row])))
        return sorted(rows.tolist(), key=lambda load: -self.low[load])

    def support(self, row: int) -> int | None:
        rows = np.flatnonzero(self._resting(np.array([row]), np.arange(len(self.items))))
        kept = [other for other in rows.tolist() if not self.physique.is_a(self.items[other], "wall")]
        return max(kept, key=lambda other: self.low[other], default=None)

    def cover(self, row: int) -> int:
        """The counter top that is over a cabinet, or else the thing itself."""
        if not self.physique.is_a(self.items[row], "cabinet"):
            return row
        over = (self.gaps(row, self.xy[[row]], range(len(self.items)))[0] < -0.1) & self.solid
        over &= (self.high > self.high[row] - TOUCH) & (self.low < self.high[row] + 2 * TOUCH)
        tops = [
            top for top in np.flatnonzero(over).tolist() if self.physique.is_a(self.items[top], "countertop")
        ]
        return max(tops, key=lambda top: self.half[top].prod(), default=row)

    def levels(self, row: int) -> list[float]:
        """The heights at which things can stand on it. A shelf is known by what is already on it."""
        item, top = self.items[row], float(self.high[row])
        if self.physique.is_a(item, "seat", "bed") and self.height(row) > 0.65:
            return [float(self.low[row]) + (_MATTRESS if self.physique.is_a(item, "bed") else _SEAT)]
        inner = self.loads(row) if self.physique.is_a(item, "shelf") else []
        return [top, *{float(self.low[load]) for load in inner if self.support(load) == row} - {top}]

    def room_at(self, spot: Floats, without: int) -> str | None:
        """That of the nearest other object."""
        distances = np.where(self.solid, self.distances(spot[None, :2], range(len(self.items)))[0], math.inf)
        distances[without] = math.inf
        return self.items[int(distances.argmin())].room

    def lifted(self, row: int) -> Edit:
        item = self.items[row]
        return Edit(item.id, {"attributes": item.attributes | {HELD_BY: ROBOT}}, "picked up")

    def set_at(self, row: int, center: Floats | None, holder: str = "") -> Edit:
        """Without a `center`, only who holds it changes."""
        item = self.items[row]
        attributes = unheld(item.attributes)
        changes: dict[str, object] = {"attributes": attributes | ({HELD_BY: holder} if holder else {})}
        if center is not None:
            changes |= {"center": self.to_map(center), "room": self.room_at(center, row)}
        return Edit(item.id, {k: v for k, v in changes.items() if v != getattr(item, k)}, "put in place")


def _level_axes(up: Vector) -> Floats:
    """Rows of the rotation from the map's frame. Its x stays x, unless that is up."""
    z = np.array(up) / np.linalg.norm(up)
    x = np.eye(3)[0 if abs(z[0]) < 0.9 else 1]
    x = x - z * (x @ z)
    return np.array([x := x / np.linalg.norm(x), np.cross(z, x), z])
