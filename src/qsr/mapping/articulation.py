"""Finds what has swung or slid between two sets of views, and about which axis. Any frame will do."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from qsr.geometry.arrays import Floats, Mask
from qsr.geometry.cells import one_per_cell
from qsr.geometry.poses import transform
from qsr.mapping.view import View
from qsr.scene.joints import Joint

_SPACING, _THICKNESS = 0.02, 0.015
_APART = 0.12
_FEWEST_POINTS = 40
_MOST_PLANES = 4
_PARALLEL = math.radians(10)
_LEAST_SLIDE = 0.05
_WIDEST_DOOR = 1.5
_LEAST_FIT = 0.25


class _Plane(NamedTuple):
    normal: Floats
    points: Floats

    @property
    def middle(self) -> Floats:
        middle: Floats = self.points.mean(axis=0)
        return middle


class _State(NamedTuple):
    views: Sequence[View]
    surface: Floats
    changed: Floats
    """What the other state's views see through."""


def find_joints(first: Sequence[View], second: Sequence[View]) -> list[Joint]:
    """The two states may come in either order. A change that no joint explains gives none."""
    states = [_state(first, second), _state(second, first)]
    changed = np.vstack([state.changed for state in states])
    if not len(changed):
        return []
    pairs = KDTree(changed).query_pairs(_APART, output_type="ndarray")
    links = coo_matrix((np.ones(len(pairs)), pairs.T), (len(changed),) * 2)
    clumps = np.split(connected_components(links, directed=False)[1], [len(states[0].changed)])
    joints, lone = [], (list[_State](), list[_State]())
    for clump in np.flatnonzero(np.bincount(np.concatenate(clumps)) >= _FEWEST_POINTS):
        parts = [s._replace(changed=s.changed[own == clump]) for s, own in zip(states, clumps, strict=True)]
        # More of an open part stands where there was nothing.
        closed, opened = sorted(parts, key=lambda state: len(state.changed))
        if joint := _best(_guesses(closed, opened), closed, opened):
            joints.append(joint)
        else:
            lone[opened is parts[1]].append(opened)
    # A sliding door changes only at its two ends, which lie apart.
    for one, other in product(*(side[:_MOST_PLANES] for side in lone)):
        joints += filter(None, [_best(_sideways(one, other), one, other)])
    return joints


def _best(guesses: Iterable[Joint], closed: _State, opened: _State) -> Joint | None:
    fits = ((_fit(joint, closed, opened), joint) for joint in guesses)
    fit, joint = max(fits, key=lambda pair: pair[0], default=(0, None))
    return joint if fit >= _LEAST_FIT else None


def _state(views: Sequence[View], others: Sequence[View]) -> _State:
    clouds = [transform(v.camera_to_level, v.camera.unproject(v.depth)[v.depth > 0]) for v in views]
    points = np.concatenate(clouds)
    points = points[one_per_cell(points, _SPACING)]
    # Depth leaves stray points at edges, which its own other views see through as well.
    points = points[~_verdicts(views, points)[1]]
    return _State(views, points, points[_verdicts(others, points)[1]])


def _verdicts(views: Sequence[View], points: Floats) -> tuple[Mask, Mask]:
    """Whether each point is on a surface that the views show, and whether it is in their free space."""
    found, missed = np.zeros((2, len(points)), np.intp)
    for view in views:
        sighting = view.sight(points)
        found[sighting.index[np.abs(sighting.gap) < 1]] += 1
        missed[sighting.index[view.sees_through(sighting)]] += 1
    is_free = missed > found
    return (found > 0) & ~is_free, is_free


def _planes(points: Floats) -> Iterator[_Plane]:
    """The largest first, by RANSAC."""
    rng = np.random.default_rng(0)
    while len(points) >= _FEWEST_POINTS:
        a, b, c = points[rng.integers(len(points), size=(3, 200))]
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-9)
        near = (np.abs(points @ normals.T - (a * normals).sum(axis=1)) < _THICKNESS) & normals.any(axis=1)
        own = near[:, near.sum(axis=0).argmax()]
        if own.sum() < _FEWEST_POINTS:
            return
        spread, directions = np.linalg.eigh(np.cov(points[own].T))
        if spread[1] > _THICKNESS**2:  # A strip lies in many planes.
            yield _Plane(directions[:, 0], points[own])
        points = points[~own]


