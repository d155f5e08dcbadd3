"""Gives a map, or what it holds, in another frame."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from qsr.geometry.arrays import Floats
from qsr.geometry.cells import one_per_cell
from qsr.geometry.poses import levelling, transform
from qsr.mapping.parts import STRUCTURE_SPACING, TILE
from qsr.scene.operations import Change, Edit
from qsr.scene.reasons import FRAME_MOVED
from qsr.scene.records import Evidence, SceneObject
from qsr.scene.sensed import Cell
from qsr.scene.store import MapStore

STRUCTURE_KINDS = ("floor", "wall", "ceiling")


def move_map(store: MapStore, motion: Floats) -> list[Change]:
    """Apply `motion` to all that the map holds, in one commit."""
    objects = list(store.scene)
    structure: dict[tuple[str, Cell], Floats] = {}
    for kind in STRUCTURE_KINDS:
        structure |= replacing_chunks(store, kind, transform(motion, store.structure(kind)))
    return store.commit(
        [Edit(item.id, moved_fields(item, motion), FRAME_MOVED) for item in objects],
        author="localiser",
        evidence={item.id: moved_evidence(e, motion) for item in objects if (e := store.evidence(item.id))},
        keyframes=[replace(k, camera_to_world=motion @ k.camera_to_world) for k in store.keyframes()],
        structure=structure,
        structure_voxel_size=STRUCTURE_SPACING,
    )


def moved_fields(item: SceneObject, motion: Floats) -> dict[str, Any]:
    turn = Rotation.from_matrix(motion[:3, :3]) * Rotation.from_quat(item.orientation)
    return {
        "center": tuple((transform(motion, np.array(item.center, float)).round(3) + 0.0).tolist()),
        "orientation": tuple((turn.as_quat().round(4) + 0.0).tolist()),
    }


def moved_evidence(evidence: Evidence, motion: Floats) -> Evidence:
    return replace(evidence, points=transform(motion, evidence.points))


def replacing_chunks(store: MapStore, kind: str, points: Floats) -> dict[tuple[str, Cell], Floats]:
    """The chunks that make `points` all the structure of this kind."""
    to_level = levelling(store.scene.up)
    old = transform(to_level, store.structure(kind))
    chunks: dict[tuple[str, Cell], Floats] = {}
    # A stored point is the middle of its voxel, which may lie just over the edge of its chunk.
    for nudge in product((-STRUCTURE_SPACING, STRUCTURE_SPACING), repeat=3):
        nudged = old + nudge
        for x, y, z in (nudged[one_per_cell(nudged, TILE)] // TILE).astype(int).tolist():
            chunks[kind, (x, y, z)] = np.empty((0, 3))
    cells, which = np.unique((transform(to_level, points) // TILE).astype(int), axis=0, return_inverse=True)
    groups = np.split(points[np.argsort(which.ravel())], np.cumsum(np.bincount(which.ravel())))
    return chunks | {
        (kind, (x, y, z)): group for (x, y, z), group in zip(cells.tolist(), groups, strict=False)
    }
