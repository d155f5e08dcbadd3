"""From live topics to posed frames, or to the reason why there are none."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

from rclpy.node import Node

from qsr.errors import RecordingError
from qsr.frames.frame import Frame
from qsr.frames.messages import stamp_of
from qsr.frames.settings import RecordingSettings
from qsr.frames.transforms import frame_name
from qsr_ros.camera import CameraInput, Capture
from qsr_ros.node import every
from qsr_ros.poses import Locator, PoseInput
from qsr_ros.topics import PATIENCE

_POSE_WAIT = 3.0  # seconds; longer than the wait for a better world frame, so that the first frames are kept
_MOST_WAITING = 100
_TRIAL_PERIOD = 1.0


class FrameFeed:
    """Calls `on_frame`, in order, for each frame that has a pose. Frames decode when they are loaded."""

    def __init__(
        self, node: Node, settings: RecordingSettings, world: str | None, on_frame: Callable[[Frame], None]
    ) -> None:
        self._settings, self._on_frame = settings, on_frame
        self.poses = PoseInput(node, settings, world)
        self.camera = CameraInput(node, settings, self._on_capture, self._rewind)
        self.received = self.posed = 0
        self._waiting: deque[Capture] = deque(maxlen=_MOST_WAITING)
        self._image_problem = self._pose_problem = ""
        self._next_trial = 0.0
        self._unposed_since: float | None = None
        every(node, 0.25, self._refresh)
        every(node, 0.1, self._place_waiting)

    def problems(self) -> list[str]:
        overdue = self._unposed_since is not None and time.monotonic() - self._unposed_since > PATIENCE + 0.2
        found = [self._image_problem, self._pose_problem if overdue else "", *self.camera.problems()]
        return [problem for problem in found if problem]

    def _refresh(self) -> None:
        self.camera.refresh()
        self.poses.refresh()

    def _rewind(self) -> None:
        self._waiting.clear()
        self.poses.rewind()

    def _on_capture(self, capture: Capture) -> None:
        self.received += 1
        # Decoding one now and then finds a bad stream at once, though the models may take a minute to load.
        if capture.arrived >= self._next_trial:
            try:
                capture.decode(self._settings.depth_scale)
                self._image_problem, self._next_trial = "", capture.arrived + _TRIAL_PERIOD
            except RecordingError as error:
                self._image_problem = str(error)
                return
        self._waiting.append(capture)

    def _place_waiting(self) -> None:
        """Pass on the frames whose pose has come. Those that a later one overtakes will never have one."""
        if not self._waiting:
            return
        self._unposed_since = self._unposed_since or self._waiting[0].arrived
        try:
            camera = self._optical_frame(self._waiting[-1])
            self._place(camera, self.poses.locator(camera))
        except RecordingError as error:
            self._pose_problem = str(error)
        while self._waiting and time.monotonic() - self._waiting[0].arrived > _POSE_WAIT:
            self._waiting.popleft()

    def _optical_frame(self, capture: Capture) -> str:
        color, depth = capture.frames
        return frame_name(self._settings.camera_frame or (depth if self.poses.knows(depth) else color))

    def _place(self, camera: str, locate: Locator) -> None:
        for capture in list(self._waiting):
            stamp = capture.depth.header.stamp
            try:
                pose = locate(stamp)
                offset = self.poses.offset(*capture.frames, stamp) if capture.depth_info else None
            except RecordingError as error:
                self._pose_problem = str(error)
                continue
            while self._waiting.popleft() is not capture:
                pass
            self.posed, self._unposed_since = self.posed + 1, None
            load = partial(capture.decode, self._settings.depth_scale, offset)
            self._on_frame(Frame(stamp_of(capture.depth), pose, load, camera or "camera"))