def _guesses(closed: _State, opened: _State) -> Iterator[Joint]:
    """One for each face of the open part and each face that it may have been."""
    if not len(opened.changed):
        return
    # An open drawer hides where its front was, so the faces round that place stand in for it.
    nearby = closed.surface[KDTree(opened.changed).query(closed.surface, distance_upper_bound=0.25)[0] < 1]
    before = [plane for points in (closed.changed, nearby) for plane in islice(_planes(points), _MOST_PLANES)]
    for old, new in product(before, islice(_planes(opened.changed), _MOST_PLANES)):
        normal = new.normal * np.copysign(1, new.normal @ old.normal)
        angle = math.acos(min(float(normal @ old.normal), 1))
        mean = (normal + old.normal) / np.linalg.norm(normal + old.normal)
        way = mean * ((new.middle - old.middle) @ mean)
        # A board that has merely gone would fit too, folded onto the floor or a wall.
        if angle > _PARALLEL and len(closed.changed) >= _FEWEST_POINTS / 2:
            yield from _hinges(old, new._replace(normal=normal), angle)
        elif angle <= _PARALLEL and (travel := float(np.linalg.norm(way))) >= _LEAST_SLIDE:
            yield Joint("slide", way / travel, new.middle - way, travel)
    yield from _sideways(closed, opened)


def _sideways(closed: _State, opened: _State) -> Iterator[Joint]:
    """Within its own plane: by the width of the strip that it uncovered, unless it has cleared its place."""
    for old, new in product(*(islice(_planes(state.changed), 1) for state in (closed, opened))):
        shift = new.middle - old.middle
        way = shift - old.normal * (shift @ old.normal)
        is_flush = abs(old.normal @ new.normal) > math.cos(_PARALLEL) and math.dist(way, shift) < _LEAST_SLIDE
        # The strips may be seen only in part, so their long edges tell the way better than their middles.
        edge = np.linalg.eigh(np.cov(old.points.T))[1][:, -1]
        way = way - edge * (way @ edge) * (abs(way @ edge) < 0.5 * np.linalg.norm(way))
        if is_flush and _LEAST_SLIDE <= (apart := float(np.linalg.norm(way))) < _WIDEST_DOOR:
            is_joined = _verdicts(closed.views, old.points + way / 2)[0].mean() > 0.5
            travel = float(np.ptp(old.points @ way)) / apart if is_joined else apart
            yield Joint("slide", way / apart, old.middle + shift / 2, travel)


def _hinges(old: _Plane, new: _Plane, angle: float) -> Iterator[Joint]:
    """About the line where the planes meet, by either of the angles between them."""
    axis = np.cross(old.normal, new.normal) / math.sin(angle)
    rows = np.array([old.normal, new.normal, axis])
    point = np.linalg.solve(rows, (rows * [old.middle, new.middle, new.middle]).sum(axis=1))
    # A door has its hinge at its edge. What has turned about some other line has been moved.
    if np.linalg.norm(np.cross(new.points - point, axis), axis=1).min() < 2 * _APART:
        yield Joint("hinge", axis, point, math.degrees(angle))
        yield Joint("hinge", -axis, point, 180 - math.degrees(angle))


def _fit(joint: Joint, closed: _State, opened: _State) -> float:
    """The share of the change that it puts onto the other state's surface, less what it puts in thin air."""
    motion = np.eye(4)
    if joint.kind == "hinge":
        motion[:3, :3] = Rotation.from_rotvec(joint.axis * joint.travel, degrees=True).as_matrix()
        motion[:3, 3] = joint.point - motion[:3, :3] @ joint.point
    else:
        motion[:3, 3] = joint.axis * joint.travel
    found, free = np.hstack(
        [
            _verdicts(opened.views, transform(motion, closed.changed)),
            _verdicts(closed.views, transform(np.linalg.inv(motion), opened.changed)),
        ]
    )
    return float(found.mean() - 3 * free.mean())
