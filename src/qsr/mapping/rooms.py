"""The operations that put each object in its room and on its storey, and that rename a room."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import levelling, transform
from qsr.mapping.rooms_layout import Spaces
from qsr.mapping.rooms_names import UNNAMED, is_generated, kind_of, room_names
from qsr.mapping.rooms_storeys import storey_levels, storey_of
from qsr.scene.extents import object_corners
from qsr.scene.operations import Edit, Operation
from qsr.scene.records import SceneObject
from qsr.scene.renaming import checked_room_name, room_renaming
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore

REASON = "room"
FLOOR = "floor"
"""The attribute that holds an object's storey, counted from 1 at the lowest."""
_LARGEST_WITHOUT_WALLS = 15.0


def room_operations(store: MapStore) -> list[Operation]:
    """The edits that bring `room` and `floor` up to date. There are none once they are committed."""
    objects, to_level = list(store.scene), levelling(store.scene.up)
    floor = transform(to_level, store.structure("floor"))
    if not objects or not len(floor):
        return []
    wall = transform(to_level, store.structure("wall"))
    corners = transform(to_level, object_corners(objects))
    levels = storey_levels(floor)
    storeys, floor_storeys, wall_storeys = (storey_of(p, levels) for p in (corners.mean(axis=1), floor, wall))
    rooms: list[list[SceneObject]] = []
    for storey in np.unique(storeys).tolist():
        here = np.flatnonzero(storeys == storey)
        structure = wall[wall_storeys == storey], floor[floor_storeys == storey]
        rooms += _rooms_of_storey([objects[at] for at in here], corners[here], *structure)
    inside = {item.id for members in rooms for item in members}
    kept = {item.id: room for item in objects if item.id not in inside and (room := _given_room(item))}
    names = room_names(rooms, set(kept.values()))
    room_of = kept | {item.id: name for name, members in zip(names, rooms, strict=True) for item in members}
    return [
        Edit(item.id, changes, REASON)
        for item, storey in zip(objects, storeys.tolist(), strict=True)
        if (changes := _changes(item, room_of.get(item.id), storey + 1 if len(levels) > 1 else None))
    ]


def objects_by_room(scene: SceneMap) -> dict[str, list[SceneObject]]:
    rooms = defaultdict(list)
    for item in scene:
        if item.room:
            rooms[item.room].append(item)
    return dict(sorted(rooms.items()))


def rename_operations(scene: SceneMap, old: str, new: str) -> list[Operation]:
    """Commit these as `PERSON`."""
    rooms = objects_by_room(scene)
    spellings = {name.casefold(): name for name in rooms}
    name = old if old in rooms else spellings.get(" ".join(old.split()).casefold())
    if name is None:
        known = f"its rooms are {', '.join(map(repr, rooms)):.300}" if rooms else "it has no rooms"
        raise InputError(f"the map has no room {old!r:.60}; {known}")
    return room_renaming(rooms[name], checked_room_name(new, rooms.keys() - {name}), REASON)


def _rooms_of_storey(
    objects: list[SceneObject], corners: Floats, wall: Floats, floor: Floats
) -> Iterator[list[SceneObject]]:
    spaces = Spaces(wall, floor, corners)
    members = defaultdict(list)
    for item, space in zip(objects, spaces.locate(corners.mean(axis=1)[:, :2]).tolist(), strict=True):
        members[space].append(item)
    members.pop(-1, None)
    for space, items in members.items():
        # Clutter can hide every wall, but a small place with a room's furniture is still a room.
        if spaces.is_enclosed(space) or (
            spaces.extent(space) < _LARGEST_WITHOUT_WALLS and kind_of(items) != UNNAMED
        ):
            yield items


def _given_room(item: SceneObject) -> str | None:
    """A name from a person or an import, which an object outside every room keeps."""
    return item.room if item.room and ("room" in item.pinned or not is_generated(item.room)) else None


def _changes(item: SceneObject, room: str | None, storey: int | None) -> dict[str, Any]:
    attributes = dict(item.attributes)
    if storey is not None:
        attributes[FLOOR] = str(storey)
    elif attributes.get(FLOOR, "").isdecimal():  # A storey that a bad pose made has gone.
        del attributes[FLOOR]
    wanted = {"room": room, "attributes": attributes}
    return {name: v for name, v in wanted.items() if name not in item.pinned and v != getattr(item, name)}
