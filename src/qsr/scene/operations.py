"""ADD, EDIT and REMOVE: the only ways to change a map."""

from dataclasses import dataclass
from typing import Any

from qsr.scene.records import ObjectId, SceneObject

PERSON = "person"
"""The author whose edits pin the fields they set."""


@dataclass(frozen=True)
class Add:
    object: SceneObject
    reason: str = ""


@dataclass(frozen=True)
class Edit:
    id: ObjectId
    changes: dict[str, Any]
    """New values of `SceneObject` fields."""
    reason: str = ""


@dataclass(frozen=True)
class Remove:
    id: ObjectId
    merged_into: ObjectId | None = None
    """For a duplicate, the object that `id` becomes an alias of."""
    reason: str = ""


Operation = Add | Edit | Remove


@dataclass(frozen=True)
class Change:
    """A committed operation, with the object on either side of it."""

    revision: int
    author: str
    time: float
    operation: Operation
    before: SceneObject | None
    after: SceneObject | None
