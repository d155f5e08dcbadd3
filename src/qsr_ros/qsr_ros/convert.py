"""The library's records to messages, and back. Numbers are cast: rclpy turns any other type into garbage."""

from collections.abc import Iterable
from typing import Any

from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import Point, Quaternion, Vector3
from qsr_interfaces import msg
from std_msgs.msg import Header

from qsr.errors import InputError
from qsr.scene.operations import Add, Change, Edit, Remove
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap


def point(values: Iterable[float]) -> Point:
    return Point(**_by_axis("xyz", values))


def vector(values: Iterable[float] | None) -> Vector3:
    return Vector3() if values is None else Vector3(**_by_axis("xyz", values))


def quaternion(values: Iterable[float]) -> Quaternion:
    return Quaternion(**_by_axis("xyzw", values))


def xyz(message: Any) -> tuple[float, float, float]:
    return message.x, message.y, message.z


def key_values(values: dict[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=key, value=str(value)) for key, value in values.items()]


def _by_axis(axes: str, values: Iterable[float]) -> dict[str, float]:
    return dict(zip(axes, map(float, values), strict=True))


def object_message(item: SceneObject) -> msg.SceneObject:
    return msg.SceneObject(
        id=str(item.id),
        label=item.label,
        description=item.description,
        center=point(item.center),
        size=vector(item.size),
        orientation=quaternion(item.orientation),
        color=list(item.color or ()),
        room=item.room or "",
        confidence=float(item.confidence),
        attributes=key_values(item.attributes),
        pinned=list(item.pinned),
    )


def object_fields(message: msg.SceneObject, names: Iterable[str]) -> dict[str, Any]:
    """The named fields as a record takes them; with no names, those that are not at their defaults."""
    values, blank = _plain(message), _plain(msg.SceneObject())
    names = list(names) or [name for name in values if values[name] != blank[name]]
    if unknown := set(names).difference(values):
        raise InputError(f"{min(unknown)!r} is not a field that can be set; those are: {', '.join(values)}")
    return {name: values[name] for name in names}


def _plain(message: msg.SceneObject) -> dict[str, Any]:
    return {
        "label": message.label,
        "description": message.description,
        "center": xyz(message.center),
        "size": xyz(message.size) if any(xyz(message.size)) else None,
        "orientation": (*xyz(message.orientation), message.orientation.w),
        "color": tuple(message.color) or None,
        "room": message.room or None,
        "confidence": message.confidence,
        "attributes": {entry.key: entry.value for entry in message.attributes},
        "pinned": tuple(message.pinned),
    }


def map_message(scene: SceneMap, header: Header) -> msg.SceneMap:
    objects = [object_message(item) for item in scene]
    return msg.SceneMap(header=header, revision=scene.revision, up=vector(scene.up), objects=objects)


def update_message(change: Change, header: Header) -> msg.MapUpdate:
    operation = change.operation
    kinds = {Add: msg.MapUpdate.ADD, Edit: msg.MapUpdate.EDIT, Remove: msg.MapUpdate.REMOVE}
    update = msg.MapUpdate(
        header=header,
        revision=change.revision,
        author=change.author,
        operation=kinds[type(operation)],
        reason=operation.reason,
    )
    if item := change.after or change.before:
        update.object = object_message(item)
    if isinstance(operation, Edit):
        update.fields = list(operation.changes)
    if isinstance(operation, Remove) and operation.merged_into is not None:
        update.merged_into = str(operation.merged_into)
    return update
