"""What says which objects a frame of a recording shows: its true boxes, or the map that fusion made of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from qsr.evaluation.truth import Truth
from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.boxes import corners, hull
from qsr.geometry.poses import transform
from qsr.learning.oval.annotations import NOTHING, UNKNOWN, Candidate, Labelled, Reject, entry_at
from qsr.mapping.scenelm.showing import picture_of, pixel_of, shown
from qsr.mapping.view import View, depth_tolerance
from qsr.scene import reasons
from qsr.scene.colors import color_name
from qsr.scene.operations import Remove
from qsr.scene.records import SceneObject
from qsr.scene.store import MapStore

_NO_POINTS = np.empty((0, 3))
_SLAB = 0.05
"""How thick a table's top may be."""
_REMOVALS = {reasons.RETRACTED: "retracted", reasons.DUPLICATE: "duplicated", reasons.GONE: "gone"}


class TruthTeacher:
    """A pixel shows the smallest true box that its depth point lies in."""

    def __init__(self, truth: Truth, map_to_level: Floats) -> None:
        self._objects, self._to_level = truth.objects, map_to_level
        self._boxes = [*truth.objects, *truth.unlabelled]
        self._bounds = np.array([_bounds(box, map_to_level) for box in self._boxes]).reshape(-1, 2, 3)
        self._largest_first = np.argsort([-np.prod(box.size or 0) for box in self._boxes])

    def label(self, view: View) -> Labelled:
        points = _points(view)
        owners = np.where(view.depth.ravel() > 0, NOTHING, UNKNOWN)
        near = (self._bounds[:, 1] >= view.reach[0]).all(axis=1) & (self._bounds[:, 0] <= view.reach[1]).all(
            axis=1
        )
        for index in self._largest_first[near[self._largest_first]]:
            pixels = np.flatnonzero(_within(self._boxes[index], view, points, self._to_level))
            owners[pixels[~self._are_tops(index, owners[pixels], points[pixels, 2])]] = index
        owners[owners >= len(self._objects)] = UNKNOWN
        seen = [(self._objects[index], _NO_POINTS) for index in np.unique(owners[owners >= 0])]
        return _labelled(
            view,
            owners,
            [Candidate(item.label) for item in self._objects],
            self._objects,
            seen,
            self._to_level,
        )

    def _are_tops(self, index: int, owners: Ints, heights: Floats) -> Mask:
        """A chair that is tucked in has a piece of the table's top in its box."""
        (bottom, top), tops = self._bounds[index, :, 2], self._bounds[owners.clip(0), 1, 2]
        passes_through = (owners >= 0) & (bottom < tops - 0.4) & (top > tops + _SLAB)
        are_tops: Mask = passes_through & (heights > tops - _SLAB) & (heights < tops + _SLAB / 2)
        return are_tops


class FusionTeacher:
    """The finished map is taken as true, and what fusion corrected on its way there as false."""

    def __init__(self, store: MapStore, map_to_level: Floats) -> None:
        self._to_level = map_to_level
        self._surfaces = [(item, seen.points) for item in store.scene if (seen := store.evidence(item.id))]
        surfaces = [points for _, points in self._surfaces]
        self._tree = KDTree(transform(map_to_level, np.concatenate([_NO_POINTS, *surfaces])))
        # The tree gives the index after its last for a point that is near nothing.
        self._owners = np.append(np.repeat(np.arange(len(surfaces)), [len(s) for s in surfaces]), NOTHING)
        self._removed: list[tuple[SceneObject, str]] = []
        labels = defaultdict(list)
        for change in store.changes_since(0):
            before, after = change.before, change.after
            if before and after and before.label != after.label:
                labels[before.id].append(before.label)
            elif before and isinstance(change.operation, Remove) and change.operation.reason in _REMOVALS:
                self._removed.append((before, _REMOVALS[change.operation.reason]))
        self._candidates = [
            Candidate(item.label, former_labels=tuple(labels[item.id])) for item, _ in self._surfaces
        ]

    def label(self, view: View) -> Labelled:
        points, depth = _points(view), view.depth.ravel()
        distances, nearest = self._tree.query(points, distance_upper_bound=0.08)
        owners = np.where(distances < 0.7 * depth_tolerance(depth), self._owners[nearest], NOTHING)
        owners[depth == 0] = UNKNOWN
        rejects = [self._reject(item, fault, view, points, owners) for item, fault in self._removed]
        objects = [item for item, _ in self._surfaces]
        seen = [self._surfaces[index] for index in np.unique(owners[owners >= 0])]
        labelled = _labelled(view, owners, self._candidates, objects, seen, self._to_level)
        return replace(labelled, rejects=list(filter(None, rejects)))

    def _reject(
        self, item: SceneObject, fault: str, view: View, points: Floats, owners: Ints
    ) -> Reject | None:
        if not (places := shown(view, [(item, _NO_POINTS)], self._to_level)):
            return None
        if fault == "gone":
            inside = _within(item, view, points, self._to_level)
            if inside.sum() > 0.1 * places[0].share * inside.size:  # It had not gone yet.
                owners[inside & (owners == NOTHING)] = UNKNOWN
                return None
        (row, column), spot = pixel_of(view, places[0].at), np.zeros(view.depth.shape, bool)
        spot[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3] = True
        description = f"{color_name(item.color)} {item.label}" if item.color else ""
        entry = entry_at(np.rot90(spot, view.quarter_turns), item.label, description, picture_of(view))
        return Reject(entry, fault) if entry else None


def _labelled(
    view: View,
    owners: Ints,
    candidates: Sequence[Candidate],
    objects: Sequence[SceneObject],
    seen: Sequence[tuple[SceneObject, Floats]],
    map_to_level: Floats,
) -> Labelled:
    """An object that the mapper would not list for this view is mostly hidden."""
    listed = {one.item.id for one in shown(view, seen, map_to_level)}
    candidates = [
        replace(candidate, id=str(item.id), mostly_hidden=item.id not in listed)
        for candidate, item in zip(candidates, objects, strict=True)
    ]
    return Labelled(
        picture_of(view), np.rot90(owners.reshape(view.depth.shape), view.quarter_turns), candidates
    )


def _points(view: View) -> Floats:
    return transform(view.camera_to_level, view.camera.unproject(view.depth).reshape(-1, 3))


def _bounds(box: SceneObject, map_to_level: Floats) -> Floats:
    return hull(transform(map_to_level, corners(box.center, box.size or (0, 0, 0), box.orientation)))


def _within(box: SceneObject, view: View, points: Floats, map_to_level: Floats) -> Mask:
    """Which pixels show something in the box. Its floor and wall lie at the faces turned away."""
    half, depth = np.array(box.size or (0, 0, 0)) / 2, view.depth.ravel()
    center = transform(map_to_level, np.array([box.center]))[0]
    axes = map_to_level[:3, :3] @ Rotation.from_quat(box.orientation).as_matrix()
    eye, distance = (view.position - center) @ axes, float(np.linalg.norm(view.position - center))
    noise = 0.01 + 0.002 * distance**2
    inset = np.minimum(noise + 0.01, 0.5 * half)
    low = -half + np.where(eye < -half, -noise, inset)
    high = half - np.where(eye > half, -noise, inset)
    inside: Mask = depth > 0
    for axis, least, most in zip(axes.T, low + center @ axes, high + center @ axes, strict=True):
        along = points @ axis.astype(points.dtype)
        inside &= (along >= least) & (along <= most)
    return inside
