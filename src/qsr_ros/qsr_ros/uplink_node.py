"""The `uplink` node: on the robot, it sends posed frames to a mapper elsewhere, as the link allows."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from qsr_interfaces.srv import Upload

from qsr.errors import InputError, RecordingError
from qsr.frames.frame import Frame
from qsr.frames.transforms import frame_name
from qsr.geometry.poses import motion
from qsr.mapping.backlog import Backlog
from qsr.mapping.gate import LEAST_MOTION
from qsr_ros.health import Health
from qsr_ros.node import QsrNode, every, run
from qsr_ros.swing import steady_feed
from qsr_ros.uploads import SERVICE, packed

_STILL_SECONDS = 1.0
_IN_FLIGHT_SECONDS = 15.0
"""DDS repairs lost packets by itself. This is for a mapper that was restarted, or a link that was down."""
_PARTING_SECONDS = 20.0


@dataclass(frozen=True, kw_only=True)
class _Parcel(Frame):
    request: Upload.Request


class UplinkNode(QsrNode):
    """One frame is under way at a time, so the link never fills, and the rest wait here."""

    def __init__(self) -> None:
        super().__init__("uplink")
        if not isinstance(capacity := self.parameter("backlog", 256), int):
            raise InputError(f"backlog must be a whole number of frames, not {capacity!r}")
        self._backlog, self._client = Backlog(capacity), self.create_client(Upload, SERVICE)
        world = frame_name(self.settings.recording.world_frame or "") or None
        self._feed = steady_feed(self, world, self._on_frame)
        self._last: dict[str, _Parcel] = {}
        self._parcel: _Parcel | None = None
        self._call: Any = None
        self._sent_at, self._answered_at, self._leave_at = 0.0, time.monotonic(), math.inf
        self._sent = self._bytes = 0
        self._refusal = self._fault = ""
        self._health = Health(self)
        every(self, 0.5, self._report)

    def finish(self) -> bool:
        self._leave_at = min(self._leave_at, time.monotonic() + _PARTING_SECONDS)
        return (
            self._parcel is None or not self._client.service_is_ready() or time.monotonic() > self._leave_at
        )

    def _on_frame(self, frame: Frame) -> None:
        pose, last = frame.camera_to_world, self._last.get(frame.source)
        if pose is None or not np.isfinite(pose).all() or self._leave_at < math.inf:
            return
        recent = last and abs(frame.stamp - last.stamp) < _STILL_SECONDS and last.camera_to_world
        if isinstance(recent, np.ndarray) and np.less(motion(recent, pose), LEAST_MOTION).all():
            return
        try:
            request = packed(frame, pose, self._feed.poses.world or "", self.settings.mapping.max_range)
        except RecordingError as error:
            self._fault = f"a frame was skipped: {error}"
            return
        # Its images are left behind, so that a full backlog stays small.
        parcel = _Parcel(frame.stamp, pose, _not_here, frame.source, request=request)
        self._last[frame.source], self._fault = parcel, ""
        self._backlog.put(parcel)
        self._send()

    def _send(self) -> None:
        if self._call is not None:
            if time.monotonic() - self._sent_at < _IN_FLIGHT_SECONDS:
                return
            self._client.remove_pending_request(self._call)
            self._call = None
        if self._parcel is None and isinstance(frame := self._backlog.take(), _Parcel):
            self._parcel = frame
        if self._parcel is not None and self._client.service_is_ready():
            self._parcel.request.waiting = len(self._backlog)
            self._call, self._sent_at = self._client.call_async(self._parcel.request), time.monotonic()
            self._call.add_done_callback(self._on_reply)

    def _on_reply(self, call: Any) -> None:
        if call is self._call and self._parcel is not None:
            request, self._refusal = self._parcel.request, call.result().problem
            self._sent, self._bytes = self._sent + 1, self._bytes + len(request.color) + len(request.depth)
            self._parcel, self._call, self._answered_at = None, None, time.monotonic()
            self._send()

    def _report(self) -> None:
        self._send()
        problems = [*self._feed.problems(), *filter(None, [self._refusal, self._fault])]
        if self._parcel is not None and (quiet := time.monotonic() - self._answered_at) > 5:
            problems.append(
                f"no mapper has taken a frame for {quiet:.0f} s, so they wait here; check the link, "
                "and that the mapper runs with uplink:=true"
            )
        counts = {"sent": self._sent, "sent_bytes": self._bytes, "dropped": self._backlog.dropped}
        waiting = len(self._backlog) + (self._parcel is not None)
        self._health.report("sending", problems, {**self._feed.values(), **counts, "backlog": waiting})


def _not_here() -> Any:
    raise RecordingError("the frame's images are packed for the link")


def main() -> None:
    run(UplinkNode)
