"""Where the camera was: from TF, or from a pose or odometry topic."""

import time
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Transform, TransformStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener

from qsr.errors import RecordingError
from qsr.frames.bag_poses import no_path, posed_frame, world_choices
from qsr.frames.settings import RecordingSettings
from qsr.frames.topics import POSE_TYPES, WORLD_FRAMES, listed, named_topic, of_type
from qsr.frames.trajectory import leaps
from qsr.frames.transforms import Edge, TransformTree, frame_name, is_correction, pose_row
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import make_pose
from qsr_ros.topics import PATIENCE, Input, published_topics, resolved

_POSED = "the pose topic's body"

Locator = Callable[[Any], Floats]
"""From a stamp to a 4x4 pose. Raises RecordingError while there is none for that time."""


class _Leap(NamedTuple):
    """Two transforms in a row from a localiser, between which TF would invent a swift journey."""

    edge: Edge
    start: int
    end: int
    before: Floats


class _Transforms(Buffer):  # type: ignore[misc]
    """A TF buffer that also keeps the shape of the tree, so that frames are chosen as they are in a bag."""

    def __init__(self) -> None:
        super().__init__(Duration(seconds=30))
        self.tree = TransformTree()
        self._is_correction: dict[Edge, bool] = {}
        self._corrections: dict[Edge, tuple[int, Floats]] = {}
        self._leaps: deque[_Leap] = deque(maxlen=32)

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        super().set_transform(transform, authority)
        edge = frame_name(transform.header.frame_id), frame_name(transform.child_frame_id)
        if edge not in self._is_correction:
            self._is_correction[edge] = is_correction(edge)
            self.tree.add(transform, 0.0)
        if self._is_correction[edge]:
            stamp, row = Time.from_msg(transform.header.stamp).nanoseconds, pose_row(transform.transform)
            self._note_correction(edge, stamp, np.array(row))

    def _note_correction(self, edge: Edge, stamp: int, row: Floats) -> None:
        then, before = self._corrections.get(edge, (stamp, row))
        if stamp >= then:
            self._corrections[edge] = stamp, row
            if leaps(before[None], row[None])[0]:
                self._leaps.append(_Leap(edge, then, stamp, before))

    def clear(self) -> None:
        super().clear()
        self._corrections.clear()
        self._leaps.clear()

    def set_transform_static(self, transform: TransformStamped, authority: str) -> None:
        super().set_transform_static(transform, authority)
        self.tree.add(transform, None)

    def pose(self, target: str, source: str, stamp: Any) -> Floats:
        if target == source:
            return np.eye(4)
        moment = Time.from_msg(stamp).nanoseconds
        for (parent, child), start, end, before in self._leaps:
            if start < moment < end and (parent, child) in pairwise(self.tree.routes(target).get(source, ())):
                held = make_pose(before[:3], before[3:])
                return self.pose(target, parent, stamp) @ held @ self.pose(child, source, stamp)
        try:
            row = pose_row(self.lookup_transform(target, source, Time.from_msg(stamp)).transform)
        except TransformException as error:
            raise RecordingError(
                f"there is no pose of '{source}' in '{target}' at the time of the images ({error}); "
                "has its publisher stopped, or does it use another clock?"
            ) from None
        return make_pose(row[:3], row[3:])


