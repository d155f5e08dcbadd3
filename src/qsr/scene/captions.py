"""What a vision-language model wrote of each object, which the mapper's reviews must leave standing."""

import json
import re
from dataclasses import asdict, dataclass, replace
from typing import Any

from qsr.scene.database import Database
from qsr.scene.records import ObjectId, SceneObject


@dataclass(frozen=True)
class Caption:
    model: str
    keyframes: list[int]
    """Of the views that it was shown."""
    description: str = ""
    """Empty where the views agreed on nothing."""
    label: str = ""
    """Empty unless it corrected the mapper's."""


def read_caption(database: Database, id: ObjectId) -> Caption | None:
    stored = database.value("SELECT caption FROM objects WHERE key = ?", str(id))
    return None if stored is None else Caption(**json.loads(stored))


def write_caption(database: Database, id: ObjectId, caption: Caption) -> None:
    database.run("UPDATE objects SET caption = ? WHERE key = ?", json.dumps(asdict(caption)), str(id))


def sparing_caption(database: Database, item: SceneObject, changes: dict[str, Any]) -> dict[str, Any]:
    """A review's changes, less those to a caption that still stands: one that was undone holds nothing."""
    if (caption := read_caption(database, item.id)) is None:
        return changes
    changes = dict(changes)
    if caption.label == item.label and "label" in changes:
        if "description" in changes:
            changes["description"] = renamed(changes["description"], changes["label"], item.label)
        # The review's attributes are those of the name that it would give.
        for name in ("label", "confidence", "alternatives", "attributes"):
            changes.pop(name, None)
    if caption.description and caption.description == item.description:
        changes.pop("description", None)
        if "label" in changes and "description" not in item.pinned:  # It would contradict the new name.
            changes["description"] = renamed(item.description, item.label, changes["label"])
            write_caption(database, item.id, replace(caption, description=changes["description"]))
    return changes


def renamed(description: str, old: str, new: str) -> str:
    def name(found: re.Match[str]) -> str:
        return new[:1].upper() + new[1:] if found.start() == 0 else new

    return re.sub(rf"(?i)\b{re.escape(old)}\b", name, description, count=1)
