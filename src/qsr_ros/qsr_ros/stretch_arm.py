"""Stretch's arm, through the driver's FollowJointTrajectory server in position mode."""

import math
import time
from contextlib import suppress

import numpy as np
from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from qsr.acting.arm import ArmFailure, Mishap
from qsr.acting.robot import Code, Halt
from qsr.acting.stretch_kinematics import PAST_BASE, finger_angle, safe_lift, solve
from qsr.geometry.arrays import Floats
from qsr_ros import convert
from qsr_ros.arms import DrivenArm, shifted
from qsr_ros.calls import Call, Caller
from qsr_ros.node import QsrNode
from qsr_ros.readiness import Finding
from qsr_ros.stretch import FINGER, StretchState
from qsr_ros.threads import Handover
from qsr_ros.waiting import wait_until

_ACTION = "/stretch_controller/follow_joint_trajectory"
_JOINTS = {
    "heading": "rotate_mobile_base",
    "lift": "joint_lift",
    "extension": "wrist_extension",
    "yaw": "joint_wrist_yaw",
    "pitch": "joint_wrist_pitch",
    "roll": "joint_wrist_roll",
    "finger": FINGER,
}
_THERE = dict.fromkeys(_JOINTS, 0.015) | {"heading": 0.006, "lift": 0.003, "extension": 0.003}
_BLOCKED = dict.fromkeys(_JOINTS, 0.1) | {"heading": 0.03, "lift": 0.008, "extension": 0.008, "finger": 0.05}
"""Metres or radians: how near a joint has arrived, and how far off one that has come to rest is blocked."""
_STOWED_WRIST, _STOWED_LIFT = {"yaw": 3.0, "pitch": -0.62, "roll": 0.0}, 0.3
_CARRYING_YAW = 2.6
"""Less than when it is empty, so that the thing clears the mast."""
_OFFER_HEIGHT = 0.45
"""Above where it is carried."""
_STEP, _SLOW = 0.025, 0.04
"""Metres, and metres a second, near the thing."""
_CONTACT, _TIMED_OUT = 100, -4
"""The driver's error codes, of a guarded move and of a goal that took 10 s."""
_STILL_SECONDS, _STILL_READINGS = 0.5, 10
_MOVE_SECONDS, _ANSWER_SECONDS = 20.0, 5.0


