"""Gives a map whose scale is a guess its true one."""

import math
from dataclasses import replace

import numpy as np

from qsr.errors import InputError, MapError
from qsr.geometry.poses import levelling, make_pose, scaled_pose
from qsr.scene.folder import locked
from qsr.scene.operations import Edit
from qsr.scene.reasons import FRAME_MOVED
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore

_MOST_FACTOR = 20


def extent(scene: SceneMap, item: SceneObject, *, height: bool) -> float:
    """An object's height, or else its longest level side, in the map's present units."""
    size = np.array(item.size or (0, 0, 0))
    upward = np.abs(levelling(scene.up)[2] @ make_pose((0, 0, 0), item.orientation))[:3]
    length = float(size @ upward if height else np.delete(size, upward.argmax()).max())
    if length < 0.05:
        raise InputError(
            f"the {item.label!r:.60} (id {item.id!r:.60}) is {length:.2f} {'high' if height else 'long'} "
            "in the map, which is too little to measure by; choose a large object"
        )
    return length


def set_scale(store: MapStore, factor: float) -> None:
    """Multiply every length in the map, in one commit. After this, the map counts as being in metres."""
    with locked(store.path):  # A mapper would go on at the old scale.
        _multiply(store, factor)


def _multiply(store: MapStore, factor: float) -> None:
    scene = store.scene
    scene.refresh()
    if scene.scale == "measured":
        raise MapError(f"{store.path} is already in metres, from its poses or its depth")
    if not (math.isfinite(factor) and 1 / _MOST_FACTOR <= factor <= _MOST_FACTOR):
        raise InputError(f"that would make the map {factor:.3g} times as large; give the length in metres")
    edits, evidence = [], {}
    for item in scene:
        lengths = {"center": item.center, "size": item.size}
        scaled = {name: tuple(round(factor * x, 3) + 0.0 for x in v) for name, v in lengths.items() if v}
        edits.append(Edit(item.id, scaled, FRAME_MOVED))
        if old := store.evidence(item.id):
            evidence[item.id] = replace(old, points=old.points * factor, voxel_size=old.voxel_size * factor)
    store.commit(
        edits,
        author="scale",
        evidence=evidence,
        keyframes=[
            replace(k, camera_to_world=scaled_pose(k.camera_to_world, factor)) for k in store.keyframes()
        ],
        scaled_by=factor,
    )
