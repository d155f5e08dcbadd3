"""The three steps that give points their ids: voting across views, filling and cleaning."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from qsr.export.cloud import slices
from qsr.export.legend import NOTHING
from qsr.export.map_points import MapPoints
from qsr.export.views import points_of
from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.cells import cell_keys
from qsr.mapping.view import View

_SLOTS = 4
_FILL_RADIUS, _FILL_NEIGHBOURS = 0.1, 5
_EPS, _LEAST_NEIGHBOURS, _LEAST_SHARE = 0.1, 4, 0.05


def vote(positions: Floats, views: Iterable[View], mapped: MapPoints) -> Ints:
    """The id that most views show at each point, counting those whose depth matches it; else `NOTHING`."""
    ids = np.full((len(positions), _SLOTS), NOTHING, np.int32)
    counts = np.zeros(ids.shape, np.int32)
    order = np.argsort(positions[:, 0])
    xs = positions[order, 0]
    for view in views:
        mask = _id_image(view, mapped).ravel()
        near = order[slice(*np.searchsorted(xs, view.reach[:, 0]))]
        for part in slices(len(near)):
            sighting = view.sight(positions[near[part]])
            counted = (np.abs(sighting.gap) < 1) & (mask[sighting.pixel] != NOTHING)
            rows, shown = near[part][sighting.index[counted]], mask[sighting.pixel[counted]]
            # A few slots stand in for a histogram of every id: a new id takes over the weakest.
            slots = np.where(ids[rows] == shown[:, None], -1, counts[rows]).argmin(axis=1)
            ids[rows, slots] = shown
            counts[rows, slots] += 1
    return np.take_along_axis(ids, counts.argmax(axis=1)[:, None], axis=1)[:, 0]


def _id_image(view: View, mapped: MapPoints) -> Ints:
    image = np.full(view.depth.shape, NOTHING, np.int32)
    image[view.depth > 0] = mapped.ids_at(points_of(view).positions)
    return image


def fill(positions: Floats, ids: Ints) -> Ints:
    """Give each point without an id the commonest one among its nearest neighbours that have one."""
    known, unknown = np.flatnonzero(ids != NOTHING), np.flatnonzero(ids == NOTHING)
    tree, theirs = KDTree(positions[known], balanced_tree=False), np.append(ids[known], NOTHING)
    filled = ids.copy()
    for part in slices(len(unknown)):
        rows = unknown[part]
        near = theirs[tree.query(positions[rows], _FILL_NEIGHBOURS, distance_upper_bound=_FILL_RADIUS)[1]]
        support = (near[:, :, None] == near[:, None]).sum(axis=2) * (near != NOTHING)
        filled[rows] = near[np.arange(len(rows)), support.argmax(axis=1)]
    return filled


def clean(positions: Floats, ids: Ints) -> Ints:
    """Take each object's id from its strays: DBSCAN's noise, and clusters far smaller than its largest."""
    cleaned, rows = ids.copy(), np.flatnonzero(ids > NOTHING)
    rows = rows[np.argsort(ids[rows], kind="stable")]
    for members in np.split(rows, np.flatnonzero(np.diff(ids[rows])) + 1) if len(rows) else ():
        cleaned[members[_strays(positions[members])]] = NOTHING
    return cleaned


def _strays(positions: Floats) -> Mask:
    # Thinned, so that neither the result nor the number of pairs depends on how dense the cloud is.
    _, first, cells = np.unique(cell_keys(positions, _EPS / 2.5), return_index=True, return_inverse=True)
    clusters = dbscan(positions[first], _EPS, _LEAST_NEIGHBOURS)
    sizes = np.bincount(clusters[clusters >= 0], minlength=1)
    # What is too small to have any cluster stays whole.
    strays: Mask = np.append(sizes < _LEAST_SHARE * sizes.max(), sizes.any())[clusters][cells]
    return strays


def dbscan(positions: Floats, eps: float, least: int) -> Ints:
    """A cluster number for each point, or -1 for noise. A core point has `least` within `eps`, itself too."""
    count, pairs = len(positions), KDTree(positions).query_pairs(eps, output_type="ndarray")
    core = np.bincount(pairs.ravel(), minlength=count) + 1 >= least
    links = pairs[core[pairs].all(axis=1)]
    graph = sparse.coo_matrix((np.ones(len(links), bool), tuple(links.T)), shape=(count, count))
    clusters = np.where(core, sparse.csgraph.connected_components(graph, directed=False)[1], -1)
    for inner, outer in (pairs.T, pairs.T[::-1]):
        border = core[inner] & ~core[outer]
        clusters[outer[border]] = clusters[inner[border]]
    return clusters
