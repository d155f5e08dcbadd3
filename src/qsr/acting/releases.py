"""Where exactly to let go of a carried thing, from where the robot stands. The map's z must be up."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from qsr.acting.arm import Order, Verb
from qsr.acting.grasps import Grasp
from qsr.acting.hand import WAY_IN, room_round
from qsr.acting.reach import reaches_hand
from qsr.acting.shapes import points_within, shape_of
from qsr.acting.site import Site
from qsr.geometry.arrays import Floats
from qsr.geometry.boxes import hull
from qsr.geometry.cells import one_per_cell
from qsr.geometry.poses import transform, turn_about
from qsr.scene.extents import object_corners
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.surfaces import Surfaces

_STEP = 0.025
_TURNS = sorted((step * math.tau / 16 for step in range(-7, 9)), key=abs)
_OFF_LEVEL = 0.2
"""A planned height is a guess on a sofa or a bed."""
_FLAT = 0.045
"""The voxels of one level top lie up to this far apart in height."""
_INSIDE, _LARGEST_HOLE = 0.07, 0.1
_PATCH, _FEWEST_COLUMNS = 0.15, 8
"""A top must have been seen as a top: so many of its voxels lie so near the spot."""
_ROOM = 0.015
_MOST_HIDDEN = 0.15
_FOOT = 0.16
"""How far a foot may stand out, as a share of the height."""
_AROUND = 0.6


@dataclass(frozen=True, eq=False)
class Carried:
    """A thing in the hand. Poses and points are in the map's frame, as they were when it was taken."""

    id: ObjectId
    hand: Floats
    width: float
    opening: float
    points: Floats
    """(N, 3), with a guess at the sides that were not seen."""
    foot: Floats
    """The middle of its underside."""

    @classmethod
    def of(cls, site: Site, id: ObjectId, grasp: Grasp) -> "Carried":
        """From the site in which the grasp was found."""
        seen = site.surfaces.of_object.get(id)
        return cls.around(site.objects[id], seen, grasp.pose, grasp.width, grasp.opening)

    @classmethod
    def around(
        cls, item: SceneObject, seen: Floats | None, hand: Floats, width: float, opening: float
    ) -> "Carried":
        """From what a map keeps: the object where it was taken, and its (N, 3) points if it has any."""
        shape = shape_of(item, [], Surfaces(of_object={} if seen is None else {item.id: seen}))
        foot = np.append(hull(shape.points if shape.round else shape.seen).mean(axis=0)[:2], shape.bottom)
        return cls(item.id, hand, width, opening, shape.points, foot)


class Release(NamedTuple):
    order: Order
    motion: Floats
    """4x4: from where the thing was taken to where it comes to rest."""


class _Spot(NamedTuple):
    foot: Floats
    """Of the thing, as the fingers open."""
    rest: float
    """The height at which it ends."""
    cost: float


def find_release(
    site: Site,
    carried: Carried,
    bottom_center: ArrayLike,
    support: ObjectId | None = None,
    *,
    into: bool = False,
    within: float = 0.1,
) -> Release | None:
    """A safe place `within` so many metres of the planned one, on `support` or else the floor; or None.

    With `into`, the support is an open container, and the thing is let go over its middle.
    """
    planned = np.asarray(bottom_center, float)
    if support is not None and support not in site.objects:
        return None
    carried = _on_its_support(site, carried)
    if into and support is not None:
        spots = list(_over(site, carried, support))
    else:
        spots = sorted(_on(site, planned, support, within), key=lambda spot: spot.cost)
    if not spots:
        return None
    others, radii = _obstacles(site, carried.id, support, spots[0].foot)
    for spot in spots:
        for turn in _TURNS:
            motion = turn_about(carried.foot, turn, spot.foot - carried.foot)
            hand = motion @ carried.hand
            if not reaches_hand(site.robot, site.base, hand, site.solids.floor_height):
                continue
            if _is_clear(site, carried, motion, others, radii) and site.reaches(hand):
                motion[2, 3] += spot.rest - spot.foot[2]
                return Release(Order(Verb.PLACE, hand, carried.opening, carried.width), motion)
    return None


