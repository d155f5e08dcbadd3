"""What happened to an object: one operation, or the sum of several."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from qsr.scene.operations import Change, Remove
from qsr.scene.reasons import DUPLICATE, FRAME_MOVED, RETRACTED, SEEN_BETTER
from qsr.scene.records import ObjectId, SceneObject, differing_fields

Kind = Literal["added", "removed", "moved", "edited", "refined", "merged", "retracted", "frame moved"]

IN_THE_WORLD: tuple[Kind, ...] = ("added", "removed", "moved", "edited")
"""The other kinds only improve the map."""
_LEAST_MOVE = 0.03


@dataclass(frozen=True)
class Event:
    kind: Kind
    revision: int
    time: float
    author: str
    reason: str
    before: SceneObject | None
    after: SceneObject | None
    merged_into: ObjectId | None = None
    old_frame: bool = False
    """Its positions are in an earlier frame, whose motion to the present one is not known."""

    @classmethod
    def of(cls, change: Change) -> "Event":
        operation = change.operation
        heir = operation.merged_into if isinstance(operation, Remove) else None
        kind = _kind(change, heir)
        sides = change.before, change.after
        return cls(kind, change.revision, change.time, change.author, operation.reason, *sides, heir)

    @property
    def object(self) -> SceneObject:
        item = self.after or self.before
        assert item is not None
        return item

    @property
    def fields(self) -> dict[str, Any]:
        """The new values, if the object is there on both sides."""
        return differing_fields(self.before, self.after) if self.before and self.after else {}

    def to_dict(self) -> dict[str, Any]:
        before, after = (item and item.model_dump(mode="json") for item in (self.before, self.after))
        return {"id": self.object.id, **vars(self), "before": before, "after": after}


def _kind(change: Change, heir: ObjectId | None) -> Kind:
    reason = change.operation.reason
    if change.before is None:
        return "added"
    if change.after is None:
        if heir is not None or reason == DUPLICATE:
            return "merged"
        return "retracted" if reason == RETRACTED else "removed"
    if reason == FRAME_MOVED:
        return "frame moved"
    if reason == SEEN_BETTER:
        return "refined"
    return "moved" if _apart(change.before, change.after) else "edited"


def _apart(before: SceneObject, after: SceneObject) -> bool:
    return math.dist(before.center, after.center) > _LEAST_MOVE


def by_object(events: Iterable[Event]) -> list[list[Event]]:
    """Each object's events, without moves of the frame."""
    stories: dict[str, list[Event]] = {}
    for event in events:
        if event.kind != "frame moved":
            stories.setdefault(str(event.object.id), []).append(event)
    return list(stories.values())


def net(story: Sequence[Event]) -> Event | None:
    """The sum of one object's events, credited to the last that matters. None if they cancel out."""
    before, after = story[0].before, story[-1].after
    telling = [event for event in story if event.kind != "refined"]
    total = replace((telling or story)[-1], before=before, after=after, old_frame=story[0].old_frame)
    if before is None or after is None:
        return None if before is after else replace(total, kind="added" if after else total.kind)
    # Removed and put back, it may differ in anything.
    returned = any(event.before is None for event in story)
    if _apart(before, after) and (returned or any(event.kind == "moved" for event in story)):
        return replace(total, kind="moved")
    differing = total.fields.keys()
    if differing & {name for event in telling for name in event.fields} - {"center", "orientation"}:
        return replace(total, kind="edited")
    touched = returned or differing & {name for event in story for name in event.fields}
    return replace(total, kind="refined") if differing and touched else None
