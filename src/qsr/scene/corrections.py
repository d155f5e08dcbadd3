"""A person's corrections, the same from the command line, from ROS and from Python."""

from collections.abc import Mapping
from typing import Any

from qsr.errors import InputError
from qsr.scene.operations import PERSON, Add, Edit, Remove
from qsr.scene.records import ObjectId, SceneObject, checked_object
from qsr.scene.renaming import kinds_kept
from qsr.scene.rules import pins
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import load_vocabulary

PLACE = {"kind": "place"}
"""The attributes of a named spot, where the mapper expects to see nothing."""


def new_object(fields: Mapping[str, Any], *, place: bool = False) -> SceneObject:
    """The object that `add_object` would add, but for its id. Raises InputError if it would be refused."""
    _require_name(fields)
    if place:
        fields = {**fields, "attributes": {**fields.get("attributes", {}), **PLACE}}
    return checked_object({"id": 0, **fields}, "cannot add the object")


def add_object(
    store: MapStore, fields: Mapping[str, Any], *, place: bool = False, reason: str = ""
) -> SceneObject:
    """Add an object with these fields pinned, under the next id unless they give one."""
    item = new_object(fields, place=place)
    if "id" not in fields:
        item = item.model_copy(update={"id": store.new_id()})
    return store.commit([Add(item, reason)], author=PERSON)[0].after or item


def edit_object(store: MapStore, id: ObjectId, fields: Mapping[str, Any], *, reason: str = "") -> SceneObject:
    """Set and pin these fields. An object that is given a name of its own still answers to its kind."""
    _require_name(fields)
    store.scene.refresh()
    changes = dict(fields)
    if (before := store.scene.get(id)) and isinstance(label := changes.get("label"), str):
        kinds = kinds_kept(before, label, load_vocabulary((), store.scene.terms))
        changes = {"alternatives": kinds, "pinned": pins([*before.pinned, *fields])} | changes
    store.commit([Edit(id, changes, reason)], author=PERSON)
    if (after := store.scene.get(id)) is None:
        raise InputError(f"object {id!r} has been removed")
    return after


def remove_object(
    store: MapStore, id: ObjectId, *, merged_into: ObjectId | None = None, reason: str = ""
) -> None:
    store.commit([Remove(id, merged_into, reason)], author=PERSON)


def _require_name(fields: Mapping[str, Any]) -> None:
    if isinstance(label := fields.get("label"), str) and not label.strip():
        raise InputError("the label is blank")
