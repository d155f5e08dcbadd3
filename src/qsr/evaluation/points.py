"""How well a labelled cloud agrees with the truth, point by point."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from qsr.errors import InputError
from qsr.evaluation.truth import Truth, true_class
from qsr.export.cloud import Points
from qsr.export.legend import NOTHING
from qsr.export.map_points import smallest_box
from qsr.geometry.arrays import Floats, Ints, Vector
from qsr.geometry.poses import levelling
from qsr.scene.extents import object_corners
from qsr.scene.records import SceneObject

_MARGIN = 0.02
_FOOT, _TALL = 0.03, 0.15
"""The lowest 3 cm of a box over 15 cm tall may as well be what it stands on."""


@dataclass(frozen=True)
class PointScores:
    macc: float
    f_miou: float
    miou: float
    instance_miou: float
    """Over true objects, each paired with at most one map object, whatever its label."""
    points: int
    truth: str
    """`points` or `boxes`."""
    classes: dict[str, dict[str, float]]


def score_points(
    points: Points, ids: Ints, objects: dict[int, SceneObject], truth: Truth, up: Vector = (0, 0, 1)
) -> PointScores:
    """`ids` are keys of `objects`. Where `points` have ids of their own, those are the truth's."""
    owners = true_owners(points, truth, up)
    numbers, columns = np.unique(ids[owners >= 0], return_inverse=True)
    owners = owners[owners >= 0]
    if not owners.any():
        raise InputError("no point belongs to a true object; are the map and the truth in the same frame?")
    # Rows are the background and then each true object; columns are the ids that were given.
    shape = len(truth.objects) + 1, len(numbers)
    shared = sparse.coo_matrix((np.ones(len(owners)), (owners, columns)), shape=shape).toarray()
    true_labels = np.array(["", *(item.label for item in truth.objects)])
    names = sorted(set(true_labels[1:][shared[1:].any(axis=1)].tolist()))
    given = np.array([(n in objects and true_class(objects[n].label, names)) or "" for n in numbers.tolist()])
    classes = {}
    for name in names:
        rows, named = true_labels == name, given == name
        right, size = shared[rows][:, named].sum(), shared[rows].sum()
        union = size + shared[:, named].sum() - right
        classes[name] = {"points": int(size), "accuracy": float(right / size), "iou": float(right / union)}
    sizes, accuracies, overlaps = np.array([list(each.values()) for each in classes.values()]).T
    return PointScores(
        macc=float(accuracies.mean()),
        f_miou=float(np.average(overlaps, weights=sizes)),
        miou=float(overlaps.mean()),
        instance_miou=_instance_miou(shared[:, numbers > NOTHING], shared.sum(axis=1)),
        points=len(owners),
        truth="boxes" if points.ids is None else "points",
        classes=classes,
    )


def _instance_miou(shared: Floats, sizes: Floats) -> float:
    overlaps = (shared / (sizes[:, None] + shared.sum(axis=0) - shared))[1:]
    return float(overlaps[linear_sum_assignment(overlaps, maximize=True)].sum() / np.count_nonzero(sizes[1:]))


def true_owners(points: Points, truth: Truth, up: Vector) -> Ints:
    """For each point, its place in `truth.objects` counted from 1; 0 for the background, -1 if unknown."""
    if points.ids is not None:
        places = {str(item.id): at for at, item in enumerate(truth.objects, 1)}
        numbers, rows = np.unique(points.ids, return_inverse=True)
        return np.array([places.get(str(n), -1 if n > 0 else 0) for n in numbers.tolist()])[rows]
    boxes = [*truth.objects, *truth.unlabelled]
    owners = smallest_box(points.positions, dict(enumerate(boxes, 1)), _MARGIN)
    upward = levelling(up)[2, :3]
    heights = object_corners(boxes) @ upward
    feet = np.append(-np.inf, np.where(np.ptp(heights, axis=1) > _TALL, heights.min(axis=1) + _FOOT, -np.inf))
    return np.where((owners > len(truth.objects)) | (points.positions @ upward < feet[owners]), -1, owners)
