"""A map's voxels and camera path, packed for the page."""

import json
import struct
from itertools import groupby
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from qsr.geometry.arrays import Floats
from qsr.geometry.cells import cell_keys, one_per_cell
from qsr.geometry.poses import levelling, transform, yaw_of
from qsr.scene import sensed
from qsr.scene.records import Keyframe
from qsr.scene.scene_map import SceneMap
from qsr.scene.surfaces import read_surfaces

MOST_POINTS = 600_000
_MID_WALL = 1.1
"""Metres. Lowered by this, a point is nearer to its own floor than to the next storey's."""


def packed_cloud(scene: SceneMap) -> bytes:
    """The length of a JSON header as a uint32, the header, and float32 x, y, z and rise for each point.

    Points are levelled and relative to the header's `origin`; rise is the height above their floor. They come
    in the order of its `groups`, each a kind of structure or an object. The ceiling is left out.
    """
    surfaces, level = read_surfaces(scene), levelling(scene.up)
    groups: list[dict[str, Any]] = [{"kind": kind} for kind in ("floor", "wall", "clutter")]
    groups += [{"kind": "object", "id": str(id)} for id in surfaces.of_object]
    stored = [surfaces.floor, surfaces.wall, surfaces.clutter, *surfaces.of_object.values()]
    parts, spacings = _thinned([transform(level, part) for part in stored], list(map(_spacing, stored)))
    for group, part, spacing in zip(groups, parts, spacings, strict=True):
        group.update(count=len(part), spacing=spacing)
    points = np.concatenate(parts)
    origin = points.mean(axis=0) if len(points) else np.zeros(3)
    # A height that has floor, which the mean of two storeys has not.
    floor = float(np.quantile(parts[0][:, 2], 0.25, method="lower")) if len(parts[0]) else None
    about = {"origin": origin.tolist(), "groups": groups, "floor": floor}
    header = json.dumps(about | _camera(scene, level)).encode()
    header += b" " * (-len(header) % 4)
    rows = np.column_stack([points - origin, _rise(points, parts[0])]).astype("<f4")
    return struct.pack("<I", len(header)) + header + rows.tobytes()


def _spacing(voxels: Floats) -> float:
    """Stored voxels are in the order of their grid, so the least step is its side."""
    steps = np.linalg.norm(np.diff(voxels[:200], axis=0), axis=1)
    return round(float(steps[steps > 0.005].min(initial=0.06)), 3)


def _thinned(parts: list[Floats], spacings: list[float]) -> tuple[list[Floats], list[float]]:
    for _ in range(12):  # Each part keeps a point, so enough of them would never fit.
        if (excess := sum(map(len, parts)) / MOST_POINTS) <= 1:
            break
        spacings = [spacing * max(1.3, excess**0.5) for spacing in spacings]
        parts = [part[one_per_cell(part, side)] for part, side in zip(parts, spacings, strict=True)]
    return parts, spacings


def _rise(points: Floats, floor: Floats) -> Floats:
    """Walls are cut by this and not by height, so that storeys and slopes open up alike."""
    if not len(floor):
        return np.zeros(len(points))
    floor = floor[one_per_cell(floor, 0.3)]
    _, firsts, cells = np.unique(cell_keys(points, 0.3), return_index=True, return_inverse=True)
    nearest = KDTree(floor).query(points[firsts] - (0, 0, _MID_WALL))[1]
    return np.asarray(points[:, 2] - floor[nearest[cells], 2])


def _camera(scene: SceneMap, level: Floats) -> dict[str, Any]:
    """A levelled path for each source, and where the last keyframe stood as x, y and yaw in the map."""
    keyframes: list[Keyframe] = []
    if scene.history is not None:
        with scene.history.reading() as database:
            keyframes = sensed.read_keyframes(database)
    paths = [
        transform(level, np.array([one.camera_to_world[:3, 3] for one in run])).round(3).tolist()
        for _, run in groupby(sorted(keyframes, key=lambda one: one.source), lambda one: one.source)
    ]
    if not keyframes:
        return {"paths": paths, "last_pose": None}
    last = keyframes[-1].camera_to_world
    x, y = last[:2, 3].tolist()
    return {"paths": paths, "last_pose": {"x": x, "y": y, "yaw": yaw_of(last[:, [2, 0, 1]] * (1, -1, -1))}}
