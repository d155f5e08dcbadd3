"""Spot's arm, through spot_ros2's `arm_pose_commands` and its gripper and stow services."""

import math
import time
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, Vector3Stamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from scipy.spatial.transform import Rotation
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from qsr.acting.arm import ArmFailure, Mishap
from qsr.acting.robot import Code, Halt
from qsr.acting.spot_kinematics import OFFER, check_reach, corners, finger_degrees, hand_frame
from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import motion, transform
from qsr_ros import convert
from qsr_ros.arms import DrivenArm, shifted
from qsr_ros.node import QsrNode
from qsr_ros.readiness import Finding
from qsr_ros.spot import SpotState
from qsr_ros.threads import Handover
from qsr_ros.topics import resolved

try:
    from bosdyn_api_msgs.msg import ManipulatorState, ManipulatorStateCarryState
    from spot_msgs.srv import OverrideGraspOrCarry, SetGripperAngle
except ImportError as error:
    raise InputError(f"Spot's arm needs the workspace of spot_ros2 to be sourced: {error}") from None

_STATE, _FORCE = "manipulation_state", "status/end_effector_force"
_SILENCE = 2.0
_FAR_STEP, _NEAR_STEP, _TURN_STEP = 0.05, 0.0125, 0.25
"""Metres and radians. The topic takes no speed, so the hand is only ever sent a little further."""
_THERE, _FACING = 0.008, 0.08
_STEP_SECONDS, _STATE_SECONDS = 3.0, 5.0
_GRIP_SECONDS, _GRIP_READINGS = 0.5, 5
_GRAVITY = 9.81


