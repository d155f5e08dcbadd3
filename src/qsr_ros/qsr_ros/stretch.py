"""What Hello Robot's `stretch_driver` says of its robot."""

import math
import time
from dataclasses import replace
from functools import partial
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, String

from qsr_ros.drivers import STRETCH_NAVIGATION
from qsr_ros.node import QsrNode
from qsr_ros.readiness import Finding, RobotState

_HOMED, _RUNSTOPPED, _MODE, _JOINTS = "/is_homed", "/is_runstopped", "/mode", "/stretch/joint_states"
_KINDS = {_HOMED: Bool, _RUNSTOPPED: Bool, _MODE: String, _JOINTS: JointState}
_SILENCE = 3.0
"""Seconds. The driver sends each topic 30 times in one."""

# The limits within which stretch_body lets the base go at full speed, with a little slack.
_STOWED = {
    "wrist_extension": (-math.inf, 0.05, "the arm is out"),
    "joint_lift": (-math.inf, 0.35, "the lift is up"),
    "joint_wrist_yaw": (2.5, math.inf, "the wrist is turned out"),
}
_CARRYING_LIFT = 0.62
"""A thing that hangs from the hand must clear the base."""
FINGER = "joint_gripper_finger_left"


class StretchState(RobotState):
    """It has no `halt`: in navigation mode, the last velocity overrules `/stop_the_robot` at once."""

    def __init__(self, node: QsrNode) -> None:
        self._grip_effort = node.settings.robot.grip_effort
        self._heard: dict[str, tuple[float, Any]] = {}
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        for topic, kind in _KINDS.items():
            node.create_subscription(kind, topic, partial(self._on_message, topic), newest)

    @property
    def mode(self) -> str:
        return str(self._heard[_MODE][1].data) if _MODE in self._heard else ""

    @property
    def joints(self) -> tuple[float, JointState]:
        """The latest, and when they came. Only once `findings` has found the driver."""
        return self._heard[_JOINTS]

    def grips(self) -> bool | None:
        """None if the driver is silent. The fingers are springs, so only their motor's effort tells."""
        at, joints = self._heard.get(_JOINTS, (-math.inf, None))
        if time.monotonic() - at > _SILENCE:
            return None
        return bool(dict(zip(joints.name, joints.effort, strict=False)).get(FINGER, 0) < -self._grip_effort)

    def findings(self) -> list[Finding]:
        since = time.monotonic() - _SILENCE
        said = {topic: message for topic, (at, message) in dict(self._heard).items() if at > since}
        if silent := [topic for topic in _KINDS if topic not in said]:
            what = f"Stretch's driver is silent on {', '.join(silent)}."
            return [Finding(what, False, f"Run '{STRETCH_NAVIGATION}', and check ROS_DOMAIN_ID.")]
        homed, stopped, mode = (said[topic].data for topic in (_HOMED, _RUNSTOPPED, _MODE))
        # In the order of the fixes: a run-stopped robot cannot home, nor an unhomed one stow.
        found = [_runstop(stopped), _homing(homed)]
        if not stopped:  # It hides the mode, which returns with the release.
            found.append(replace(_mode(mode), of_arm=True))
        if homed:  # Until then, the joints' positions mean nothing.
            found.append(replace(_arm(said[_JOINTS], bool(self.grips())), of_arm=True))
        return found

    def _on_message(self, topic: str, message: Any) -> None:
        self._heard[topic] = time.monotonic(), message


def _call(service: str) -> str:
    return f"'ros2 service call /{service} std_srvs/srv/Trigger'"


def _runstop(stopped: bool) -> Finding:
    if not stopped:
        return Finding("The run-stop is released.", True)
    fix = "When it is safe, hold the button on its head for two seconds."
    return Finding("Stretch is run-stopped.", False, fix)


def _homing(homed: bool) -> Finding:
    if homed:
        return Finding("Stretch is homed.", True)
    fix = f"Clear the space around its arm, and run {_call('home_the_robot')}."
    return Finding("Stretch is not homed.", False, fix)


def _mode(mode: str) -> Finding:
    if mode == "navigation":
        return Finding("Stretch is in navigation mode.", True)
    if mode in ("homing", "stowing"):
        return Finding(f"Stretch is {mode}.", False, "Wait until it has finished.")
    what = f"Stretch is in {mode!r:.40} mode, in which it ignores Nav2."
    return Finding(what, False, f"Run {_call('switch_to_navigation_mode')}.")


def _arm(joints: JointState, carrying: bool) -> Finding:
    positions = dict(zip(joints.name, joints.position, strict=False))
    if carrying and positions.get("joint_lift", math.inf) <= _CARRYING_LIFT:
        del positions["joint_lift"]
    faults = [
        fault
        for name, (low, high, fault) in _STOWED.items()
        if name in positions and not low <= positions[name] <= high
    ]
    if not faults:
        return Finding("The arm is stowed.", True)
    fix = f"Clear the space under it, and run {_call('stow_the_robot')}."
    return Finding(f"The arm is not stowed: {', '.join(faults)}.", False, fix)
