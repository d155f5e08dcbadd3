"""Serves `qsr/handle` with the arm of the robot that `robot.driver` names."""

from qsr_ros.arm_server import ArmServer
from qsr_ros.arms import DrivenArm
from qsr_ros.node import QsrNode, run
from qsr_ros.threads import Handover


class ArmNode(QsrNode):
    def __init__(self) -> None:
        super().__init__("arm")
        self._server: ArmServer | None = None
        # It stays up without an arm, since the launch file cannot read the settings.
        if (arm := self._make_arm(handover := Handover(self))) is not None:
            self._server = ArmServer(self, handover, arm, arm.locate)
            arm.say = self._server.say

    def finish(self) -> bool:
        return self._server is None or self._server.close()

    def _make_arm(self, handover: Handover) -> DrivenArm | None:
        """The imports are late, as a driver's messages come with its robot."""
        robot = self.settings.robot
        if robot.driver == "none" or robot.arm_side == "none":
            self.get_logger().info("No arm is served: robot.driver or robot.arm_side is 'none'.")
            return None
        if robot.driver == "stretch":
            from qsr_ros.stretch_arm import StretchArm

            return StretchArm(self, handover)
        from qsr_ros.spot_arm import SpotArm

        return SpotArm(self, handover)


def main() -> None:
    run(ArmNode)
