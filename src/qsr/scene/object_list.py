"""Objects as JSON: `{"objects": [{"id", "label", "center", ...}]}`."""

import json
from collections.abc import Iterable, Mapping
from typing import get_args

from qsr.errors import InputError
from qsr.scene.records import FIELDS, Axes, Scale, SceneObject, checked_axes, checked_object

MAX_OBJECTS = 500_000
MAX_JSON_VALUES = 50 * MAX_OBJECTS
SPELLINGS = {"centre": "center", "position": "center", "colour": "color"}

# Later keys win, so a field's own name overrides its other spellings.
_FIELD_OF_KEY = SPELLINGS | {name: name for name in FIELDS}


def objects_from_dicts(entries: Iterable[object]) -> list[SceneObject]:
    """Check each entry. Keys that are not fields are ignored, and null stands for the default."""
    objects: list[SceneObject] = []
    positions: dict[str, int] = {}
    for position, entry in enumerate(entries):
        where = f"objects[{position}]"
        if not isinstance(entry, Mapping):
            raise InputError(f"{where} should have an id, a label and a center (found {entry!r:.60})")
        fields = {name: entry[key] for key, name in _FIELD_OF_KEY.items() if entry.get(key) is not None}
        if isinstance(fields.get("id"), bool):
            raise InputError(f"{where}: id should be a whole number or text")
        item = checked_object(fields, f"{where} (id {fields['id']!r:.60})" if "id" in fields else where)
        first = positions.setdefault(str(item.id), position)
        if first != position:
            raise InputError(f"{where} repeats the id {item.id!r} of objects[{first}]")
        objects.append(item)
    return objects


def parse_object_list(text: str) -> tuple[list[SceneObject], Axes]:
    # Counted first, because parsed values take many times the memory of their text.
    if sum(map(text.count, ",[{")) > MAX_JSON_VALUES:
        raise InputError(f"more JSON values than the limit of {MAX_JSON_VALUES:,}")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        hint = "; a file holds one map, so give JSON Lines one line at a time" * (error.msg == "Extra data")
        raise InputError(f"line {error.lineno}, column {error.colno}: not JSON ({error.msg}){hint}") from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or has a number that is too long") from None
    if isinstance(document, list):
        document = {"objects": document}
    if not isinstance(document, dict) or not isinstance(document.get("objects"), list):
        raise InputError('expected {"objects": [{"id", "label", "center", "size"}, ...]}')
    if len(document["objects"]) > MAX_OBJECTS:
        raise InputError(f"{len(document['objects']):,} objects are more than the limit of {MAX_OBJECTS:,}")
    usual = Axes()
    axes = checked_axes(
        document.get("frame") or usual.frame,
        document.get("up") or usual.up,
        # Other tools' lists may mean something else by this key.
        scale if (scale := document.get("scale")) in get_args(Scale) else usual.scale,
    )
    return objects_from_dicts(document["objects"]), axes
