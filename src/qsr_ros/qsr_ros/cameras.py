"""Finding the robot's cameras in the ROS graph, and following them as drivers come and go."""

import time
from collections.abc import Callable
from functools import partial

from rclpy.node import Node

from qsr.errors import RecordingError
from qsr.frames.settings import RecordingSettings
from qsr.frames.topics import CameraTopics, choose_cameras
from qsr_ros.camera import CameraInput, Capture
from qsr_ros.topics import published_topics, resolved

_DISCOVERY = 3.0  # seconds; Fast DDS often takes over two, and until then every topic is missing


class Cameras:
    """Calls `on_capture` with a camera's topics and each pair of its images."""

    def __init__(
        self,
        node: Node,
        settings: RecordingSettings,
        on_capture: Callable[[CameraTopics, Capture], None],
        on_rewind: Callable[[], None],
    ) -> None:
        self._node, self._settings = node, settings
        self._on_capture, self._on_rewind = on_capture, on_rewind
        self.inputs: list[CameraInput] = []
        """The best first."""
        self._graph: dict[str, str] | None = None
        self._refusal = ""
        self._started = time.monotonic()

    def refresh(self) -> None:
        """Follow the ROS graph: drivers start late, restart and change their QoS."""
        for camera in self.inputs:
            camera.match_publishers()
        if self._settings.is_for_one_camera and any(camera.flowing for camera in self.inputs):
            return
        previous, self._graph = self._graph, published_topics(self._node, "sensor_msgs")
        # A driver's topics appear one by one, and the first pair is seldom the best.
        if self._graph == previous:
            try:
                self._follow(self._choose(self._graph), self._graph)
                self._refusal = ""
            except RecordingError as error:
                self._refusal = str(error)

    def problems(self) -> list[str]:
        if self._refusal and not any(camera.flowing for camera in self.inputs):
            return [self._refusal] if time.monotonic() - self._started > _DISCOVERY else []
        return [problem for camera in self.inputs for problem in camera.problems()]

    def _choose(self, graph: dict[str, str]) -> list[CameraTopics]:
        settings = self._settings
        named = (settings.color_topic, settings.depth_topic, settings.camera_info_topic)
        color, depth, info = (resolved(self._node, name) for name in named)
        # In a namespace, another robot's camera is not ours.
        prefix = self._node.get_namespace().rstrip("/") + "/"
        if any(name.startswith(prefix) for name in graph) and not any(named):
            graph = {name: kind for name, kind in graph.items() if name.startswith(prefix)}
        found = choose_cameras(graph, color=color, depth=depth, info=info)
        return found[:1] if settings.is_for_one_camera else found

    def _follow(self, chosen: list[CameraTopics], graph: dict[str, str]) -> None:
        former, self.inputs = {camera.topics.identity: camera for camera in self.inputs}, []
        for topics in chosen:
            camera = former.pop(topics.identity, None)
            # A camera's topics stand while its images arrive, even if better ones have appeared.
            if camera and not (camera.flowing or camera.topics == topics):
                camera.close()
                camera = None
            on_capture = partial(self._on_capture, topics)
            self.inputs.append(
                camera or CameraInput(self._node, self._settings, topics, graph, on_capture, self._on_rewind)
            )
        for camera in former.values():
            # One whose driver has died is kept, so that diagnostics go on naming it.
            died = camera.has_delivered and not {camera.topics.color, camera.topics.depth} <= graph.keys()
            if died and not self._settings.is_for_one_camera:
                self.inputs.append(camera)
            else:
                camera.close()
