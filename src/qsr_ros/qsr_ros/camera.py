"""Subscribing to one camera and pairing its images."""

import math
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

from qsr.frames.check import check_depth
from qsr.frames.frame import Rgbd
from qsr.frames.messages import stamp_of, to_rgbd
from qsr.frames.settings import RecordingSettings
from qsr.frames.topics import CameraTopics, listed, of_type
from qsr.frames.trajectory import MAX_SKEW
from qsr.frames.transforms import frame_name
from qsr.geometry.arrays import Floats
from qsr_ros.topics import PATIENCE, Input

_PAIRING_QUEUE = 30
_REMEMBERED = 60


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


class Arrivals:
    """When the latest images of one topic were stamped, and when they came."""

    def __init__(self, source: Input) -> None:
        self._source, self.topic = source, source.topic
        self.stamps: deque[float] = deque(maxlen=_REMEMBERED)
        self._times: deque[float] = deque(maxlen=_REMEMBERED)

    def note(self, stamp: float, now: float) -> None:
        self.stamps.append(stamp)
        self._times.append(now)

    @property
    def reliable(self) -> bool:
        return self._source.reliable

    @property
    def rate(self) -> float:
        """In Hz, and 0 while it is silent."""
        span = self._times[-1] - self._times[0] if self._times else 0
        return (len(self._times) - 1) / span if span > 0 and not self._source.silence() else 0.0

    @property
    def age(self) -> float:
        """Of the image that came soonest: the clocks' difference, and the least delay."""
        return min(now - stamp for now, stamp in zip(self._times, self.stamps, strict=True))


class CameraInput:
    """Calls `on_capture` for each pair of images, and `on_rewind` when their stamps start over."""

    def __init__(
        self,
        node: Node,
        settings: RecordingSettings,
        topics: CameraTopics,
        graph: dict[str, str],
        on_capture: Callable[[Capture], None],
        on_rewind: Callable[[], None],
    ) -> None:
        self._settings, self._clock = settings, node.get_clock()
        self._arrivals: dict[str, Arrivals] = {}
        self._on_capture, self._on_rewind = on_capture, on_rewind
        self.topics, self._paired = topics, -math.inf
        self._inputs: dict[str, Input] = {}
        self._refusal = ""
        self._restart_pairing()
        if not topics.color_info and not settings.intrinsics:
            self._refusal = (
                f"there is no CameraInfo for {topics.color}; give --intrinsics, "
                f"or --camera-info-topic (the choices are: {listed(of_type(graph, 'CameraInfo'))})"
            )
            return
        for role, name in (("color", topics.color), ("depth", topics.depth)):
            self._inputs[role] = Input(node, name, graph[name], partial(self._on_image, role))
            self._arrivals[role] = Arrivals(self._inputs[role])
        for role, info in (("color_info", topics.color_info), ("depth_info", topics.depth_info)):
            if info and not settings.intrinsics:
                self._inputs[role] = Input(node, info, graph[info], once=True)
        node.get_logger().info(f"reading {topics.color} and {topics.depth}")

    def match_publishers(self) -> None:
        for source in self._inputs.values():
            source.match_publishers()

    def close(self) -> None:
        for source in self._inputs.values():
            source.close()

    def problems(self) -> list[str]:
        if self.flowing:
            return []
        if self._refusal:
            return [self._refusal]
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
    def flowing(self) -> bool:
        return time.monotonic() - self._paired < PATIENCE

    @property
    def arrivals(self) -> list[Arrivals]:
        return list(self._arrivals.values())

    @property
    def is_arriving(self) -> bool:
        """Whether every topic is heard, though the images may not pair."""
        return bool(self._inputs) and not any(source.silence() for source in self._inputs.values())

    @property
    def has_delivered(self) -> bool:
        return self._paired > -math.inf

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
        self._arrivals[role].note(stamp_of(message), self._clock.now().nanoseconds / 1e9)
        self._pairing.slop = Duration(seconds=self._skew_limit())
        self._filters[role].signalMessage(message)

    def _skew_limit(self) -> float:
        """Less than a frame period. Pairing is greedy: with more, one lost image shifts every later pair."""
        periods = [np.median(np.diff(stamps)) for stamps in self._stamps.values() if len(stamps) > 1]
        return float(min([MAX_SKEW, *(0.6 * period for period in periods if period > 0)]))

    def _on_pair(self, color: Any, depth: Any) -> None:
        if any(source.latest is None for source in self._inputs.values()):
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
