"""What grouping needs to know about some parts: their shapes and colours, and which of them touch."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.cells import cell_keys
from qsr.geometry.fitting import UprightBox
from qsr.mapping import parts as column
from qsr.mapping.parts import Parts
from qsr.mapping.segments import Kind

_CONTACT = 0.04
_STRUCTURE_CONTACT = 0.12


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
            len(np.unique(cell_keys(points, _CONTACT))) * _CONTACT**2 * 0.7,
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
        )

    def without_instance(self) -> "Piece":
        return replace(self, instance=0)

    @property
    def points(self) -> Floats:
        return self.surfels[:, column.POSITION]

    @property
    def length(self) -> float:
        return float(self.box.size.max())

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


def pieces_of(parts: Parts, ids: list[int], last_floor: float | None) -> list[Piece]:
    """A piece for each part that has any substance."""
    if not ids:
        return []
    surfels, slots = _without_strays(*parts.gather(ids))
    structure = parts.gather(sorted(part for part in parts.around(ids, 1.0) if part < 0))[0]
    against, blends = _against_structure(surfels, structure)
    ground = structure[structure[:, column.KIND] == Kind.FLOOR, column.POSITION][::10]
    pieces = []
    for part, rows in zip(
        ids, np.split(np.arange(len(slots)), np.searchsorted(slots, range(1, len(ids)))), strict=True
    ):
        if len(rows) >= 3:
            floor = _floor_under(surfels[rows[0], column.POSITION], ground, last_floor)
            pieces.append(
                Piece.of(part, surfels[rows], against[rows].mean(axis=0), float(blends[rows].mean()), floor)
            )
    everything = np.concatenate([surfels[::9, column.POSITION], structure[:, column.POSITION]])
    level = surfels[:, column.NORMAL][:, 2] > 0.9
    tops, top_parts = KDTree(surfels[level, column.POSITION]), np.array(ids)[slots[level]]
    return [
        replace(
            piece, is_outermost=_is_outermost(piece, everything), support=_support(piece, tops, top_parts)
        )
        for piece in pieces
    ]


def _support(piece: Piece, tops: KDTree, top_parts: Ints) -> int | None:
    """A level surface that reaches out all round its foot. A seat does not, round the back of its chair."""
    box = piece.box
    if piece.length > 1.3 or (box.size[2] < 0.02 and piece.kind != Kind.FLAT):
        return None
    foot = np.array([*box.center[:2], box.bottom - 0.01])
    rows = np.array(tops.query_ball_point(foot, box.size[0] / 2 + 0.1), np.intp)
    offsets = tops.data[rows] - foot
    ring = (np.abs(offsets[:, 2]) < 0.045) & (np.hypot(*offsets[:, :2].T) > 0.4 * box.size[0])
    ring &= (top_parts[rows] != piece.parts[0]) & (
        offsets[:, 2] + foot[2]
        < box.top - 0.02 * (piece.kind != Kind.FLAT) + 0.02 * (piece.kind == Kind.FLAT)
    )
    sectors = (np.arctan2(offsets[ring, 1], offsets[ring, 0]) // (np.pi / 4)).astype(np.intp) % 8
    if np.count_nonzero(np.bincount(sectors) >= 2) < 5:
        return None
    return int(np.bincount(top_parts[rows[ring]]).argmax())


def _is_outermost(piece: Piece, everything: Floats) -> bool:
    if piece.area < 0.3 or piece.instance:
        return False
    normal = piece.surfels[:, column.NORMAL].mean(axis=0)
    if np.hypot(*normal[:2]) < 0.7 or abs(normal[2]) > 0.2:
        return False
    on_wall = piece.on_structure[1]
    if piece.box.size[1] < 0.1 and on_wall > 0.05:
        return bool(piece.blends_in > 0.6 * on_wall and on_wall < 0.7)
    axes = np.array([normal[:2], [-normal[1], normal[0]]]) / np.hypot(*normal[:2])
    ahead, along = axes @ (everything[:, :2] - np.median(piece.points[:, :2], axis=0)).T
    behind = (ahead < -0.18) & (ahead > -0.8) & (np.abs(along) < piece.box.size[0] / 2 + 0.1)
    return bool(np.count_nonzero(behind) < 15 * piece.area)


def _without_strays(surfels: Floats, slots: Ints) -> tuple[Floats, Ints, Mask]:
    """Drop the specks that a part picked up at its edges or from afar: they would stretch its box."""
    belief = surfels[:, column.BELIEF]
    sure = belief >= 0.3 * (np.bincount(slots, belief) / np.maximum(np.bincount(slots), 1))[slots]
    surfels, slots = surfels[sure], slots[sure]
    # Parts are stacked far apart, so that cells of two offset grids link the surfels of one part only.
    a, b = (
        np.unique(cell_keys(surfels[:, column.POSITION] + shift, 0.08) + (slots << 12), return_inverse=True)[
            1
        ]
        for shift in (0, 0.04)
    )
    links = sparse.coo_matrix((np.ones(len(a), bool), (a, b + len(a))), shape=(2 * len(a),) * 2)
    islands = csgraph.connected_components(links, directed=False)[1][a]
    sizes, largest = np.bincount(islands)[islands], np.zeros(slots.max() + 1, np.intp)
    np.maximum.at(largest, slots, sizes)
    kept = sizes > 0.15 * largest[slots]
    return surfels[kept], slots[kept]


def _against_structure(surfels: Floats, structure: Floats) -> tuple[Mask, Mask]:
    """For each surfel: whether it lies against floor, wall and ceiling, and whether it has their colour."""
    against, blends = np.zeros((len(surfels), 3), bool), np.zeros(len(surfels), bool)
    if not len(structure):
        return against, blends
    for shift in (0, _STRUCTURE_CONTACT / 2):
        cells, firsts = np.unique(
            cell_keys(structure[:, column.POSITION] + shift, _STRUCTURE_CONTACT), return_index=True
        )
        keys = cell_keys(surfels[:, column.POSITION] + shift, _STRUCTURE_CONTACT)
        found = np.searchsorted(cells, keys).clip(max=len(cells) - 1)
        rows = np.flatnonzero(cells[found] == keys)
        beside = structure[firsts[found[rows]]]
        against[rows, beside[:, column.KIND].astype(np.intp) - Kind.FLOOR] = True
        blends[rows] |= np.abs(beside[:, column.COLOR] - surfels[rows, column.COLOR]).max(axis=1) < 22
    return against, blends


def _floor_under(point: Floats, ground: Floats, last_floor: float | None) -> float | None:
    offsets = point - ground
    distances = np.where(
        (offsets[:, 2] > -0.15) & (offsets[:, 2] < 3.5), np.hypot(offsets[:, 0], offsets[:, 1]), np.inf
    )
    if len(ground) and distances.min() < 3:
        return float(np.median(ground[distances < distances.min() + 0.5, 2]))
    return last_floor if last_floor is not None and -0.15 < point[2] - last_floor < 3.5 else None


def contacts(pieces: list[Piece], reach: float = _CONTACT) -> list[tuple[int, int, float]]:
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
