"""Writes what the arm has done into the map, though a mapper may have seen some of it first."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import make_pose, quaternion_of
from qsr.mapping.nearby import overlap
from qsr.mapping.reframing import moved_evidence, moved_fields
from qsr.scene.holding import GRIP, HELD_BY, ROBOT, unheld
from qsr.scene.operations import Add, Edit, Operation, Remove
from qsr.scene.reasons import CARRIED
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore

AUTHOR = "task"
_SAME_THING = 0.25


@dataclass(frozen=True, eq=False)
class Grip:
    hand: Floats
    """4x4, to the map's frame, round the object where the map has it."""
    width: float
    opening: float

    def text(self, item: SceneObject) -> str:
        """Relative to its box, so that it stays true if the map's frame moves."""
        pose = np.linalg.inv(make_pose(item.center, item.orientation)) @ self.hand
        return " ".join(f"{n:.4f}" for n in (*pose[:3, 3], *quaternion_of(pose), self.width, self.opening))

    @classmethod
    def of(cls, item: SceneObject) -> "Grip | None":
        try:
            x, y, z, qx, qy, qz, qw, width, opening = map(float, item.attributes.get(GRIP, "").split())
            hand = make_pose(item.center, item.orientation) @ make_pose((x, y, z), (qx, qy, qz, qw))
        except ValueError:
            return None
        return cls(hand, width, opening) if np.isfinite([*hand.flat, width, opening]).all() else None


class Effect:
    """Make it before the arm moves, and call one method after."""

    def __init__(self, store: MapStore, id: ObjectId) -> None:
        self._store, self.item, self.evidence = store, store.scene.objects[id], store.evidence(id)
        self._known = set(store.scene.objects)

    def picked(self, grip: Grip) -> None:
        held = {HELD_BY: ROBOT, GRIP: grip.text(self.item)}
        self._commit(np.eye(4), {"attributes": self.item.attributes | held})

    def moved(self, motion: Floats, room: str | None, holder: str = "") -> None:
        attributes = unheld(self.item.attributes) | ({HELD_BY: holder} if holder else {})
        # The sentence says where it stood.
        told = {} if self.evidence is None or "description" in self.item.pinned else {"description": ""}
        self._commit(motion, {"attributes": attributes, "room": room, **told})

    def let_go(self) -> None:
        """It is not in the hand after all. The camera will tell whether it is where it was."""
        self._commit(np.eye(4), {"attributes": unheld(self.item.attributes)})

    def _commit(self, motion: Floats, changes: dict[str, Any]) -> None:
        scene, id = self._store.scene, self.item.id
        changes |= moved_fields(self.item.model_copy(update=changes), motion) | {"size": self.item.size}
        after = self.item.model_copy(update=changes)
        scene.refresh()
        operations: list[Operation] = [
            Edit(id, changes, CARRIED) if id in scene.objects else Add(after, CARRIED)
        ]
        operations += [
            Remove(twin.id, id, CARRIED)
            for twin in scene
            if twin.id not in self._known and overlap(twin, after) > _SAME_THING
        ]
        evidence = {id: moved_evidence(self.evidence, motion)} if self.evidence else None
        self._store.commit(operations, author=AUTHOR, evidence=evidence)
