"""From live topics to posed frames, or to the reason why there are none."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rclpy.node import Node

from qsr.errors import RecordingError
from qsr.frames.frame import Frame
from qsr.frames.messages import stamp_of
from qsr.frames.settings import RecordingSettings
from qsr.frames.topics import CameraTopics
from qsr.frames.transforms import frame_name
from qsr_ros.camera import Capture
from qsr_ros.cameras import Cameras
from qsr_ros.node import every
from qsr_ros.poses import Locator, PoseInput
from qsr_ros.topics import PATIENCE

_POSE_WAIT = 3.0  # seconds; longer than the wait for a better world frame, so that the first frames are kept
_MOST_WAITING = 100
_TRIAL_PERIOD = 1.0


@dataclass
class _Lane:
    """One camera's frames that wait for a pose, and its troubles, which hold up no other camera."""

    waiting: deque[Capture] = field(default_factory=lambda: deque(maxlen=_MOST_WAITING))
    optical_frame: str = ""
    image_problem: str = ""
    pose_problem: str = ""
    next_trial: float = 0.0
    unposed_since: float | None = None

    @property
    def lasting_pose_problem(self) -> str:
        overdue = self.unposed_since is not None and time.monotonic() - self.unposed_since > PATIENCE + 0.2
        return self.pose_problem * overdue


class FrameFeed:
    """Calls `on_frame` for each frame that has a pose, each camera's in order. They decode when loaded."""

    def __init__(
        self, node: Node, settings: RecordingSettings, world: str | None, on_frame: Callable[[Frame], None]
    ) -> None:
        self._settings, self._on_frame = settings, on_frame
        self.poses = PoseInput(node, settings, world)
        self.cameras = Cameras(node, settings, self._on_capture, self._rewind)
        self.received = self.posed = self.swinging = 0
        self.posed_until = 0.0
        """The stamp of the last frame that was passed on."""
        self.is_swinging: Callable[[str, Any], bool] = lambda camera, stamp: False
        """Whether to skip the frame of an optical frame and a stamp. May raise as a `Locator` does."""
        self._lanes: dict[CameraTopics, _Lane] = {}
        every(node, 0.25, self._refresh)
        every(node, 0.1, self._place_waiting)

    def problems(self) -> list[str]:
        return self.image_problems() + self.pose_problems() + self.cameras.problems()

    def values(self) -> dict[str, Any]:
        """For /diagnostics."""
        cameras = self.cameras.inputs
        return {
            "color_topic": ", ".join(camera.topics.color for camera in cameras),
            "depth_topic": ", ".join(camera.topics.depth for camera in cameras),
            "cameras": len(cameras),
            "cameras_sending": sum(camera.flowing for camera in cameras),
            "received": self.received,
            "posed": self.posed,
            "posed_until": self.posed_until,
            "swinging": self.swinging,
        }

    def image_problems(self) -> list[str]:
        return self._by_camera(lambda lane: lane.image_problem)

    def pose_problems(self) -> list[str]:
        return self._by_camera(lambda lane: lane.lasting_pose_problem)

    def _by_camera(self, problem_of: Callable[[_Lane], str]) -> list[str]:
        return [
            f"{topics.color}: " * (len(self._lanes) > 1) + problem
            for topics, lane in self._lanes.items()
            if (problem := problem_of(lane))
        ]

    def _refresh(self) -> None:
        self.cameras.refresh()
        self._lanes = {c.topics: self._lanes.get(c.topics) or _Lane() for c in self.cameras.inputs}
        self.poses.refresh()

    def _rewind(self) -> None:
        for lane in self._lanes.values():
            lane.waiting.clear()
        self.poses.rewind()

    def _on_capture(self, topics: CameraTopics, capture: Capture) -> None:
        self.received += 1
        lane = self._lanes.setdefault(topics, _Lane())
        # Decoding one now and then finds a bad stream at once, though the models may take a minute to load.
        if capture.arrived >= lane.next_trial:
            try:
                capture.decode(self._settings.depth_scale)
                lane.image_problem, lane.next_trial = "", capture.arrived + _TRIAL_PERIOD
            except RecordingError as error:
                lane.image_problem = str(error)
                return
        lane.waiting.append(capture)

    def _place_waiting(self) -> None:
        """Pass on the frames whose pose has come. Those that a later one overtakes will never have one."""
        frames: list[Frame] = []
        for lane in self._lanes.values():
            if not lane.waiting:
                continue
            lane.unposed_since = lane.unposed_since or lane.waiting[0].arrived
            lane.optical_frame = self._optical_frame(lane.waiting[-1])
            main = next((other.optical_frame for other in self._lanes.values() if other.optical_frame), "")
            try:
                frames += self._place(lane, self.poses.locator(lane.optical_frame, main))
            except RecordingError as error:
                lane.pose_problem = str(error)
            while lane.waiting and time.monotonic() - lane.waiting[0].arrived > _POSE_WAIT:
                lane.waiting.popleft()
        for frame in sorted(frames, key=lambda frame: frame.stamp):
            self._on_frame(frame)
            self.posed_until = frame.stamp

    def _optical_frame(self, capture: Capture) -> str:
        color, depth = capture.frames
        return frame_name(self._settings.camera_frame or (depth if self.poses.knows(depth) else color))

    def _place(self, lane: _Lane, locate: Locator) -> list[Frame]:
        frames = []
        for capture in list(lane.waiting):
            stamp = capture.depth.header.stamp
            try:
                swinging = self.is_swinging(lane.optical_frame, stamp)
                pose = locate(stamp)
                offset = self.poses.offset(*capture.frames, stamp) if capture.depth_info else None
            except RecordingError as error:
                lane.pose_problem = str(error)
                continue
            while lane.waiting.popleft() is not capture:
                pass
            lane.unposed_since = None
            if swinging:
                self.swinging += 1
                continue
            self.posed += 1
            load = partial(capture.decode, self._settings.depth_scale, offset)
            frames.append(Frame(stamp_of(capture.depth), pose, load, lane.optical_frame or "camera"))
        return frames
