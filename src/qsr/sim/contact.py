"""Where triangle meshes touch. A mesh is (N, 3, 3) corners."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.boxes import hull
from qsr.geometry.poses import transform
from qsr.sim.home import Home
from qsr.sim.raycast import Caster, make_caster

TOLERANCE = 0.005
"""A touch that a shift of this much would avoid is no collision."""
STRUCTURE = 0
"""Owns the walls, floors and ceilings."""
_EDGE_STEP = 0.01


class Mesh:
    """Triangles, each with the id of the object that it belongs to."""

    def __init__(self, corners: Floats, owners: Ints | int = STRUCTURE) -> None:
        self.corners = np.asarray(corners, float)
        self.owners: Ints = np.broadcast_to(owners, len(corners))

    @classmethod
    def of(cls, home: Home, *, without: Iterable[int | None] = ()) -> "Mesh":
        left_out = set(without)
        pieces = [(STRUCTURE, part.corners) for part in home.structure]
        pieces += [(thing.id, thing.triangles) for thing in home.objects if thing.id not in left_out]
        owners = np.repeat([id for id, _ in pieces], [len(corners) for _, corners in pieces])
        return cls(np.concatenate([corners for _, corners in pieces]), owners)

    @cached_property
    def boxes(self) -> Floats:
        """(N, 2, 3), round each triangle."""
        a, b, c = self.corners.transpose(1, 0, 2)
        return np.stack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)], axis=1)

    @cached_property
    def normals(self) -> Floats:
        normals = np.cross(*(self.corners[:, 1:] - self.corners[:, :1]).transpose(1, 0, 2))
        unit: Floats = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
        return unit

    def where(self, mask: Mask) -> "Mesh":
        return Mesh(self.corners[mask], self.owners[mask])

    def near(self, points: Floats, margin: float) -> "Mesh":
        """The triangles that may come within `margin` of the box round (..., 3) points."""
        low, high = hull(points.reshape(-1, 3), margin)
        return self.where(((self.boxes[:, 0] <= high) & (self.boxes[:, 1] >= low)).all(axis=1))

    def moved(self, pose: Floats) -> "Mesh":
        return Mesh(transform(pose, self.corners), self.owners)

    def shifted(self, shift: Floats) -> "Mesh":
        return Mesh(self.corners + shift, self.owners)

    def cast(self, origins: Floats, directions: ArrayLike) -> tuple[Floats, Ints]:
        """How many lengths of its direction each ray goes, and to which triangle: infinite and -1 if none."""
        origins, rays = (np.array(a, np.float32, order="C") for a in np.broadcast_arrays(origins, directions))
        if not len(self.corners) or not len(origins):
            return np.full(len(origins), np.inf), np.full(len(origins), -1)
        hits = self._caster(origins, rays)
        return np.where(hits.triangle >= 0, hits.distance, np.inf), hits.triangle

    def in_box(self, box: Floats) -> set[int]:
        """The owners of what meets an axis-aligned (2, 3) box, by separating axes."""
        near = self.near(box, 0)
        corners, half = near.corners - box.mean(axis=0), (box[1] - box[0]) / 2
        edges = np.roll(corners, 1, axis=1) - corners
        axes = np.concatenate([near.normals[:, None], *(np.cross(edges, unit) for unit in np.eye(3))], axis=1)
        shadows, radii = axes @ corners.transpose(0, 2, 1), np.abs(axes) @ half
        meets = ((shadows.min(axis=2) <= radii) & (shadows.max(axis=2) >= -radii)).all(axis=1)
        return set(near.owners[meets].tolist())

    @cached_property
    def edges(self) -> tuple[Floats, Floats]:
        """(3N, 3) starts, and the ways from them to the ends."""
        ways = np.roll(self.corners, 1, axis=1) - self.corners
        return self.corners.reshape(-1, 3), ways.reshape(-1, 3)

    @cached_property
    def samples(self) -> tuple[Floats, Ints]:
        """Points along every edge, and their triangles. Two meshes first meet on an edge of one of them."""
        starts, ways = self.edges
        counts = (np.linalg.norm(ways, axis=1) / _EDGE_STEP).astype(int) + 1
        edge = np.repeat(np.arange(len(starts)), counts)
        shares = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]) / counts[edge]
        return starts[edge] + shares[:, None] * ways[edge], edge // 3

    @cached_property
    def _caster(self) -> Caster:
        return make_caster(self.corners)


def first_contact(moving: Mesh, fixed: Mesh, way: Floats) -> tuple[float, int]:
    """The share of `way` that `moving` covers before it touches, and whose triangle. Infinite if none."""
    return _contact(moving, fixed.near(np.stack([moving.corners, moving.corners + way]), 1e-3), way, 0 * way)


def collision(moving: Mesh, fixed: Mesh, way: Floats) -> int | None:
    """What `moving` runs into along `way`, by more than the tolerance."""
    if (length := float(np.linalg.norm(way))) <= 2 * TOLERANCE:
        return None
    fixed = fixed.near(np.stack([moving.corners, moving.corners + way]), 2 * TOLERANCE)
    ahead, across = way * TOLERANCE / length, TOLERANCE * np.linalg.svd(way[None])[2][1:]
    nudges, owners = (np.zeros(3), *across, *-across), []
    for nudge in nudges:
        share, owner = _contact(moving, fixed, way - 2 * ahead, ahead + nudge)
        if math.isinf(share):
            return None
        owners.append(owner)
    return owners[0]


def overlap(first: Mesh, second: Mesh) -> int | None:
    """What of `second` cuts through `first`, by more than the tolerance."""
    second, owners = second.near(first.corners, 2 * TOLERANCE), []
    for nudge in TOLERANCE * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]):
        out, hit = second.cast(first.edges[0] + nudge, first.edges[1])
        back, _ = first.cast(second.edges[0] - nudge, second.edges[1])
        if not len(cut := np.concatenate([hit[out <= 1], np.flatnonzero(back <= 1) // 3])):
            return None
        owners.append(int(second.owners[cut[0]]))
    return owners[0]


def _contact(moving: Mesh, fixed: Mesh, way: Floats, offset: Floats) -> tuple[float, int]:
    if not len(fixed.corners):
        return math.inf, STRUCTURE
    out, hit = fixed.cast(moving.samples[0] + offset, way)
    back, _ = moving.cast(fixed.samples[0] - offset, -way)
    shares, triangles = np.concatenate([out, back]), np.concatenate([hit, fixed.samples[1]])
    first = shares.argmin()
    return (
        (float(shares[first]), int(fixed.owners[triangles[first]])) if shares[first] <= 1 else (math.inf, 0)
    )