def _on_its_support(site: Site, carried: Carried) -> Carried:
    """A thing whose lowest part was hidden reaches down to what it stood on."""
    others = (points for id, points in site.surfaces.of_object.items() if id != carried.id)
    x, y, z = (np.vstack([site.surfaces.floor, *others]) - carried.foot).T
    heights = z[(np.hypot(x, y) < 0.2) & (z > -_MOST_HIDDEN) & (z < 0.03)]
    if len(heights) < 8 or (level := float(np.quantile(heights, 0.7))) > -0.03:
        return carried
    return replace(carried, foot=carried.foot + np.array([0, 0, level]))


def _on(site: Site, planned: Floats, support: ObjectId | None, within: float) -> Iterator[_Spot]:
    if not len(top := _top(site, planned, support)):
        return
    level = float(np.quantile(top[:, 2], 0.5, method="higher"))
    outline, tree = cv2.convexHull(top[:, :2].astype(np.float32)), KDTree(top[:, :2])
    is_mapped = support in site.surfaces.of_object or (support is None and len(site.solids.floor))
    steps = _STEP * np.arange(-(within // _STEP), within // _STEP + 1)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    for spot in planned[:2] + offsets[np.linalg.norm(offsets, axis=1) <= within + 1e-9]:
        if (inside := cv2.pointPolygonTest(outline, tuple(spot.tolist()), True)) < _INSIDE:
            continue
        cost = math.dist(spot, planned[:2]) + 2 * max(_INSIDE + 0.04 - inside, 0)
        if is_mapped:
            patch = top[tree.query_ball_point(spot, _PATCH)]
            if len(patch) < _FEWEST_COLUMNS or tree.query(spot)[0] > _LARGEST_HOLE or _has_a_step(patch):
                continue
            cost += 0.3 * float(np.mean(np.abs(patch[:, 2] - level) > _FLAT / 2))
        yield _Spot(np.append(spot, level), level, cost)


def _has_a_step(patch: Floats) -> bool:
    """Noise scatters a level top over two layers of voxels. At a step each layer keeps to its side."""
    is_off = np.abs(patch[:, 2] - np.quantile(patch[:, 2], 0.5, method="higher")) > _FLAT / 2
    if is_off.mean() < 0.15:
        return False
    return math.dist(patch[is_off, :2].mean(axis=0), patch[~is_off, :2].mean(axis=0)) > 0.7 * _PATCH


def _top(site: Site, planned: Floats, support: ObjectId | None) -> Floats:
    """The points of the level surface at the planned place, or the corners of one that is only a box."""
    if support is None:
        points = site.solids.floor
        if not len(points):
            square = _AROUND * np.array([(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)])
            return np.asarray(square + np.append(planned[:2], site.solids.floor_height))
    elif support in site.surfaces.of_object:
        points = site.surfaces.of_object[support]
    else:
        corners = object_corners([site.objects[support]])[0]
        return np.column_stack([corners[:, :2], np.full(8, min(planned[2], corners[:, 2].max()))])
    points = points[np.linalg.norm(points[:, :2] - planned[:2], axis=1) < _AROUND]
    # What has more of the support just above it is a side, and no top.
    tree = KDTree(points)
    is_bare = np.all([tree.query(np.add(points, (0, 0, rise)))[0] > 0.015 for rise in (0.04, 0.08)], axis=0)
    points = points[is_bare & (np.abs(points[:, 2] - planned[2]) < _OFF_LEVEL)]
    points = points[one_per_cell(points, 0.04)] if len(points) else points
    near = points[np.linalg.norm(points[:, :2] - planned[:2], axis=1) < 0.2, 2]
    level = np.quantile(near, 0.5, method="higher") if len(near) else math.inf
    return np.compress(np.abs(points[:, 2] - level) < _FLAT, points, axis=0)


def _over(site: Site, carried: Carried, container: ObjectId) -> Iterator[_Spot]:
    """Ever higher over its middle, unless it has a lid or is too narrow."""
    shape = shape_of(site.objects[container], [], site.surfaces)
    rim = float(np.quantile(shape.points[:, 2], 0.95))
    edge = shape.points[shape.points[:, 2] > rim - 0.03, :2].astype(np.float32)
    middle, sides, _ = cv2.minAreaRect(edge)
    radius = np.quantile(np.linalg.norm(carried.points[:, :2] - carried.foot[:2], axis=1), 0.95)
    below = shape.seen[np.linalg.norm(shape.seen[:, :2] - middle, axis=1) < 0.04, 2]
    rest = below.max(initial=shape.bottom) if container in site.surfaces.of_object else shape.bottom
    if radius < min(sides) / 2 - 0.01 and rest < rim - 0.03:
        yield from (_Spot(np.append(middle, rim + rise), rest, rise) for rise in (0.01, 0.04, 0.07))


def _obstacles(site: Site, id: ObjectId, support: ObjectId | None, foot: Floats) -> tuple[Floats, Floats]:
    window = hull(foot[None], _AROUND)
    window[:, 2] = foot[2] - 0.01, foot[2] + 1.2
    others = [item for item in site.objects.values() if item.id not in (id, support)]
    # What the mapper could not name may be the top itself, up to its thickness.
    above = site.surfaces.clutter[:, 2] > foot[2] + 0.03
    own = site.surfaces.of_object.get(support, np.empty((0, 3))) if support is not None else np.empty((0, 3))
    clutter = np.vstack([site.surfaces.clutter[above], own[own[:, 2] > foot[2] + _FLAT]])
    surfaces = Surfaces(wall=site.surfaces.wall, clutter=clutter, of_object=site.surfaces.of_object)
    groups, mapped = [points_within(window, others, surfaces)], surfaces.of_object
    groups += [_foot_of(mapped[item.id], foot[2]) for item in others if item.id in mapped]
    return np.vstack([points for points, _ in groups]), np.concatenate([radii for _, radii in groups])


def _foot_of(points: Floats, level: float) -> tuple[Floats, Floats]:
    """A tall neighbour such as a screen has a flat foot, which voxels do not tell from its support."""
    (_, _, low), (_, _, high) = box = hull(points)
    if not -_FLAT < low - level < 0.15:
        return np.empty((0, 3)), np.empty(0)
    central = points[
        np.linalg.norm((points - box.mean(axis=0))[:, :2], axis=1) < 0.2 * np.ptp(box, axis=0)[:2].max()
    ]
    under = central * (1, 1, 0) + (0, 0, level)
    under = under[one_per_cell(under, 0.04)]
    return under, np.full(len(under), _FOOT * min(high - level, 0.8))


def _is_clear(site: Site, carried: Carried, motion: Floats, others: Floats, radii: Floats) -> bool:
    """Whether the thing and the hand come down freely, and the open hand gets out."""
    thing, hand = transform(motion, carried.points), motion @ carried.hand
    outline = thing[one_per_cell(thing * (1, 1, 0), 0.01), :2]
    if np.linalg.norm(outline - site.base.position, axis=1).min() < site.robot.inner_radius + _ROOM:
        return False
    low = others[:, 2] - radii < thing[:, 2].max() + WAY_IN + _ROOM
    if (KDTree(outline).query(others[low, :2])[0] < radii[low] + _ROOM).any():
        return False
    for rise in (0, WAY_IN / 2, WAY_IN):
        local = (others - hand[:3, 3] - (0, 0, rise)) @ hand[:3, :3]
        if room_round(local, radii, site.robot, carried.opening) < 0:
            return False
    return True
