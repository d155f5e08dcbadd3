"""The library's records to messages, and back. Numbers are cast: rclpy turns any other type into garbage."""

import math
from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from diagnostic_msgs.msg import KeyValue
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion, Vector3
from nav_msgs.msg import MapMetaData, OccupancyGrid
from qsr_interfaces import msg
from std_msgs.msg import Header

from qsr.acting.robot import Stance
from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.geometry.poses import make_pose, quaternion_of, yaw_of
from qsr.grounding.answer import Match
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


def pose_message(pose: Pose2, z: float = 0.0) -> Pose:
    turn = quaternion((0, 0, math.sin(pose.yaw / 2), math.cos(pose.yaw / 2)))
    return Pose(position=point((pose.x, pose.y, z)), orientation=turn)


def stamped(pose: Pose2, frame: str) -> PoseStamped:
    """Without a time, so that Nav2 transforms it by the latest TF however long the drive takes."""
    return PoseStamped(header=Header(frame_id=frame), pose=pose_message(pose))


def pose_matrix(message: Pose) -> Floats:
    position, turn = xyz(message.position), (*xyz(message.orientation), message.orientation.w)
    if not (np.abs([*position, *turn]) < 1e9).all() or math.hypot(*turn) < 1e-6:
        raise InputError(f"a pose needs finite numbers and a quaternion that is not zero: {position}, {turn}")
    return make_pose(position, turn)


def full_pose(matrix: Floats) -> Pose:
    return Pose(position=point(matrix[:3, 3]), orientation=quaternion(quaternion_of(matrix)))


def viewpoint(request: Any) -> tuple[float, ...]:
    """Of a request with an optional `viewpoint` and `heading`; empty if it has none."""
    if request.heading and not request.viewpoint:
        raise InputError("a heading needs a viewpoint")
    return (*xyz(request.viewpoint[0]), *request.heading) if request.viewpoint else ()


def on_the_floor(pose: Floats) -> Pose2:
    return Pose2(float(pose[0, 3]), float(pose[1, 3]), yaw_of(pose))


def given_start(request: Any) -> Stance | None:
    """Of a request with an optional `start`."""
    if not request.start:
        return None
    pose = pose_matrix(request.start[0])
    return Stance(on_the_floor(pose), float(pose[2, 3]) or None)


def grid_message(grid: Grid, header: Header) -> OccupancyGrid:
    rows, columns = grid.cells.shape
    origin = pose_message(grid.origin)
    info = MapMetaData(resolution=float(grid.resolution), width=columns, height=rows, origin=origin)
    return OccupancyGrid(header=header, info=info, data=array("b", grid.cells.tobytes()))


def grid(message: OccupancyGrid, frame_to_map: Floats | None = None) -> Grid | None:
    """None if it is empty or malformed."""
    info = message.info
    if not (0 < info.resolution < math.inf and 0 < len(message.data) == info.width * info.height):
        return None
    try:
        origin = pose_matrix(info.origin)
    except InputError:
        return None
    cells = np.frombuffer(message.data, np.int8).reshape(info.height, info.width)
    # The message's resolution is a float32.
    return Grid(
        cells,
        round(info.resolution, 7),
        on_the_floor(origin if frame_to_map is None else frame_to_map @ origin),
    )


def match_messages(matches: Iterable[Match]) -> list[msg.Match]:
    return [
        msg.Match(
            id=str(match.id),
            label=match.label,
            center=point(match.center),
            size=vector(match.size),
            score=float(match.score),
            reason=match.reason,
        )
        for match in matches
    ]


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