class SpotArm(DrivenArm):
    name = "Spot"

    def __init__(self, node: QsrNode, handover: Handover) -> None:
        super().__init__(node, handover)
        self._state, self._heard = SpotState(node, handover), dict[str, tuple[float, Any]]()
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        for topic, kind in ((_STATE, ManipulatorState), (_FORCE, Vector3Stamped)):
            node.create_subscription(kind, topic, partial(self._on_message, topic), newest)
        self._poses = node.create_publisher(PoseStamped, "arm_pose_commands", 1)
        self._fingers = node.create_client(SetGripperAngle, "set_gripper_angle")
        self._carry = node.create_client(OverrideGraspOrCarry, "override_grasp_or_carry")
        self._stowing = node.create_client(Trigger, "arm_stow")
        self._stow_service = resolved(node, "arm_stow")
        self._home: Floats = np.eye(4)
        """The stowed hand, in the body's frame."""
        self._unloaded: Floats = np.zeros(3)
        """The force while it touches nothing."""

    def _on_message(self, topic: str, message: Any) -> None:
        self._heard[topic] = time.monotonic(), message

    def _hears(self, topic: str) -> bool:
        return topic in self._heard and time.monotonic() - self._heard[topic][0] < _SILENCE

    def _is_stowed(self) -> bool:
        state = self._heard[_STATE][1].stow_state
        return bool(state.value == state.STOWSTATE_STOWED)

    def _findings(self) -> list[Finding]:
        what = f"Spot's driver is silent on {_STATE} or {_FORCE}."
        arm = Finding(what, self._hears(_STATE) and self._hears(_FORCE), "Has this Spot an arm?")
        return [*self._state.findings(), arm]

    def _posture(self) -> list[Finding]:
        fix = f"Make room, and run `ros2 service call {self._stow_service} std_srvs/srv/Trigger`."
        return [
            Finding("Spot's arm is not stowed.", self._is_stowed(), fix),
            Finding("Nothing listens to arm_pose_commands.", self._poses.get_subscription_count() > 0),
        ]

    def _grips(self) -> bool | None:
        return bool(self._heard[_STATE][1].is_gripper_holding_item) if self._hears(_STATE) else None

    def _load(self) -> tuple[float, Floats]:
        """In `odom`, where the weight of a thing stays the same as the hand turns."""
        at, force = self._heard[_FORCE]
        return at, self._frame("hand")[:3, :3] @ convert.xyz(force.vector)

    def _aim(self, grip: Floats, opening: float, width: float) -> tuple[Floats, Floats]:
        body = self._frame()  # once, so that both are the same way up
        return hand_frame(grip, opening, body), hand_frame(grip, width, body)

    def _check(self, pose: Floats) -> None:
        check_reach(pose, self._frame())

    def _unfold(self, pose: Floats) -> None:
        """Not by `arm_unstow`, which reaches far forwards and cannot be stopped."""
        body, stowed = self._frame(), self._frame("hand")
        self._home, self._unloaded = np.linalg.inv(body) @ stowed, self._load()[1]
        self._leash.check()
        self._out = True
        self._travel([*corners(stowed, pose, body), pose])
        self._unloaded = self._load()[1]

    def _offer(self) -> None:
        hand = self._frame("hand")
        self._unfold(shifted(hand, transform(self._frame(), OFFER) - hand[:3, 3]))

    def _travel(self, poses: list[Floats]) -> None:
        for pose in poses:
            if self._creep(pose, _FAR_STEP, 0.0):
                raise ArmFailure(Mishap.BLOCKED, "Spot's hand met something on its way.")

    def _slide(self, pose: Floats, *, lifting: bool = False) -> float:
        short = self._creep(pose, _NEAR_STEP, lifting * self._robot.payload * _GRAVITY)
        if lifting and not short:
            self._unloaded = self._load()[1]
        return short

    def _creep(self, goal: Floats, step: float, allowance: float) -> float:
        def strain() -> float:
            return float(np.linalg.norm(self._load()[1] - self._unloaded))

        # From what it is now, so that the hand can leave what it touches.
        limit, start = strain() + self._robot.touch_load + allowance, self._frame("hand")
        length, angle = motion(start, goal)
        turn = Rotation.from_matrix(goal[:3, :3] @ start[:3, :3].T).as_rotvec()
        count = max(math.ceil(max(length / step, angle / _TURN_STEP) - 1e-6), 1)
        for done in range(1, count + 1):
            pose = shifted(start, (goal - start)[:3, 3] * done / count)
            pose[:3, :3] = Rotation.from_rotvec(turn * done / count).as_matrix() @ start[:3, :3]
            self._leash.check()
            self._publish(pose)
            near = _THERE if done == count else max(_THERE, step / 2)

            def over(pose: Floats = pose, near: float = near) -> bool:
                off, askew = motion(self._frame("hand"), pose)
                return (off < near and askew < _FACING) or strain() > limit

            if not self._leash.wait(over, _STEP_SECONDS) or strain() > limit:
                self._publish(here := self._frame("hand"))  # or it would go on pressing
                return max(motion(here, goal)[0], 1e-3)
        return 0.0

    def _publish(self, pose: Floats) -> None:
        # The driver hands the frame's name to the robot as it is, so it has no prefix.
        self._poses.publish(PoseStamped(header=Header(frame_id="odom"), pose=convert.full_pose(pose)))

    def _set_finger(self, gap: float) -> None:
        self._call(self._fingers, SetGripperAngle.Request(gripper_angle=finger_degrees(gap)))

    def _open(self, gap: float) -> None:
        self._set_finger(gap)
        if not self._leash.wait(lambda: not self.holding(), _STATE_SECONDS):
            raise Halt(Code.ARM_FAILED, "Spot says that it still holds something, with its gripper open.")
        self._dwell(0.0)
        self._unloaded = self._load()[1]

    def _close(self) -> None:
        self._set_finger(0.0)
        self._dwell(_GRIP_SECONDS)

    def _dwell(self, seconds: float) -> None:
        """Until the state is newer than the last command."""
        readings: set[float] = set()

        def enough() -> bool:
            readings.add(self._heard[_STATE][0])
            return len(readings) >= _GRIP_READINGS and max(readings) - min(readings) > seconds

        self._leash.wait(enough, _STATE_SECONDS)

    def _keep(self) -> None:
        """Else Spot will not stow, and drops the thing if it loses its link."""
        carry = ManipulatorStateCarryState(
            value=ManipulatorStateCarryState.CARRY_STATE_CARRIABLE_AND_STOWABLE
        )
        self._call(self._carry, OverrideGraspOrCarry.Request(carry_override=carry), regardless=True)

    def _fold(self) -> None:
        body = self._frame()
        home = body @ self._home
        self._travel([*corners(home, self._frame("hand"), body)[::-1], home])
        if full := self.holding():
            self._keep()
        self._call(self._stowing, Trigger.Request())
        # The service reports success even if the arm has stalled.
        if not self._leash.wait(self._is_stowed, _SILENCE):
            raise ArmFailure(Mishap.BLOCKED, "Spot's driver says that it is still out.")
        if not full:  # Only now, when no person's fingers are near.
            self._set_finger(0.0)

    def _stop(self) -> None:
        if self._out:
            self._state.halt()