class PoseInput:
    """Camera poses in `world`. Where that is None, it is chosen when images arrive, and then kept."""

    def __init__(self, node: Node, settings: RecordingSettings, world: str | None) -> None:
        self._node, self._settings, self.world = node, settings, world
        self._tf, self._from_topic = _Transforms(), _Transforms()
        self._listener = TransformListener(self._tf, node)
        self._topic: Input | None = None
        self._first_asked: float | None = None
        self._refusal = ""

    def refresh(self) -> None:
        """Follow the ROS graph, for the pose topic."""
        if self._topic:
            self._topic.match_publishers()
        elif self._settings.pose_topic:
            self._subscribe(resolved(self._node, self._settings.pose_topic) or "")

    @property
    def buffer(self) -> Buffer:
        """For others in the node: a second listener would double the cost of TF."""
        return self._tf

    def rewind(self) -> None:
        """Forget the moving transforms, which would make the earlier ones that follow look stale."""
        self._tf.clear()
        self._from_topic.clear()

    def offset(self, target: str, source: str, stamp: Any) -> Floats | None:
        """The transform between two of the robot's frames, or None if TF does not connect them."""
        return self._tf.pose(target, source, stamp) if target in self._tf.tree.routes(source) else None

    def knows(self, frame: str) -> bool:
        return frame in self._tf.tree.frames

    def locator(self, camera: str, main: str) -> Locator:
        """How to find poses of the optical frame `camera`. Raises RecordingError while nothing places it.

        A pose topic that names no frame is read as for the camera `main`, so that all cameras read it alike.
        """
        self._first_asked = self._first_asked or time.monotonic()
        settled = time.monotonic() - self._first_asked > PATIENCE
        if not self._settings.pose_topic:
            if worlds := world_choices(self._tf.tree, camera, self.world or ""):
                # A localiser starts after the odometry, and the map keeps the frame that it begins in.
                if not (self.world or settled or worlds[0] == WORLD_FRAMES[0]):
                    raise RecordingError(f"waiting for the frame '{WORLD_FRAMES[0]}'")
                world = self._keep(worlds)
                return lambda stamp: self._tf.pose(world, camera, stamp)
            choices = [name for name in of_type(self._graph(), *POSE_TYPES) if "goal" not in name]
            if settled and not self._topic and len(choices) == 1:
                self._subscribe(choices[0])
            if not self._topic:
                raise self._lost(camera, choices)
        return self._topic_locator(camera, main)

    def _keep(self, worlds: list[str]) -> str:
        if not self.world:
            self.world, *others = worlds
            choices = f" (world_frame:= chooses another for a new map: {listed(others)})" if others else ""
            self._node.get_logger().info(f"mapping in the frame '{self.world}'{choices}")
        return self.world

    def _lost(self, camera: str, pose_topics: list[str]) -> RecordingError:
        target = f"'{self.world}'" if self.world else "a world frame such as map or odom (or --world-frame)"
        choices = f"; --pose-topic may name one of: {listed(pose_topics)}" if pose_topics else ""
        return RecordingError(f"{no_path(self._tf.tree, camera, target)}{choices}")

    def _graph(self) -> dict[str, str]:
        return published_topics(self._node, "geometry_msgs", "nav_msgs")

    def _subscribe(self, name: str) -> None:
        graph = self._graph()
        try:
            topic = named_topic(name, graph, "pose", *POSE_TYPES)
        except RecordingError as error:
            self._refusal = str(error)
            return
        self._topic = Input(self._node, topic, graph[topic], self._on_pose)
        self._node.get_logger().info(f"reading poses from {topic}")

    def _on_pose(self, message: Any) -> None:
        # In a buffer of its own: TF may already give the body another parent.
        stamped = TransformStamped(child_frame_id=_POSED)
        stamped.header.stamp, stamped.header.frame_id = message.header.stamp, _parent(message)
        if hasattr(message, "transform"):
            stamped.transform = message.transform
        else:
            pose = getattr(message.pose, "pose", message.pose)
            translation = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
            stamped.transform = Transform(translation=translation, rotation=pose.orientation)
        self._from_topic.set_transform(stamped, "pose topic")

    def _topic_locator(self, camera: str, main: str) -> Locator:
        if not self._topic:
            raise RecordingError(self._refusal or "looking for the pose topic")
        topic, latest, tree = self._topic.topic, self._topic.latest, self._tf.tree
        if latest is None:
            raise RecordingError(self._topic.silence() or f"waiting for {topic}")
        named = self._settings.pose_frame or getattr(latest, "child_frame_id", "")
        parent, body = _parent(latest), frame_name(named) or posed_frame(topic, tree, main)
        if body not in tree.routes(camera):
            raise no_path(tree, camera, f"'{body}', whose pose {topic} gives (or --pose-frame)")
        if (world := self._keep([parent])) not in tree.routes(parent):
            raise no_path(tree, parent, f"'{world}'")
        return lambda stamp: (
            self._tf.pose(world, parent, stamp)
            @ self._from_topic.pose(parent, _POSED, stamp)
            @ self._tf.pose(body, camera, stamp)
        )


def _parent(pose_message: Any) -> str:
    return frame_name(pose_message.header.frame_id) or "world"
