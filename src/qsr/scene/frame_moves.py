"""The motions that took a map into a new frame, by which old positions stay comparable with new ones."""

import json
from collections.abc import Sequence

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.scene.database import Database
from qsr.scene.extents import object_centers, object_corners
from qsr.scene.operations import Change
from qsr.scene.reasons import FRAME_MOVED
from qsr.scene.records import SceneObject

_SAMPLE = 200
_WORST_FIT = 0.1
"""Metres. Beyond it, the objects did not move as one."""


def note(database: Database, changes: Sequence[Change]) -> None:
    """Keep the motion of a commit that moved the frame. Call it inside that commit's transaction."""
    moves = [change for change in changes if change.operation.reason == FRAME_MOVED]
    if pairs := [(c.before, c.after) for c in moves[:: len(moves) // _SAMPLE + 1] if c.before and c.after]:
        before, after = zip(*pairs, strict=True)
        boxed = [bool(old.size) and old.size == new.size for old, new in pairs]
        motion = _fitted(_landmarks(before, boxed), _landmarks(after, boxed))
        blob = None if motion is None else motion.astype("<f8").tobytes()
        database.run("INSERT INTO frame_moves VALUES (?, ?)", moves[0].revision, blob)


def _landmarks(objects: Sequence[SceneObject], boxed: Sequence[bool]) -> Floats:
    """Corners let a single box show the turn."""
    boxes = [item for item, has_box in zip(objects, boxed, strict=True) if has_box]
    return np.concatenate([object_centers(objects), object_corners(boxes).reshape(-1, 3)])


def _fitted(old: Floats, new: Floats) -> Floats | None:
    motion, kept = np.eye(4), np.ones(len(old), bool)
    for _ in range(3):  # Again without the worst, which a pinned field may have held back.
        start, end = old[kept].mean(axis=0), new[kept].mean(axis=0)
        left, spread, right = np.linalg.svd((new[kept] - end).T @ (old[kept] - start))
        if spread[1] < 1e-6:
            return None
        rotation = left @ np.diag([1, 1, np.sign(np.linalg.det(left @ right))]) @ right
        motion[:3, :3], motion[:3, 3] = rotation, end - rotation @ start
        errors = np.linalg.norm(old @ rotation.T + motion[:3, 3] - new, axis=1)
        kept = errors <= max(2 * float(np.median(errors)), 0.01)
    return motion if np.median(errors) < _WORST_FIT else None


def fold(database: Database, before: int) -> None:
    """Drop the moves before the one at this revision, and give the older log in the frame they led to."""
    moves = FrameMoves(database, before)
    if not moves.reach(0):
        return
    database.run("DELETE FROM operations WHERE revision < ? AND reason = ?", before, FRAME_MOVED)
    rows = database.run(
        "SELECT revision, kind, undo FROM operations WHERE revision < ? AND undo != ''", before
    )
    for revision, kind, undo in rows.fetchall():
        fields = json.loads(undo)
        placed = {"center", "orientation"} & (
            fields.keys() | ({"orientation"} if kind == "remove" else set())
        )
        stand_in = {"id": 0, "label": "object", "center": (0, 0, 0), "size": (1, 1, 1)}
        item = SceneObject.model_validate(stand_in | {name: fields[name] for name in placed & fields.keys()})
        fields |= {name: getattr(moves.carried(item, revision), name) for name in placed}
        database.run("UPDATE operations SET undo = ? WHERE revision = ?", json.dumps(fields), revision)
    database.run("DELETE FROM frame_moves WHERE revision < ?", before)


class FrameMoves:
    """Make it inside a transaction."""

    def __init__(self, database: Database, before: int = 2**62) -> None:
        """With `before`, the frame just before that revision counts as the present one."""
        self._to_present: list[tuple[int, Floats | None]] = []
        """Newest first: the motion from the frame before that revision."""
        total: Floats | None = np.eye(4)
        rows = database.run(
            "SELECT revision, old_to_new FROM frame_moves WHERE revision < ? ORDER BY revision DESC", before
        )
        for revision, blob in rows:
            total = None if total is None or not blob else total @ np.frombuffer(blob, "<f8").reshape(4, 4)
            self._to_present.append((revision, total))

    def reach(self, revision: int) -> bool:
        """Whether what this revision logged can be given in the present frame."""
        return all(motion is not None for moved, motion in self._to_present if moved > revision)

    def carried(self, item: SceneObject | None, revision: int) -> SceneObject | None:
        """An object that `revision` logged, in the present frame if that is in reach."""
        motion = next((motion for moved, motion in reversed(self._to_present) if moved > revision), None)
        if item is None or motion is None:
            return item
        from scipy.spatial.transform import Rotation  # Slow to import, and few maps ever move.

        center = motion[:3, :3] @ item.center + motion[:3, 3]
        update = {"center": tuple((center.round(3) + 0.0).tolist())}
        if item.size:
            turn = Rotation.from_matrix(motion[:3, :3]) * Rotation.from_quat(item.orientation)
            update["orientation"] = tuple((turn.as_quat().round(4) + 0.0).tolist())
        return item.model_copy(update=update)
