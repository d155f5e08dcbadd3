"""Makes pieces of parts, noting what is around each: floor, walls, ceiling and what it stands on."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.cells import cell_keys
from qsr.mapping import parts as column
from qsr.mapping.parts import Parts
from qsr.mapping.pieces import Piece
from qsr.mapping.segments import Kind

_STRUCTURE_CONTACT = 0.12
_FAR_OFF = 2.0


def pieces_of(parts: Parts, ids: list[int], last_floor: float | None) -> list[Piece]:
    """A piece for each part that has any substance."""
    if not ids:
        return []
    surfels, slots = _without_strays(*parts.gather(ids))
    structure = parts.gather(sorted(part for part in parts.around(ids, 1.0) if part < 0))[0]
    against, blends = _against_structure(surfels, structure)
    ground = structure[structure[:, column.KIND] == Kind.FLOOR, column.POSITION][::10]
    pieces = []
    rows_of_part = np.split(np.arange(len(slots)), np.searchsorted(slots, range(1, len(ids))))
    for part, rows in zip(ids, rows_of_part, strict=True):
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
            piece,
            is_outermost=_is_outermost(piece, everything),
            support=_support(piece, tops, top_parts),
            towards_top=_towards_top(piece, tops),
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
    least_rise = -0.02 if piece.kind == Kind.FLAT else 0.02
    ring &= (top_parts[rows] != piece.parts[0]) & (box.top - tops.data[rows, 2] > least_rise)
    sectors = (np.arctan2(offsets[ring, 1], offsets[ring, 0]) // (np.pi / 4)).astype(np.intp) % 8
    if np.count_nonzero(np.bincount(sectors) >= 2) < 5:
        return None
    return int(np.bincount(top_parts[rows[ring]]).argmax())


def _towards_top(piece: Piece, tops: KDTree) -> Floats | None:
    if not 0.15 < piece.length < 1.2:
        return None
    offsets = tops.data[tops.query_ball_point(piece.box.center, 0.55)] - piece.box.center
    return offsets[:, :2].mean(axis=0) if len(offsets) > 40 else None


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


def _without_strays(surfels: Floats, slots: Ints) -> tuple[Floats, Ints]:
    """Drop the specks that a part picked up at its edges or from afar: they would stretch its box."""
    belief = surfels[:, column.BELIEF]
    sure = belief >= 0.3 * (np.bincount(slots, belief) / np.maximum(np.bincount(slots), 1))[slots]
    surfels, slots = surfels[sure], slots[sure]
    # Surfels of one part are linked through the cells of two offset grids.
    a, b = (_cells_by_part(surfels[:, column.POSITION] + shift, slots) for shift in (0, 0.04))
    links = sparse.coo_matrix((np.ones(len(a), bool), (a, b + len(a))), shape=(2 * len(a),) * 2)
    islands = csgraph.connected_components(links, directed=False)[1][a]
    sizes, largest = np.bincount(islands)[islands], np.zeros(slots.max() + 1, np.intp)
    np.maximum.at(largest, slots, sizes)
    # A scrap of wall may be a fair share of a shelf that stands against it, but lies far off.
    is_main, points = sizes == largest[slots], surfels[:, column.POSITION]
    main = np.column_stack([np.bincount(slots, axis * is_main) for axis in points.T])
    middles = main[slots] / np.bincount(slots, is_main)[slots, None]
    kept = sizes > np.where(np.linalg.norm(points - middles, axis=1) > _FAR_OFF, 0.4, 0.15) * largest[slots]
    return surfels[kept], slots[kept]


def _cells_by_part(points: Floats, slots: Ints) -> Ints:
    cells = np.unique(cell_keys(points, 0.08), return_inverse=True)[1]
    return np.unique(cells * (slots.max() + 1) + slots, return_inverse=True)[1]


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
