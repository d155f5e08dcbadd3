"""One drive by Nav2's NavigateToPose. However it ends, the goal is taken back."""

from collections.abc import Callable

from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseStamped
from nav2_msgs.action import NavigateToPose
from rclpy.node import Node

from qsr.acting.robot import Code, DriveFailure, Halt
from qsr.acting.settings import RobotSettings
from qsr_ros import drivers
from qsr_ros.calls import TICK, Call, Caller, follow
from qsr_ros.lifecycle import Lifecycle
from qsr_ros.readiness import Finding, RobotState, complaints
from qsr_ros.threads import Handover
from qsr_ros.topics import resolved
from qsr_ros.waiting import Leash, wait_until

_ANSWER_SECONDS = 0.5
STOP_SECONDS = 3.0


class Nav2:
    def __init__(self, node: Node, handover: Handover, settings: RobotSettings, state: RobotState) -> None:
        self._patience, self._state = settings.nav2_seconds, state
        self._caller = Caller(node, handover, NavigateToPose, resolved(node, settings.nav2_action) or "")
        self._handover, self._driver = handover, settings.driver
        self.lifecycle = Lifecycle(node, self._caller.name)

    def close(self) -> None:
        self._caller.close()

    def finding(self) -> Finding:
        """As of the last answers to `lifecycle.ask`."""
        servers = self.lifecycle.finding()
        if servers and not servers.ok:
            return servers
        if not self._caller.is_ready():
            return self._absent()
        return servers or Finding(f"{self._caller.name} is served, by no lifecycle node of Nav2's.", True)

    def _absent(self) -> Finding:
        fix = f"{drivers.start(self._driver, 'navigation', 'Launch it')}, or set robot.nav2_action."
        return Finding(f"Nav2 is not running: nothing serves {self._caller.name}.", False, fix)

    def _inactive(self, leash: Leash) -> str:
        """What its servers say is wrong, if anything."""
        self._handover.soon(self.lifecycle.ask)
        leash.sleep(_ANSWER_SECONDS)
        servers = self.lifecycle.finding()
        return complaints([servers] if servers else [])

    def cancel(self) -> None:
        if (call := self._caller.latest) and not call.over:
            self._caller.cancel()
            self._state.halt()

    @property
    def may_be_driving(self) -> bool:
        return self._caller.is_at_work

    def drive(self, goal: PoseStamped, go_on: Callable[[], bool], leash: Leash) -> None:
        caller = self._caller
        if not leash.wait(caller.is_ready, self._patience):
            raise Halt(Code.NAV2_ABSENT, self._inactive(leash) or str(self._absent()))
        # The wait may have been long enough for TF to go stale.
        if not go_on():
            return
        leash.check()
        call = caller.send(NavigateToPose.Goal(pose=goal))
        try:
            if follow(caller, call, go_on, leash, self._patience, (Code.NAV2_ABSENT, "Nav2")):
                self._judge(call, leash)
        finally:
            self.cancel()
            wait_until(lambda: not self.may_be_driving, STOP_SECONDS)
            if call.unwanted:  # Again, since Nav2 sends velocities until it confirms.
                self._state.halt()

    def _judge(self, call: Call, leash: Leash) -> None:
        if not call.accepted:
            if inactive := self._inactive(leash):
                raise Halt(Code.NAV2_REJECTED, inactive)
            raise DriveFailure(Code.NAV2_REJECTED, "Nav2 rejected the goal; is it active?")
        if call.status == GoalStatus.STATUS_SUCCEEDED:
            leash.sleep(TICK)  # Arrival is judged by TF, which may lag behind the result.
            return
        # Trying the next pose would take the robot back from whoever stepped in.
        if call.status == GoalStatus.STATUS_CANCELED:
            raise Halt(Code.CANCELLED, "Someone else cancelled Nav2's goal.")
        if leash.wait(lambda: self._caller.serves_another, TICK):
            raise Halt(Code.PREEMPTED, "Someone else gave Nav2 another goal.")
        # Humble's result is empty.
        code, message = (getattr(call.result, name, "") for name in ("error_code", "error_msg"))
        why = message or (code and f"error code {code}")
        raise DriveFailure(Code.NAV2_FAILED, f"Nav2 gave up: {why.rstrip('.')}." if why else "Nav2 gave up.")
