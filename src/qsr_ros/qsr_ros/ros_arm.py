"""The library's `Arm`, as a client of `qsr/handle`. However an order ends, its goal is taken back."""

import time
from collections.abc import Callable

from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseStamped
from qsr_interfaces.action import Handle
from rclpy.node import Node
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from qsr.acting.arm import ArmFailure, Mishap, Order
from qsr.acting.robot import Code, Halt
from qsr_ros import convert
from qsr_ros.arm_server import HANDLE, way_length
from qsr_ros.calls import Call, Caller, follow
from qsr_ros.readiness import Finding, RobotState
from qsr_ros.threads import Handover
from qsr_ros.topics import resolved
from qsr_ros.waiting import Leash, wait_until

_ORDER_SECONDS, _CHECK_SECONDS = 180.0, 20.0
_SLOWEST_PUSH = 0.02
"""Metres a second."""
_STOP_SECONDS, _HEARING_SECONDS = 6.0, 2.0
_STOW_SECONDS = 60.0
"""How long the next errand waits for an arm that was told to stop."""

_Result = Handle.Result


class ArmLink:
    """A node's tie to the arm. It outlasts errands, as does the doubt whether the arm is stowed."""

    def __init__(self, node: Node, handover: Handover, patience: float, state: RobotState) -> None:
        self._caller, self._patience = Caller(node, handover, Handle, resolved(node, HANDLE) or ""), patience
        self._state, self.may_be_out = state, False
        """Whether an order is under way, so that the driver is right to say that the base cannot drive."""
        self.motion: Call | None = None
        """The last order that was more than a CHECK."""
        self._all_clear = resolved(node, "qsr/arm_is_stowed")
        node.create_service(Trigger, self._all_clear, self._on_stowed)

    def cancel(self) -> None:
        self._caller.cancel()

    @property
    def may_be_moving(self) -> bool:
        return self._caller.is_at_work and self._caller.latest is self.motion

    def require(self, leash: Leash) -> None:
        if not leash.wait(self._caller.is_ready, self._patience):
            raise Halt(Code.ARM_ABSENT, f"The task needs an arm, and nothing serves {self._caller.name}.")

    def require_still(self, leash: Leash) -> None:
        caller = self._caller
        if not leash.wait(
            lambda: not (self.may_be_moving or (caller.serves_another and caller.is_ready())), _STOW_SECONDS
        ):
            raise Halt(Code.ARM_FAILED, f"The arm is still at work on a goal of {caller.name}.")

    def _posture(self) -> list[Finding]:
        return [finding for finding in self._state.findings() if finding.of_arm]

    @property
    def doubt(self) -> str:
        """To add to a text, if the last motion did not end with the arm stowed, and no driver can tell."""
        if self._posture():
            return ""
        if (call := self.motion) is None or call.accepted is False or _code(call) != _Result.FAULT:
            return ""
        return (
            " The arm may not be stowed, so the base will not drive. Stow it, and then: "
            f"ros2 service call {self._all_clear} std_srvs/srv/Trigger"
        )

    def ask(self, goal: Handle.Goal, seconds: float, go_on: Callable[[Call], bool], leash: Leash) -> Call:
        """Send a goal and wait for its end. If `go_on` is False, cancel it and wait for the stop."""
        caller = self._caller
        self.require(leash)
        call, end = caller.send(goal), time.monotonic() + seconds
        if goal.verb != Handle.Goal.CHECK:
            self.motion, self.may_be_out = call, True

        def watch() -> bool:
            if time.monotonic() > end:
                raise Halt(Code.ARM_FAILED, f"The arm gave no result in {seconds:.0f} s.")
            return go_on(call)

        try:
            try:
                follow(caller, call, watch, leash, self._patience, (Code.ARM_FAILED, "The arm"))
            finally:
                caller.cancel()
                wait_until(lambda: not caller.is_at_work, _STOP_SECONDS)
        except Halt as halt:
            # What the arm finished all the same must reach the map. The leash ends the task after that.
            if not (halt is leash.halt and _code(call) == _Result.NONE):
                fault = (
                    f" {call.result.text}".rstrip() if call.result and _code(call) == _Result.FAULT else ""
                )
                raise Halt(halt.code, f"{halt}{fault}{self.doubt * (not self.may_be_moving)}") from None
        finally:
            if self.may_be_out and _code(call) != _Result.FAULT:  # The driver's word lags behind the result.
                wait_until(lambda: all(finding.ok for finding in self._posture()), _HEARING_SECONDS)
            self.may_be_out = False
        return call

    def _on_stowed(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = (call := self.motion) is None or call.over or call.unwanted
        response.message = "The base may drive." if response.success else "The arm is still at work."
        if response.success:
            self.motion = None
        return response


class RosArm:
    """For one task, on its thread. Orders are in `frame`, and `on_stage` hears what the arm reports."""

    def __init__(
        self, link: ArmLink, frame: str, leash: Leash, on_stage: Callable[[str], object] = lambda _: None
    ) -> None:
        self._link, self._frame, self._leash, self._on_stage = link, frame, leash, on_stage
        self._earlier = link.motion

    def holding(self) -> bool:
        # A task that was stopped in the middle of an order must still record what came of it.
        if (call := self._link.motion) and call is not self._earlier and (self._leash.halt or not call.over):
            if _code(call) == _Result.FAULT:
                raise Halt(Code.ARM_FAILED, "The arm has not said what it holds.")
            return bool(call.result.holding)
        call = self._link.ask(
            Handle.Goal(verb=Handle.Goal.CHECK), _CHECK_SECONDS, lambda _: True, self._leash
        )
        self._judge(call)
        return bool(call.result.holding)

    def handle(self, order: Order, go_on: Callable[[], bool]) -> None:
        goal = Handle.Goal(
            verb=order.verb.value,
            # Without a time, so that the server takes the latest TF.
            hand=PoseStamped(header=Header(frame_id=self._frame), pose=convert.full_pose(order.hand)),
            opening=float(order.opening),
            width=float(order.width),
            way=[convert.vector(corner) for corner in order.way],
        )
        stage, stopped = "", False

        def watch(call: Call) -> bool:
            nonlocal stage, stopped
            if call.feedback and call.feedback.stage != stage:
                self._on_stage(stage := call.feedback.stage)
            stopped = not go_on()
            return not stopped

        if go_on():
            call = self._link.ask(
                goal, _ORDER_SECONDS + way_length(order) / _SLOWEST_PUSH, watch, self._leash
            )
            if not (stopped and _code(call) == _Result.CANCELLED):
                self._judge(call)

    def _judge(self, call: Call) -> None:
        if call.accepted is False:
            raise Halt(Code.ARM_FAILED, "The arm rejected the order: it is at work on another, or stopping.")
        if (code := _code(call)) == _Result.NONE:
            return
        text = getattr(call.result, "text", "") or "The arm gave up without a reason."
        if code in [mishap.value for mishap in Mishap]:
            raise ArmFailure(Mishap(code), text)
        if code == _Result.CANCELLED:
            raise self._leash.halt or Halt(Code.CANCELLED, "Someone else cancelled the arm's goal.")
        if code == _Result.BAD_REQUEST:
            text = f"The arm refused the order: {text.rstrip('.')}."
        raise Halt(Code.NOT_READY if code == _Result.NOT_READY else Code.ARM_FAILED, text + self._link.doubt)


def _code(call: Call) -> int:
    """FAULT, unless the server has said something better. One that crashes sends an empty result."""
    code = int(call.result.error_code) if call.over and call.result else _Result.FAULT
    is_sound = code <= _Result.CANCELLED and (
        code != _Result.NONE or call.status == GoalStatus.STATUS_SUCCEEDED
    )
    return code if is_sound else int(_Result.FAULT)
