"""From recordings of two states to joints on a map's objects."""

from collections.abc import Iterable

import numpy as np

from qsr.errors import RecordingError
from qsr.frames.frame import Frame
from qsr.geometry.boxes import hull
from qsr.mapping.articulation import find_joints
from qsr.mapping.view import View
from qsr.scene.extents import object_corners
from qsr.scene.joints import Joint, with_joint
from qsr.scene.operations import Edit
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import load_vocabulary

_MOST_VIEWS = 24
_RANGE = 3.0
_NEAR = 0.2
_JOINTED = (
    "door",
    "drawer",
    "cabinet",
    "dresser",
    "nightstand",
    "wardrobe",
    "desk",
    "tv stand",
    "countertop",
    "appliance",
    "window",
    "gate",
    "safe",
    "locker",
)


def articulate(
    store: MapStore, first: Iterable[Frame], second: Iterable[Frame]
) -> list[tuple[ObjectId | None, Joint]]:
    """Each joint, with the object that now has it as an attribute. Poses must be in the map's frame.

    Where nothing near is of a kind that opens, or a person has pinned its attributes, the id is None.
    """
    joints = find_joints(_views(first, "first"), _views(second, "second"))
    store.scene.refresh()
    is_a = load_vocabulary(extra_terms=store.scene.terms).is_a
    items = [item for item in store.scene if any(is_a(item.label, kind) for kind in _JOINTED)]
    found: list[tuple[ObjectId | None, Joint]] = []
    for joint in joints:
        owner = _owner(items, joint)
        if owner is None or "attributes" in owner.pinned:
            found.append((None, joint))
            continue
        attributes = with_joint(store.scene.objects[owner.id].attributes, joint)
        store.commit(
            [Edit(owner.id, {"attributes": attributes}, "seen in two states")], author="articulation"
        )
        found.append((owner.id, joint))
    return found


def _views(frames: Iterable[Frame], which: str) -> list[View]:
    posed = [(frame, pose) for frame in frames if (pose := frame.camera_to_world) is not None]
    posed = posed[:: len(posed) // _MOST_VIEWS + 1]
    views = [View.of(frame.load(), pose, frame.stamp, _RANGE) for frame, pose in posed]
    if not any(view.depth.any() for view in views):
        raise RecordingError(f"the {which} state has no frame with a pose and depth within {_RANGE:g} m")
    return views


def _owner(items: list[SceneObject], joint: Joint) -> SceneObject | None:
    if not items:
        return None
    low, high = hull(object_corners(items)).swapaxes(0, 1)
    gaps = np.linalg.norm(np.maximum(low - joint.point, joint.point - high).clip(0), axis=1)
    # Of a door and the cupboard that it is in, the door.
    best = int((gaps + 0.01 * np.linalg.norm(high - low, axis=1)).argmin())
    return items[best] if gaps[best] < _NEAR else None
