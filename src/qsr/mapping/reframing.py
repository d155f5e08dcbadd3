"""Gives a map, or what it holds, in another frame."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import levelling, transform
from qsr.scene.joints import joints_in
from qsr.scene.operations import Change, Edit
from qsr.scene.reasons import FRAME_MOVED
from qsr.scene.records import Evidence, SceneObject
from qsr.scene.store import MapStore


def level_to_map(store: MapStore) -> Floats:
    """Level coordinates have z up, and stay as they are when the map's frame moves."""
    return store.sensed_to_map @ levelling(store.scene.up).T


def move_map(store: MapStore, motion: Floats) -> list[Change]:
    """Apply `motion` to all that the map holds, in one commit."""
    store.scene.refresh()
    edits = [Edit(item.id, moved_fields(item, motion), FRAME_MOVED) for item in store.scene]
    return store.commit(edits, author="localiser", frame_motion=motion)


def moved_fields(item: SceneObject, motion: Floats) -> dict[str, Any]:
    turn = Rotation.from_matrix(motion[:3, :3]) * Rotation.from_quat(item.orientation)
    joints = {name: str(joint.moved(motion)) for name, joint in joints_in(item.attributes).items()}
    return {
        **({"attributes": item.attributes | joints} if joints else {}),
        "center": tuple((transform(motion, np.array(item.center, float)).round(3) + 0.0).tolist()),
        "orientation": tuple((turn.as_quat().round(4) + 0.0).tolist()),
    }


def moved_evidence(evidence: Evidence, motion: Floats) -> Evidence:
    return replace(evidence, points=transform(motion, evidence.points))
