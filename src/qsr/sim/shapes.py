"""The solids that everything is built from. `at` is the middle of a solid's underside, in metres."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, product

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from qsr.errors import MissingExtraError
from qsr.geometry.arrays import Floats, Vector
from qsr.geometry.poses import levelling
from qsr.sim.materials import Material

try:
    import trimesh
except ImportError as error:
    raise MissingExtraError("The simulator", "sim") from error

Profile = tuple[tuple[float, float], ...]
"""(radius, height) points, from the bottom up the outside."""
ORIGIN = (0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Part:
    """Triangles of one material."""

    corners: Floats
    """(triangles, 3, 3) positions."""
    normals: Floats
    """(triangles, 3, 3) unit normals at the corners."""
    material: Material

    def moved(self, offset: ArrayLike) -> "Part":
        return replace(self, corners=self.corners + np.asarray(offset))

    def scaled(self, factors: ArrayLike) -> "Part":
        normals = self.normals / np.asarray(factors)
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
        return Part(self.corners * np.asarray(factors), normals, self.material)

    def turned(self, axis: str, degrees: float) -> "Part":
        """Rotated about the x, y or z axis through the origin."""
        return self.rotated(Rotation.from_euler(axis, degrees, degrees=True).as_matrix())

    def rotated(self, matrix: Floats) -> "Part":
        return Part(self.corners @ matrix.T, self.normals @ matrix.T, self.material)


def hull(parts: Iterable[Part], pose: Floats | None = None) -> Floats:
    """The (2, 3) least and greatest coordinates of `parts`, placed at `pose`."""
    points = np.concatenate([part.corners.reshape(-1, 3) for part in parts]).T
    if pose is not None:
        points = pose[:3, :3] @ points + pose[:3, 3:]
    return np.array([points.min(axis=1), points.max(axis=1)])


def box(material: Material, size: Vector, at: Vector = ORIGIN, *, radius: float = 0.0) -> Part:
    """A box whose edges are rounded by `radius`."""
    half = np.array(size) / 2
    if radius:
        signs, normals = _rounded_cube()
        radius = min(radius, half.min() * 0.99)
        part = Part(signs * (half - radius) + normals * radius, normals, material)
    else:
        part = Part(*_cube(), material).scaled(size)
    return part.moved(np.add(at, (0, 0, half[2])))


def lathe(material: Material, profile: Profile, scale: Vector, at: Vector = ORIGIN) -> Part:
    """`profile` turned about z, then scaled. Profiles are cached: vary `scale`, not `profile`."""
    return Part(*_revolved(profile), material).scaled(scale).moved(at)


def cylinder(material: Material, radius: float, height: float, at: Vector = ORIGIN) -> Part:
    return lathe(material, ((0, 0), (1, 0), (1, 1), (0, 1)), (radius, radius, height), at)


def ellipsoid(material: Material, size: Vector, at: Vector = ORIGIN) -> Part:
    profile = tuple((np.sin(angle) / 2, (1 - np.cos(angle)) / 2) for angle in np.linspace(0, np.pi, 11))
    return lathe(material, profile, size, at)


def tube(material: Material, radius: float, path: Sequence[ArrayLike]) -> list[Part]:
    """Rods from each point of `path` to the next."""
    rods = []
    for start, end in pairwise(np.array(path, dtype=float)):
        rotation = levelling(end - start)[:3, :3].T
        rods.append(
            cylinder(material, radius, float(np.linalg.norm(end - start))).rotated(rotation).moved(start)
        )
    return rods


def legs(
    material: Material, width: float, depth: float, height: float, thickness: float = 0.045
) -> list[Part]:
    """Four legs just inside the corners of a `width` by `depth` rectangle."""
    x, y = (width - thickness) / 2, (depth - thickness) / 2
    return [box(material, (thickness, thickness, height), (*at, 0)) for at in product((-x, x), (-y, y))]


@cache
def _cube() -> tuple[Floats, Floats]:
    return _shaded(trimesh.creation.box())


@cache
def _revolved(profile: Profile) -> tuple[Floats, Floats]:
    return _shaded(trimesh.creation.revolve(np.array(profile, dtype=float), sections=24))


@cache
def _rounded_cube() -> tuple[Floats, Floats]:
    """For each triangle corner: the signs of its corner of the cube, and its direction from there."""
    octant = np.array([point for point in product(range(4), repeat=3) if sum(point) == 3], dtype=float)
    octant /= np.linalg.norm(octant, axis=1, keepdims=True)
    points = np.concatenate([(octant + 1) * signs for signs in product((-1, 1), repeat=3)])
    corners = np.array(trimesh.convex.convex_hull(points).triangles)
    return np.sign(corners), corners - np.sign(corners)


def _shaded(mesh: trimesh.Trimesh) -> tuple[Floats, Floats]:
    """Corners and normals that are smooth over gentle bends and sharp at creases."""
    flat = np.array(mesh.face_normals)
    around = np.array(mesh.vertex_faces)[mesh.faces]
    gentle = (around >= 0) & (np.einsum("tcnk,tk->tcn", flat[around], flat) > 0.6)
    normals = (flat[around] * gentle[..., None]).sum(axis=2)
    return np.array(mesh.triangles), normals / np.linalg.norm(normals, axis=-1, keepdims=True)
