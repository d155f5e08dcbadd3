"""What a person's new name for an object or a room does, wherever they typed it."""

import math
from collections.abc import Iterable, Sequence

from qsr.errors import InputError
from qsr.scene.operations import Edit, Operation
from qsr.scene.records import SceneObject
from qsr.scene.rules import pins
from qsr.scene.vocabulary import Vocabulary


def checked_room_name(name: str, others: Iterable[str]) -> str:
    name = " ".join(name.split())
    if not name:
        raise InputError("a room's name cannot be empty")
    if name.casefold() in map(str.casefold, others):
        raise InputError(f"another room is called {name!r:.60}; rename that one first")
    return name


def room_renaming(members: Sequence[SceneObject], name: str, reason: str) -> list[Operation]:
    """Commit these as `PERSON`."""
    # One pin marks the name as a person's. It goes on what is least likely to move, since a pinned object
    # would keep the name when carried elsewhere.
    fixture = max(members, key=lambda item: math.prod(item.size or (0,)))
    return [
        Edit(item.id, {"room": name, "pinned": pins([*item.pinned, *["room"] * (item is fixture)])}, reason)
        for item in members
    ]


def kinds_kept(item: SceneObject, label: str, vocabulary: Vocabulary) -> dict[str, float]:
    """A chair called "Bob" is still a chair, but a mug called "teapot" was never a mug."""
    certain = [name for name, chance in item.alternatives.items() if chance >= 1 and "label" in item.pinned]
    known = vocabulary.find_head(item.label)
    kinds = certain or ([known.name] if known else [] if "label" in item.pinned else [item.label])
    if head := vocabulary.find_head(label):
        # "Guest chair" leaves an armchair an armchair; plain "chair" may be saying that it is not one.
        is_own_name = vocabulary.find(label) is None
        kinds = [
            kind for kind in kinds if is_own_name and kind != head.name and vocabulary.is_a(kind, head.name)
        ]
    return {kind: 1.0 for kind in kinds if kind != label}
