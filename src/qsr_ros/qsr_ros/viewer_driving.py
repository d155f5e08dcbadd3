"""The viewer's robot: what the navigator is doing, and the orders that the page may give it."""

import threading
import time
from dataclasses import replace
from typing import Any

from qsr_interfaces.action import Explore, GoTo
from rclpy.duration import Duration
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from qsr.errors import QsrError
from qsr.geometry.grids import Pose2
from qsr.scene.records import ObjectId
from qsr.serve.driving import DriveState
from qsr_ros import convert
from qsr_ros.calls import Call, Caller
from qsr_ros.node import QsrNode, every
from qsr_ros.robot_pose import RobotPose
from qsr_ros.threads import Handover

_OFF = "Driving is off. Launch with viewer_drive:=true to use Go and Stop."
_NO_NAVIGATOR = "No navigator runs, so nothing was sent."
_GONE = "The navigator has gone; the robot may still be moving."


class Onlooker:
    """A `Driving` that shows every errand, whoever sent it. It has no client, so it cannot move the robot."""

    def __init__(self, node: QsrNode) -> None:
        self._node, self._robot = node, RobotPose(node, node.robot_frame)
        self._plan, self._expiry = DriveState(), 0.0
        self._progress: Any = None
        node.create_subscription(MarkerArray, "qsr/plan", self._on_plan, 1)
        for kind, name in ((GoTo, "qsr/go_to"), (Explore, "qsr/explore")):
            node.create_subscription(kind.Impl.FeedbackMessage, f"{name}/_action/feedback", self._on_news, 1)

    def go(self, id: ObjectId) -> None:
        raise QsrError(_OFF)

    def stop(self) -> None:
        raise QsrError(_OFF)

    def close(self) -> bool:
        """Refuse new goals, cancel its own, and say whether that has ended."""
        return True

    def state(self) -> DriveState:
        scene, progress = self._node.current_scene(), self._progress
        state = self._plan if time.monotonic() < self._expiry else DriveState()
        if state.goal and progress:
            target = scene.get(progress.id) if progress.id else None
            state = replace(state, stage=progress.stage, target=target.id if target else None)
        here = self._robot.viewpoint(scene)
        return replace(state, pose=Pose2(here[0], here[1], here[3]) if here else None, enabled=False)

    def _on_news(self, message: Any) -> None:
        self._progress = message.feedback.progress

    def _on_plan(self, array: MarkerArray) -> None:
        """As RViz would: the markers replace the last, and expire."""
        markers = {marker.ns: marker for marker in array.markers}
        if (goal := markers.get("goal")) is None:
            self._plan, self._progress = DriveState(), None
            return
        path = tuple((point.x, point.y) for point in markers["path"].points) if "path" in markers else ()
        self._plan = DriveState(goal=convert.on_the_floor(convert.pose_matrix(goal.pose)), path=path)
        self._expiry = time.monotonic() + Duration.from_msg(goal.lifetime).nanoseconds / 1e9


class Pilot(Onlooker):
    """A `Driving` that also gives orders."""

    def __init__(self, node: QsrNode) -> None:
        super().__init__(node)
        self._handover = Handover(node)
        self._go_to = Caller(node, self._handover, GoTo, "qsr/go_to")
        self._stop = node.create_client(Trigger, "qsr/stop")
        self._lock = threading.Lock()
        self._call: Call | None = None
        """Its own goal, until that has ended."""
        self._result, self._closed = "", False
        every(node, 0.1, self._follow)

    def go(self, id: ObjectId) -> None:
        with self._lock:
            if self._closed:
                raise QsrError("The viewer is shutting down.")
            if not self._go_to.is_ready():  # A goal that waited for one could start at any later time.
                raise QsrError(_NO_NAVIGATOR)
            self._call, self._result = self._go_to.send(GoTo.Goal(id=str(id))), ""

    def stop(self) -> None:
        with self._lock:
            self._go_to.cancel()  # The stop could overtake a goal that is still on its way.
        if not self._stop.service_is_ready():
            raise QsrError(f"{_NO_NAVIGATOR} The robot may still be moving.")
        self._handover.soon(lambda: self._stop.call_async(Trigger.Request()).add_done_callback(self._on_stop))

    def close(self) -> bool:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._go_to.cancel()
            return (call := self._go_to.latest) is None or call.over

    def state(self) -> DriveState:
        state = super().state()
        with self._lock:
            stage = "planning" if self._call and state.stage == "idle" else state.stage
            return replace(state, stage=stage, result=self._result, enabled=True)

    def _on_stop(self, reply: Any) -> None:
        if not reply.result().success:
            self._result = reply.result().message

    def _follow(self) -> None:
        with self._lock:
            if (call := self._call) is None:
                return
            if call.over:
                self._call, self._result = None, call.result.text if call.result else _GONE
            elif not self._go_to.is_ready():
                self._call, self._result = None, _GONE
