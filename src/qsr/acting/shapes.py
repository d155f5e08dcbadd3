"""An object and what is near it, as points that a hand must fit round. z is up."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from qsr.acting.rounds import Round, fit_round
from qsr.acting.solids import takes_room
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull, inside
from qsr.geometry.cells import one_per_cell
from qsr.geometry.poses import make_pose, transform
from qsr.scene.extents import object_corners
from qsr.scene.records import SceneObject
from qsr.scene.surfaces import Surfaces

_FEWEST_POINTS = 12
_AROUND = 0.5
_SUPPORT = 0.03
"""The voxels of what an object stands on may seem to rise this far above its bottom."""
_ERROR, _ROUND_ERROR, _BOX_ERROR = 0.015, 0.006, 0.004
_HEADROOM = 0.025
_LARGEST_GUESSED = 0.6
"""A hand keeps off the far sides of neighbours up to this size."""
_BOX_STEP = 0.015
# How far a surface may lie from the points that stand for it.
_OF_BOX, _OF_OBJECT, _OF_STRUCTURE = 0.011, 0.02, 0.035


@dataclass(frozen=True, eq=False)
class Shape:
    """Points are (N, 3)."""

    seen: Floats
    unseen: Floats
    """A guess at the far side."""
    bottom: float
    """The height of what it stands on."""
    error: float
    """How far its surface may lie outside its points."""
    others: Floats
    """All that is near, and higher than its bottom."""
    radii: Floats
    """How far a hand must keep from each of `others`."""
    points: Floats
    """The best guess at its whole surface."""
    round: Round | None = None
    is_open: bool = False
    """Whether it is round, and the camera has looked down into it."""
    headroom: float = 0.0
    """How much higher it may be than its points: a mapper may miss a cap or a knob."""


def shape_of(item: SceneObject, items: list[SceneObject], surfaces: Surfaces) -> Shape:
    """From its points, or its box if it has too few."""
    seen = _without_strays(surfaces.of_object.get(item.id, np.empty((0, 3))))
    if turned := fit_round(seen) if len(seen) >= _FEWEST_POINTS else None:
        unseen, error = turned.surface(), _ROUND_ERROR
        points = np.vstack([unseen, seen[turned.beyond(seen) > _ERROR]])
    elif _is_well_seen(item, seen):
        unseen, error = _far_side(seen, surfaces.track), _ERROR
        points = np.vstack([seen, unseen])
    else:
        points = seen = _box_faces(item, np.array(item.center), np.inf)
        unseen, error = np.empty((0, 3)), _ERROR if item.id in surfaces.of_object else _BOX_ERROR
    bottom, window = float(np.sort(seen[:, 2])[1]), hull(points, _AROUND)
    window[0, 2] = bottom + _SUPPORT
    clutter = surfaces.clutter[inside(surfaces.clutter, window[None])[:, 0]]
    # Clutter that hugs the object is its own edge, and the lowest is its support, in coarser voxels.
    apart = (KDTree(points).query(clutter)[0] > 0.05) & (clutter[:, 2] > bottom + 1.5 * _SUPPORT)
    others = [other for other in items if other.id != item.id]
    near = points_within(window, others, replace(surfaces, clutter=clutter[apart]))
    is_open = turned is not None and _is_open(turned, seen, surfaces.track)
    headroom = _HEADROOM * (item.id in surfaces.of_object)
    return Shape(seen, unseen, bottom, error, *near, points, turned, is_open, headroom)


def _is_open(turned: Round, seen: Floats, cameras: Floats) -> bool:
    top, radius = turned.heights[-1], turned.radii[-2:].max()
    depths, offsets = top - seen[:, 2], np.linalg.norm(seen[:, :2] - turned.axis, axis=1)
    lid = ((depths < 0.01) & (offsets < radius - 0.035)) | ((depths < 0.035) & (offsets < radius / 3))
    is_above = cameras[:, 2] - top > 0.15 * np.linalg.norm(cameras[:, :2] - turned.axis, axis=1)
    return bool(radius > 0.035 and lid.sum() < 2 and is_above.any())


def points_within(window: Floats, items: list[SceneObject], surfaces: Surfaces) -> tuple[Floats, Floats]:
    """The points of these objects, clutter and walls in a (2, 3) box, and how far to keep from each."""
    groups = [(surfaces.clutter, _OF_STRUCTURE), (surfaces.wall, _OF_STRUCTURE)]
    for other in _meeting(window, items):
        if other.id in surfaces.of_object:
            seen = surfaces.of_object[other.id]
            groups.append((seen, _OF_OBJECT))
            if len(seen) >= _FEWEST_POINTS and np.ptp(seen, axis=0).max() < _LARGEST_GUESSED:
                groups.append((_unseen(_without_strays(seen), surfaces.track), _OF_OBJECT))
        else:
            faces = _box_faces(other, window.mean(axis=0), float(np.linalg.norm(window[1] - window[0])) / 2)
            groups.append((faces, _OF_BOX if other.size else 3 * _OF_OBJECT))
    points = np.concatenate([points for points, _ in groups])
    radii = np.concatenate([np.full(len(points), radius) for points, radius in groups])
    within = inside(points, window[None])[:, 0]
    return points[within], radii[within]


def enclosing(item: SceneObject, items: list[SceneObject], surfaces: Surfaces) -> SceneObject | None:
    """A larger object that is known only as a box, and has this one's middle in it."""
    for other in _meeting(np.array([item.center, item.center]), items):
        if other.size and other.id not in surfaces.of_object and max(other.size) > max(item.size or (0,)):
            offset = transform(_to_box(other), np.array(item.center))
            if (np.abs(offset) < np.array(other.size) / 2 - 0.005).all():
                return other
    return None


