"""What aims a robot's camera. Angles are those of the view: radians to the left, and upwards."""

import math
from typing import Protocol

import numpy as np
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from geometry_msgs.msg import Pose
from rclpy.duration import Duration
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from qsr.acting.settings import RobotSettings
from qsr_ros import convert
from qsr_ros.calls import Caller
from qsr_ros.threads import Handover
from qsr_ros.waiting import Leash

_HEAD_SPEED = 1.5
"""Radians a second."""
_HEAD_SECONDS = 8.0
_BODY_SECONDS = 1.0


class Head(Protocol):
    def aim(self, pan: float, tilt: float, leash: Leash) -> bool:
        """False if it did not move."""

    def relax(self) -> None:
        """Undo what must not outlast an errand, without waiting."""


def make_head(node: Node, handover: Handover, settings: RobotSettings) -> Head | None:
    if settings.head == "pan_tilt":
        return PanTilt(node, handover, settings)
    return Body(node, handover, settings) if settings.head == "body" else None


def within_reach(settings: RobotSettings, pan: float, tilt: float) -> tuple[float, float]:
    """The nearest view that the head can take. Stretch's turns further than half way round to the right."""
    turns = pan + math.tau * np.array([0, -1, 1])
    pans = turns.clip(*sorted(settings.pan_range))
    low, high = sorted(settings.tilt_range)
    return float(pans[np.abs(pans - turns).argmin()]), min(max(tilt, low), high)


def sweep(settings: RobotSettings) -> list[tuple[float, float]]:
    """The views of a look around, to and fro."""
    low, high = settings.pan_range
    pans = np.linspace(low, high, math.ceil(abs(high - low) / settings.sweep_step) + 1).tolist()
    return [(pan, tilt) for row, tilt in enumerate(settings.sweep_tilts) for pan in pans[:: (-1) ** row]]


class PanTilt:
    """Two joints behind a FollowJointTrajectory action, as on Stretch."""

    def __init__(self, node: Node, handover: Handover, settings: RobotSettings) -> None:
        self._caller = Caller(node, handover, FollowJointTrajectory, settings.head_action)
        self._joints, self._log = list(settings.head_joints), node.get_logger()
        self._last = 0.0, settings.resting_tilt

    def aim(self, pan: float, tilt: float, leash: Leash) -> bool:
        seconds = max(0.3, math.dist(self._last, (pan, tilt)) / _HEAD_SPEED)
        point = JointTrajectoryPoint(
            positions=[pan, tilt], time_from_start=Duration(seconds=seconds).to_msg()
        )
        trajectory = JointTrajectory(joint_names=self._joints, points=[point])
        why = "nothing serves it"
        if self._caller.is_ready():
            call = self._caller.send(FollowJointTrajectory.Goal(trajectory=trajectory))
            try:
                leash.wait(lambda: call.over, _HEAD_SECONDS)
            finally:
                self._caller.cancel()
            if call.status == GoalStatus.STATUS_SUCCEEDED:
                self._last = pan, tilt
                return True
            why = getattr(call.result, "error_string", "") or "it refused, or took too long"
        self._log.warning(f"{self._caller.name} did not move the head: {why}", throttle_duration_sec=60)
        return False

    def relax(self) -> None:
        """The head may go on looking at the object."""


class Body:
    """Spot leans. Its driver only stores a `body_pose`, which takes effect with the next command: `stand`."""

    def __init__(self, node: Node, handover: Handover, settings: RobotSettings) -> None:
        self._handover, self._resting_tilt = handover, settings.resting_tilt
        self._publisher = node.create_publisher(Pose, "body_pose", 1)
        self._stand = node.create_client(Trigger, "stand")
        self._lean = 0.0, 0.0

    def aim(self, pan: float, tilt: float, leash: Leash) -> bool:
        if not self._publisher.get_subscription_count():
            return False
        if self._store(pan, self._resting_tilt - tilt):
            leash.sleep(0.2)  # so that the pose arrives first
            if self._stand.service_is_ready():
                self._handover.soon(lambda: self._stand.call_async(Trigger.Request()))
            leash.sleep(_BODY_SECONDS)
        return True

    def relax(self) -> None:
        """Else it would walk with the lean. No command follows, as the robot may have been told to stop."""
        self._store(0.0, 0.0)

    def _store(self, yaw: float, pitch: float) -> bool:
        if (yaw, pitch) == self._lean:
            return False
        self._lean = yaw, pitch
        turn = Rotation.from_euler("ZY", self._lean).as_quat()
        self._publisher.publish(Pose(orientation=convert.quaternion(turn)))
        return True
