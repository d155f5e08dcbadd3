"""Finds the turn about the vertical and the shift that lay one map on another, from their objects."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np
from scipy.spatial import KDTree

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import levelling, motion, transform, turn_about
from qsr.scene.extents import object_centers
from qsr.scene.records import SceneObject
from qsr.scene.store import MapStore

LEAST_SHARED = 4
"""Objects that two maps must have in common."""
_SLACK = 0.25
"""Metres between two maps' centres of one object, which each saw from its own side."""
_MOST_LANDMARKS = 60
_MOST_TRIALS = 3000

Pairs = list[tuple[SceneObject, SceneObject]]


@dataclass(frozen=True)
class Alignment:
    motion: Floats
    """From the source's frame to the target's."""
    landmarks: list[SceneObject]
    """The objects of the target that the source has too."""


def align(source: MapStore, target: MapStore, among: Iterable[SceneObject] | None = None) -> Alignment | None:
    """None if no place fits, or if two fit about as well. `among` limits the objects of the target."""
    ours, theirs = levelling(source.scene.up), levelling(target.scene.up)
    pairs = _namesakes(list(source.scene), list(target.scene if among is None else among))
    if len(pairs) < LEAST_SHARED:
        return None
    starts = transform(ours, object_centers([start for start, _ in pairs]))
    ends = transform(theirs, object_centers([end for _, end in pairs]))
    fits = []
    for trial in _trials(pairs, starts, ends):
        near = np.linalg.norm(transform(trial, starts) - ends, axis=1) < _SLACK
        count = min(len({pairs[index][side].id for index in np.flatnonzero(near)}) for side in (0, 1))
        if count >= LEAST_SHARED:
            fits.append((count, near))
    if not fits:
        return None
    most, agreed = max(fits, key=lambda fit: fit[0])
    best = _fitted(starts[agreed], ends[agreed])
    for count, near in fits:
        if count > 0.7 * most and (near & agreed).sum() < 2:
            rival = _fitted(starts[near], ends[near])
            here = np.eye(4)
            here[:3, 3] = starts[agreed].mean(axis=0)
            distance, angle = motion(best @ here, rival @ here)
            if distance > 0.6 or angle > 0.35:
                return None
    shared = [pairs[index] for index in np.flatnonzero(agreed)]
    refined = _refined(
        best,
        transform(ours, _surfaces(source, [start for start, _ in shared])),
        transform(theirs, _surfaces(target, [end for _, end in shared])),
    )
    return None if refined is None else Alignment(theirs.T @ refined @ ours, [end for _, end in shared])


def _namesakes(source: list[SceneObject], target: list[SceneObject]) -> Pairs:
    """Pairs that could be one object, those of the rarest names first."""
    by_label = defaultdict(list)
    for item in target:
        by_label[item.label].append(item)
    groups = [[(item, other) for other in by_label[item.label] if _similar(item, other)] for item in source]
    return [pair for group in sorted(filter(None, groups), key=len)[:_MOST_LANDMARKS] for pair in group]


def _similar(first: SceneObject, second: SceneObject) -> bool:
    return (
        not (first.size and second.size) or 0.4 < (max(first.size) + 0.05) / (max(second.size) + 0.05) < 2.5
    )


def _trials(pairs: Pairs, starts: Floats, ends: Floats) -> list[Floats]:
    """A motion for each two pairs whose objects lie alike in both maps."""
    of_source = defaultdict(list)
    for index, (start, _) in enumerate(pairs):
        of_source[start.id].append(index)
    duos = (duo for first, second in combinations(of_source.values(), 2) for duo in product(first, second))
    a, b = np.array(list(islice(duos, 200 * _MOST_TRIALS)), np.intp).reshape(-1, 2).T
    here, there = starts[a] - starts[b], ends[a] - ends[b]
    span = np.hypot(*here[:, :2].T)
    alike = (np.abs(span - np.hypot(*there[:, :2].T)) < _SLACK) & (np.abs(here - there)[:, 2] < _SLACK)
    chosen = np.column_stack([a, b])[alike & (span > 0.5)][:_MOST_TRIALS]
    return [_fitted(starts[duo], ends[duo]) for duo in chosen]


def _fitted(starts: Floats, ends: Floats) -> Floats:
    """The least-squares turn about z and shift."""
    start, end = starts.mean(axis=0), ends.mean(axis=0)
    (xx, xy), (yx, yy) = (starts - start)[:, :2].T @ (ends - end)[:, :2]
    return turn_about(start, np.arctan2(xy - yx, xx + yy), end - start)


def _surfaces(store: MapStore, objects: list[SceneObject]) -> Floats:
    """The points of these objects, and of the walls and floor around them."""
    structure = np.concatenate([store.structure("wall"), store.structure("floor")])
    near = KDTree(object_centers(objects)).query(structure, distance_upper_bound=2.0)[0] < np.inf
    return np.concatenate(
        [structure[near], *(e.points for item in objects if (e := store.evidence(item.id)))]
    )


def _refined(fit: Floats, starts: Floats, ends: Floats) -> Floats | None:
    """Iterative closest points. None if the surfaces disagree though the names agreed."""
    if not len(starts) or not len(ends):
        return fit
    tree, starts = KDTree(ends), starts[:: len(starts) // 5000 + 1]
    for reach in np.geomspace(0.2, 0.05, 30):
        distances, nearest = tree.query(transform(fit, starts), distance_upper_bound=reach)
        if (close := distances < np.inf).mean() < 0.3:
            return None
        fit = _fitted(starts[close], ends[nearest[close]])
    return fit