def _meeting(window: Floats, items: list[SceneObject]) -> list[SceneObject]:
    boxes = hull(object_corners(items), 0.1)
    meets = ((boxes[:, 0] <= window[1]) & (boxes[:, 1] >= window[0])).all(axis=1)
    return [items[at] for at in np.flatnonzero(meets) if takes_room(items[at])]


def _to_box(item: SceneObject) -> Floats:
    return np.linalg.inv(make_pose(item.center, item.orientation))


def _box_faces(item: SceneObject, middle: Floats, reach: float) -> Floats:
    """Points all over the faces of the part of a box that is within `reach` of `middle`."""
    half, offset = np.array(item.size or (0, 0, 0)) / 2, transform(_to_box(item), middle)
    lows, highs = (offset - reach).clip(-half, half), (offset + reach).clip(-half, half)
    axes = [np.linspace(a, b, int((b - a) / _BOX_STEP) + 2) for a, b in zip(lows, highs, strict=True)]
    faces = [
        np.stack(np.meshgrid(*(axis[[0, -1]] if n == flat else axis for n, axis in enumerate(axes))), axis=-1)
        for flat in range(3)
    ]
    points = np.concatenate([face.reshape(-1, 3) for face in faces])
    return transform(make_pose(item.center, item.orientation), points)


def _is_well_seen(item: SceneObject, points: Floats) -> bool:
    """Whether the points cover a fair share of the three faces of its box that one view can show."""
    if len(points) < _FEWEST_POINTS:
        return False
    a, b, c = item.size or (0, 0, 0)
    spacing = np.median(KDTree(points).query(points, 2)[0][:, 1])
    return bool(len(points) * spacing**2 >= 0.3 * (a * b + b * c + c * a))


def _without_strays(points: Floats) -> Floats:
    """Depth smears an edge into a thin trail behind it."""
    if len(points) < _FEWEST_POINTS:
        return points
    gaps = KDTree(points).query(points, 4)[0][:, -1]
    return np.compress(gaps <= 1.8 * np.median(gaps), points, axis=0)


def _unseen(seen: Floats, cameras: Floats) -> Floats:
    turned = fit_round(seen)
    points = turned.surface() if turned else _far_side(seen, cameras)
    return points[one_per_cell(points, _OF_OBJECT)]


def _far_side(seen: Floats, cameras: Floats) -> Floats:
    """The seen side, turned half round about the middle of its outline. That is exact for a can or a box."""
    flat = seen[:, :2] - seen[:, :2].mean(axis=0)
    if len(cameras):
        rays = cameras[:, :2] - seen[:, :2].mean(axis=0)
        # The nearest cameras saw the most.
        view = (rays / np.linalg.norm(rays, axis=1, keepdims=True).clip(0.5) ** 3).sum(axis=0)
    else:
        view = np.linalg.eigh(flat.T @ flat)[1][:, 0]
    across = flat @ (-view[1], view[0]) / max(float(np.linalg.norm(view)), 1e-9)
    ends = [seen[across < across.min() + 0.015], seen[across > across.max() - 0.015]]
    twice_middle = ends[0].mean(axis=0) + ends[1].mean(axis=0)
    return np.column_stack([twice_middle[:2] - seen[:, :2], seen[:, 2]])
