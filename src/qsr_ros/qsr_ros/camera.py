"""Finding a camera's topics and pairing its images."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from message_filters import ApproximateTimeSynchronizer, SimpleFilter
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from qsr.errors import RecordingError
from qsr.frames.check import check_depth
from qsr.frames.frame import Rgbd
from qsr.frames.messages import stamp_of, to_rgbd
from qsr.frames.settings import RecordingSettings
from qsr.frames.topics import CameraTopics, choose_camera, listed, of_type
from qsr.frames.trajectory import MAX_SKEW
from qsr.frames.transforms import frame_name
from qsr.geometry.arrays import Floats
from qsr_ros.topics import PATIENCE, Input, published_topics, resolved

_PAIRING_QUEUE = 30
_DISCOVERY = 3.0  # seconds; Fast DDS often takes over two, and until then every topic is missing


@dataclass(frozen=True)
class Capture:
    """The messages of one frame, not yet decoded."""

    color: Any
    depth: Any
    color_info: Any
    depth_info: Any
    rectified: tuple[bool, bool]
    arrived: float

    @property
    def frames(self) -> tuple[str, str]:
        """The optical frames of colour and depth."""
        color, depth = frame_name(self.color.header.frame_id), frame_name(self.depth.header.frame_id)
        return color or depth, depth or color

    def decode(self, depth_scale: float | None, depth_to_color: Floats | None = None) -> Rgbd:
        images, infos = (self.color, self.depth), (self.color_info, self.depth_info)
        rgbd = to_rgbd(*images, *infos, depth_to_color, depth_scale, rectified=self.rectified)
        check_depth(rgbd.depth)
        return rgbd


class CameraInput:
    """Calls `on_capture` for each pair of images, and `on_rewind` when their stamps start over."""

    def __init__(
        self,
        node: Node,
        settings: RecordingSettings,
        on_capture: Callable[[Capture], None],
        on_rewind: Callable[[], None],
    ) -> None:
        self._node, self._settings = node, settings
        self._on_capture, self._on_rewind = on_capture, on_rewind
        self.topics: CameraTopics | None = None
        self._inputs: dict[str, Input] = {}
        self._graph: dict[str, str] | None = None
        self._refusal = ""
        self._started, self._paired = time.monotonic(), -PATIENCE
        self._restart_pairing()

    def refresh(self) -> None:
        """Follow the ROS graph: drivers start late, restart and change their QoS."""
        for source in self._inputs.values():
            source.match_publishers()
        if self._flowing:
            return
        previous, self._graph = self._graph, published_topics(self._node, "sensor_msgs")
        # A driver's topics appear one by one, and the first pair is seldom the best.
        if self._graph == previous:
            try:
                self._subscribe(self._choose(self._graph), self._graph)
                self._refusal = ""
            except RecordingError as error:
                self._refusal = str(error)

    def problems(self) -> list[str]:
        if self._flowing:
            return []
        if self._refusal or not self.topics:
            return [self._refusal] if time.monotonic() - self._started > _DISCOVERY else []
        if silent := [problem for source in self._inputs.values() if (problem := source.silence())]:
            return silent
        color, depth = self._inputs["color"], self._inputs["depth"]
        if not all(source.flowing_for > PATIENCE for source in (color, depth)):
            return []
        return [
            f"the stamps of {color.topic} and {depth.topic} never pair: the latest are "
            f"{abs(stamp_of(color.latest) - stamp_of(depth.latest)):.3f} s apart, and the limit is "
            f"{self._skew_limit():.3f} s; turn on the driver's synchronisation"
        ]

    @property
    def _flowing(self) -> bool:
        return time.monotonic() - self._paired < PATIENCE

    def _choose(self, graph: dict[str, str]) -> CameraTopics:
        settings = self._settings
        named = (settings.color_topic, settings.depth_topic, settings.camera_info_topic)
        color, depth, info = (resolved(self._node, name) for name in named)
        # In a namespace, another robot's camera is not ours.
        prefix = self._node.get_namespace().rstrip("/") + "/"
        if any(name.startswith(prefix) for name in graph) and not any(named):
            graph = {name: kind for name, kind in graph.items() if name.startswith(prefix)}
        topics = choose_camera(graph, color=color, depth=depth, info=info)
        if not topics.color_info and not settings.intrinsics:
            raise RecordingError(
                f"there is no CameraInfo for {topics.color}; give --intrinsics, "
                f"or --camera-info-topic (the choices are: {listed(of_type(graph, 'CameraInfo'))})"
            )
        return topics

    def _subscribe(self, topics: CameraTopics, graph: dict[str, str]) -> None:
        if topics == self.topics:
            return
        for source in self._inputs.values():
            source.close()
        self.topics, self._inputs = topics, {}
        for role, name in (("color", topics.color), ("depth", topics.depth)):
            self._inputs[role] = Input(self._node, name, graph[name], partial(self._on_image, role))
        for role, info in (("color_info", topics.color_info), ("depth_info", topics.depth_info)):
            if info and not self._settings.intrinsics:
                self._inputs[role] = Input(self._node, info, graph[info], once=True)
        self._restart_pairing()
        self._node.get_logger().info(f"reading {topics.color} and {topics.depth}")
        if topics.others:
            choices = "; ".join(f"color_topic:={c} depth_topic:={d}" for c, d in topics.others)
            self._node.get_logger().warning(f"there are several cameras; the others are: {choices}")

    def _restart_pairing(self) -> None:
        self._filters = {"color": SimpleFilter(), "depth": SimpleFilter()}
        self._stamps: dict[str, deque[float]] = {role: deque(maxlen=10) for role in self._filters}
        self._pairing = ApproximateTimeSynchronizer(list(self._filters.values()), _PAIRING_QUEUE, MAX_SKEW)
        self._pairing.registerCallback(self._on_pair)

    def _on_image(self, role: str, message: Any) -> None:
        # When a bag or a simulator starts over, the old, later stamps would fill the pairing queue for good.
        if self._stamps[role] and stamp_of(message) < self._stamps[role][-1] - 1:
            self._restart_pairing()
            self._on_rewind()
        self._stamps[role].append(stamp_of(message))
        self._pairing.slop = Duration(seconds=self._skew_limit())
        self._filters[role].signalMessage(message)

    def _skew_limit(self) -> float:
        """Less than a frame period. Pairing is greedy: with more, one lost image shifts every later pair."""
        periods = [np.median(np.diff(stamps)) for stamps in self._stamps.values() if len(stamps) > 1]
        return float(min([MAX_SKEW, *(0.6 * period for period in periods if period > 0)]))

    def _on_pair(self, color: Any, depth: Any) -> None:
        if not self.topics or any(source.latest is None for source in self._inputs.values()):
            return
        self._paired = time.monotonic()
        self._on_capture(Capture(color, depth, *self._calibration(), self.topics.rectified, self._paired))

    def _calibration(self) -> tuple[Any, Any]:
        """The CameraInfo of colour and of depth; settings overrule the driver."""
        latest = {role: source.latest for role, source in self._inputs.items()}
        color = _camera_info(self._settings.intrinsics) or latest["color_info"]
        if self._settings.color_intrinsics:
            return _camera_info(self._settings.color_intrinsics), latest.get("depth_info", color)
        return color, latest.get("depth_info")


def _camera_info(intrinsics: tuple[float, float, float, float] | None) -> CameraInfo | None:
    if intrinsics is None:
        return None
    fx, fy, cx, cy = intrinsics
    return CameraInfo(k=[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0])