class StretchArm(DrivenArm):
    name = "Stretch"

    def __init__(self, node: QsrNode, handover: Handover) -> None:
        super().__init__(node, handover)
        self._state, self._caller = StretchState(node), Caller(node, handover, FollowJointTrajectory, _ACTION)
        self._halt = node.create_client(Trigger, "/stop_the_robot")
        self._switches = {
            mode: node.create_client(Trigger, f"/switch_to_{mode}_mode")
            for mode in ("position", "navigation")
        }
        self._switched = False
        self._at: Floats = np.eye(4)
        """Where the hand was last sent."""

    def _findings(self) -> list[Finding]:
        return [finding for finding in self._state.findings() if not finding.of_arm]

    def _posture(self) -> list[Finding]:
        names = self._state.joints[1].name
        dexterous = all(joint in names for name, joint in _JOINTS.items() if name != "heading")
        tool = Finding("Stretch has no dexterous wrist with a gripper.", dexterous, "QSR's arm needs both.")
        return [*self._state.findings(), tool, Finding(f"Nothing serves {_ACTION}.", self._caller.is_ready())]

    def _grips(self) -> bool | None:
        return self._state.grips()

    def _load(self) -> tuple[float, Floats]:
        at, joints = self._state.joints
        efforts = dict(zip(joints.name, joints.effort, strict=False))
        return at, np.array([efforts.get(_JOINTS[name], 0.0) for name in _STOWED_WRIST])

    def _check(self, pose: Floats) -> None:
        self._solve(pose)

    def _solve(self, pose: Floats) -> dict[str, float]:
        base = convert.on_the_floor(self._frame())
        # Once it is out, the hand does not turn over.
        return (solve(pose, base, self._now()["roll"]) if self._out else solve(pose, base))._asdict()

    def _unfold(self, pose: Floats) -> None:
        self._switch("position")
        self._go(heading=self._solve(pose)["heading"])
        goal = self._solve(pose)
        self._out = True
        # The wrist swings out over the base, and so before the lift may sink.
        self._go(lift=max(goal["lift"], safe_lift(min(goal["pitch"], self._now()["pitch"]))))
        self._go(**{name: goal[name] for name in _STOWED_WRIST})
        if goal["lift"] < self._now()["lift"] - _BLOCKED["lift"]:
            self._go(extension=min(goal["extension"], PAST_BASE))
        self._go(lift=goal["lift"])
        self._go(extension=goal["extension"])
        self._at = pose

    def _offer(self) -> None:
        """Forwards with the arm in, where it takes the least room."""
        self._switch("position")
        self._out = True
        self._go(lift=safe_lift(self._now()["pitch"]) + _OFFER_HEIGHT)
        self._go(yaw=math.pi / 2)

    def _slide(self, pose: Floats, *, lifting: bool = False) -> float:
        # The driver's joints do not keep time with each other, so a straight line takes short steps.
        way = pose[:3, 3] - self._at[:3, 3]
        steps = max(math.ceil(np.linalg.norm(way[:2]) / _STEP - 1e-6), 1)
        for left in reversed(range(steps)):
            self._at = shifted(pose, -way * left / steps)
            if missed := self._move(self._solve(self._at), slow=True):
                length = math.hypot(missed.get("lift", 0), missed.get("extension", 0))
                # A wrist that gave way has not set a thing down, however near the lift came.
                return float(np.linalg.norm(way)) * (left / steps if length else 1) + length
        return 0.0

    def _open(self, gap: float) -> None:
        if self._move({"finger": finger_angle(gap)}):
            raise Halt(Code.ARM_FAILED, "Stretch's fingers do not open.")

    def _close(self) -> None:
        """To where empty fingers just touch. Further, and they would strain as if they held something."""
        self._move({"finger": 0.0}, until_still=True)

    def _fold(self) -> None:
        now, full = self._now(), self.holding()
        clear = safe_lift(now["pitch"] if full else min(now["pitch"], _STOWED_WRIST["pitch"]))
        if now["lift"] < clear:
            self._go(extension=min(now["extension"], PAST_BASE))
            self._go(lift=clear)
        self._go(extension=0.0)
        # A thing keeps its tilt, so that a mug is not emptied.
        if full:
            self._go(yaw=_CARRYING_YAW)
        else:
            self._go(finger=0.0)
            self._go(**_STOWED_WRIST)
        self._go(lift=clear if full else _STOWED_LIFT)

    def _stop(self) -> None:
        if not self._switched:
            return
        # A cancel alone leaves the joints on their way, and this service leaves the pitch and the roll.
        self._caller.cancel()
        with suppress(Halt):
            self._call(self._halt, Trigger.Request(), regardless=True)
            if wait_until(lambda: not self._caller.is_at_work, _ANSWER_SECONDS):
                now = self._now()
                call = self._command({name: now[name] for name in ("pitch", "roll")})
                wait_until(lambda: call.over, _ANSWER_SECONDS)
                self._caller.cancel()

    def _finish(self) -> None:
        """With the arm out it stays in position mode, in which Nav2 cannot drive it."""
        switched, self._switched = self._switched, False
        if switched and not self._out and self._state.mode == "position":
            self._switch("navigation")
            time.sleep(0.1)  # so that the navigator hears of it before the result

    def _switch(self, mode: str) -> None:
        self._switched = mode == "position"
        self._call(self._switches[mode], Trigger.Request(), regardless=True)
        if not wait_until(lambda: self._state.mode == mode, _ANSWER_SECONDS):
            raise Halt(Code.NOT_READY, f"Stretch did not change to {mode} mode.")

    def _now(self) -> dict[str, float]:
        joints = self._state.joints[1]
        positions = dict(zip(joints.name, joints.position, strict=False))
        return {name: positions[joint] for name, joint in _JOINTS.items() if joint in positions}

    def _errors(self, goal: dict[str, float]) -> dict[str, float]:
        now = self._now()
        if "heading" in goal:
            turn = goal["heading"] - convert.on_the_floor(self._frame()).yaw
            now["heading"] = goal["heading"] - math.remainder(turn, math.tau)
        return {name: value - now[name] for name, value in goal.items()}

    def _go(self, **goal: float) -> None:
        if missed := self._move(goal):
            raise ArmFailure(Mishap.BLOCKED, f"Stretch's {_JOINTS[next(iter(missed))]} met something.")

    def _move(
        self, goal: dict[str, float], slow: bool = False, until_still: bool = False
    ) -> dict[str, float]:
        """The errors of the joints that were blocked. They are measured, since the driver reports success
        up to 15 mm or 6 degrees early, and waits 10 s for a wrist that sags."""
        self._leash.check()
        if self._state.mode != "position":
            raise Halt(Code.NOT_READY, "Something else took Stretch out of position mode.")
        errors = self._errors(goal)
        # The base's joint is relative, and a turn of 0 crashes the driver's goal.
        needed = {n: errors[n] if n == "heading" else goal[n] for n in _beyond(errors, _THERE)}
        if not needed:
            return {}
        call = self._command(needed, slow)
        if not self._leash.wait(lambda: call.accepted is not None, _ANSWER_SECONDS):
            raise Halt(Code.ARM_FAILED, f"{_ACTION} gave no answer.")
        self._settle(call, goal, until_still)
        self._caller.cancel()
        if not self._leash.wait(lambda: call.over, _ANSWER_SECONDS):
            raise Halt(Code.ARM_FAILED, f"{_ACTION} did not end its goal.")
        missed = _beyond(self._errors(goal), _BLOCKED)
        if missed.keys() - {"finger"}:  # Else a servo would go on pushing.
            self._stop()
        return missed

    def _settle(self, call: Call, goal: dict[str, float], until_still: bool) -> None:
        last = self._errors(goal)
        readings: set[float] = set()

        def settled() -> bool:
            nonlocal last
            code = call.result.error_code if call.result else None
            if call.accepted is False or (
                call.status == GoalStatus.STATUS_ABORTED and code not in (_CONTACT, _TIMED_OUT)
            ):
                why = getattr(call.result, "error_string", "") or "another goal, or a stop, came first"
                raise Halt(Code.ARM_FAILED, f"Stretch's driver refused a move: {why}.")
            errors = self._errors(goal)
            if _beyond({name: errors[name] - last[name] for name in goal}, _THERE):
                last = errors
                readings.clear()
            readings.add(self._state.joints[0])
            still = len(readings) >= _STILL_READINGS and max(readings) - min(readings) > _STILL_SECONDS
            return still or not (until_still or _beyond(errors, _THERE))

        if not self._leash.wait(settled, _MOVE_SECONDS):
            raise Halt(Code.ARM_FAILED, f"Stretch's joints did not come to rest in {_MOVE_SECONDS:.0f} s.")

    def _command(self, positions: dict[str, float], slow: bool = False) -> Call:
        # Velocities cover a prefix of the joints, and the rest keep the driver's own, as do all efforts.
        linear = [name for name in ("lift", "extension") if name in positions]
        names = linear + [name for name in positions if name not in linear]
        point = JointTrajectoryPoint(
            positions=[float(positions[name]) for name in names], velocities=[_SLOW] * len(linear) * slow
        )
        trajectory = JointTrajectory(joint_names=[_JOINTS[name] for name in names], points=[point])
        return self._caller.send(FollowJointTrajectory.Goal(trajectory=trajectory))


def _beyond(errors: dict[str, float], limits: dict[str, float]) -> dict[str, float]:
    return {name: error for name, error in errors.items() if abs(error) > limits[name]}
