"""A summary of one or more parts, and which such pieces touch."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import sparse

from qsr.geometry.arrays import Floats, Ints
from qsr.geometry.boxes import hull, iou
from qsr.geometry.cells import cell_keys
from qsr.geometry.fitting import UprightBox
from qsr.mapping import parts as column
from qsr.mapping.segments import Kind

_AREA_CELL = 0.04


@dataclass(frozen=True)
class Piece:
    """One or more parts."""

    parts: tuple[int, ...]
    surfels: Floats
    box: UprightBox
    area: float
    lab: Floats
    """The median colour."""
    kind: Kind
    instance: int
    on_structure: Floats
    """The share of it that lies against a floor, a wall and a ceiling."""
    blends_in: float
    """The share of it that also has their colour."""
    floor: float | None
    """The height of the floor under it."""
    is_outermost: bool = False
    """Whether it is a large upright plane that continues a wall, or has nothing behind it."""
    support: int | None = None
    """The part that it stands on."""
    towards_top: Floats | None = None
    """(2,): the way to a level surface close beside it, such as the table that a chair's back stands at."""

    @classmethod
    def of(
        cls, part: int, surfels: Floats, on_structure: Floats, blends_in: float, floor: float | None
    ) -> "Piece":
        sample = surfels[:: len(surfels) // 500 + 1]
        points = surfels[:, column.POSITION]
        instances, counts = np.unique(sample[:, column.INSTANCE], return_counts=True)
        counts[instances == 0] //= 2
        return cls(
            (part,),
            surfels,
            UprightBox.around(points),
            len(np.unique(cell_keys(points, _AREA_CELL))) * _AREA_CELL**2 * 0.7,
            _median_lab(surfels),
            Kind(int(np.bincount(sample[:, column.KIND].astype(np.intp)).argmax())),
            int(instances[counts.argmax()]),
            on_structure,
            blends_in,
            floor,
        )

    @classmethod
    def joining(cls, pieces: list["Piece"]) -> "Piece":
        if len(pieces) == 1:
            return pieces[0]
        main = max(pieces, key=lambda piece: piece.area)
        surfels = np.concatenate([piece.surfels for piece in pieces])
        return cls(
            tuple(part for piece in pieces for part in piece.parts),
            surfels,
            UprightBox.around(surfels[:, column.POSITION]),
            sum(piece.area for piece in pieces),
            _median_lab(surfels),
            main.kind,
            main.instance or max(piece.instance for piece in pieces),
            np.average([p.on_structure for p in pieces], axis=0, weights=[p.area for p in pieces]),
            float(np.average([p.blends_in for p in pieces], weights=[p.area for p in pieces])),
            main.floor,
            main.is_outermost,
            min(pieces, key=lambda piece: piece.box.bottom + (piece.support is None) * 0.05).support,
            main.towards_top,
        )

    def without_instance(self) -> "Piece":
        return replace(self, instance=0)

    @property
    def points(self) -> Floats:
        return self.surfels[:, column.POSITION]

    @property
    def length(self) -> float:
        return float(self.box.size.max())

    @property
    def sides(self) -> tuple[float, float]:
        """The box's two longest sides, the shorter first."""
        _, middle, longest = sorted(self.box.size.tolist())
        return middle, longest

    @property
    def is_picture_like(self) -> bool:
        """A whole upright rectangle on a wall, with more than one shade. Pale ones pass for the wall."""
        length, depth, height = self.box.size
        return bool(
            depth < 0.07
            and 0.2 < min(length, height) <= max(length, height) < min(1.6, 2.5 * min(length, height))
            and self.on_structure[1] > 0.1
            and self.area > 0.6 * length * height
            and (self.floor is None or self.box.bottom > self.floor + 0.6)
            and self.surfels[:, column.COLOR].std(axis=0).max() > 12
        )

    def share_inside(self, other: "Piece", margin: float | Floats) -> float:
        return float(other.box.contains(self.points[:: len(self.points) // 200 + 1], margin).mean())

    def contrast(self, other: "Piece") -> float:
        """Difference in colour, discounting lightness, which shading changes."""
        return float(np.linalg.norm((self.lab - other.lab) * [0.5, 1, 1]))


def _median_lab(surfels: Floats) -> Floats:
    colors = np.sort(surfels[:: len(surfels) // 200 + 1, column.COLOR], axis=0)
    return to_lab(colors[len(colors) // 2])


def to_lab(rgb: Floats) -> Floats:
    lab = cv2.cvtColor(rgb.astype(np.float32).reshape(1, -1, 3) / 255, cv2.COLOR_RGB2Lab)
    return np.asarray(lab, np.float32).reshape(rgb.shape)


def contacts(pieces: list[Piece], reach: float) -> list[tuple[int, int, float]]:
    """Pairs that touch, each with the share of the smaller piece that does; the closest pairs first."""
    if len(pieces) < 2:
        return []
    points = np.concatenate([piece.points for piece in pieces])
    owners: Ints = np.repeat(np.arange(len(pieces)), [len(piece.points) for piece in pieces])
    # Shifted grids, because two points that are close may fall on either side of a cell's wall.
    keys = [cell_keys(points + reach * shift / 3, reach) * 4 + shift for shift in range(3)]
    cells = np.unique(np.concatenate(keys), return_inverse=True)[1]
    holds = sparse.csr_matrix((np.ones(len(cells), bool), (cells, np.tile(owners, 3)))).astype(np.int32)
    shared = holds.T @ holds
    sizes, pairs = shared.diagonal(), sparse.triu(shared, 1).tocoo()
    shares = pairs.data / np.minimum(sizes[pairs.row], sizes[pairs.col])
    return [
        (int(pairs.row[i]), int(pairs.col[i]), float(shares[i])) for i in np.argsort(-shares, kind="stable")
    ]


def within_reach(pieces: list[Piece], reach: float) -> list[tuple[int, int]]:
    """Pairs whose bounds come this near, whether or not their surfaces do."""
    bounds = np.array([hull(piece.points, reach / 2) for piece in pieces]).reshape(-1, 2, 3)
    return [(a, b) for a, b in np.argwhere(np.triu(iou(bounds, bounds) > 0, 1)).tolist()]
