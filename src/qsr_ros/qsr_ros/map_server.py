"""The map on ROS: its operations, its snapshot and a person's edits."""

from pathlib import Path

from qsr_interfaces import msg, srv
from rclpy.node import Node
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from qsr.errors import InputError, QsrError
from qsr.geometry.arrays import Vector
from qsr.scene import corrections
from qsr.scene.folder import DATABASE_NAME
from qsr.scene.records import ObjectId
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import MapStore
from qsr.scene.text_mirror import TEXT_NAME
from qsr_ros import convert, visuals
from qsr_ros.node import every
from qsr_ros.topics import LATCHED

SNAPSHOT_PERIOD = 1.0
NO_MAP = "there is no map yet: it begins with the first camera frame that has a pose"


class MapServer:
    """Publishes what it reads back from the map's log: only what is on disk, whichever process wrote it."""

    def __init__(self, node: Node, folder: Path) -> None:
        self._node, self._folder = node, folder
        exists = any((folder / name).exists() for name in (DATABASE_NAME, TEXT_NAME))
        self.store = MapStore.open(folder) if exists else None
        self._announced = self.store.scene.revision if self.store else 0
        self._shown: int | None = None
        self._updates = node.create_publisher(msg.MapUpdate, "qsr/updates", 1000)
        self._map = node.create_publisher(msg.SceneMap, "qsr/map", LATCHED)
        self._markers = node.create_publisher(MarkerArray, "qsr/markers", LATCHED)
        node.create_service(srv.Edit, "qsr/edit", self._on_edit)
        every(node, 0.1, self._publish_updates)
        every(node, SNAPSHOT_PERIOD, self._publish_snapshot)

    def create(self, frame: str, up: Vector) -> SceneMap:
        self.store = MapStore.create(self._folder, frame=frame, up=up)
        return self.store.scene

    def header(self) -> Header:
        frame = self.store.scene.frame if self.store else ""
        return Header(stamp=self._node.get_clock().now().to_msg(), frame_id=frame)

    def close(self) -> None:
        if self.store:
            self._publish_snapshot()
            self.store.close()

    def _publish_updates(self) -> None:
        if not self.store:
            return
        self.store.scene.refresh()
        if self.store.scene.revision > self._announced:
            for change in self.store.changes_since(self._announced):
                self._updates.publish(convert.update_message(change, self.header()))
                self._announced = change.revision

    def _publish_snapshot(self) -> None:
        self._publish_updates()
        if self.store and (scene := self.store.scene).revision != self._shown:
            self._shown = scene.revision
            self._map.publish(convert.map_message(scene, self.header()))
            self._markers.publish(visuals.markers(scene, self.header()))

    def _on_edit(self, request: srv.Edit.Request, response: srv.Edit.Response) -> srv.Edit.Response:
        if not self.store:
            response.error_code, response.error_msg = response.NO_MAP, NO_MAP
            return response
        try:
            response.id = str(_correct(request, self.store))
        except QsrError as error:
            response.error_code, response.error_msg = response.REFUSED, str(error)
        response.revision = self.store.scene.revision
        return response


def _correct(request: srv.Edit.Request, store: MapStore) -> ObjectId:
    kind, fields = request.operation.upper(), convert.object_fields(request.object, request.fields)
    id: ObjectId = request.object.id
    if kind == msg.MapUpdate.ADD:
        new = {**({"id": id} if id else {}), "center": convert.xyz(request.object.center), **fields}
        return corrections.add_object(store, new, reason=request.reason).id
    if kind == msg.MapUpdate.REMOVE:
        corrections.remove_object(store, id, merged_into=request.merged_into or None, reason=request.reason)
        return id
    if kind != msg.MapUpdate.EDIT:
        raise InputError(f"the operation must be ADD, EDIT or REMOVE, not {request.operation!r}")
    if not fields:
        raise InputError("the EDIT sets no field; to set one to its default, name it in `fields`")
    return corrections.edit_object(store, id, fields, reason=request.reason).id
