"""Whether a robot is fit to drive, in the words that `qsr check --live` and a refused goal share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from qsr_ros.node import QsrNode
    from qsr_ros.threads import Handover


@dataclass(frozen=True)
class Finding:
    what: str
    """A sentence that says how things stand: "The robot is not homed." """
    ok: bool
    fix: str = ""
    """A sentence that says what to do about it."""
    of_arm: bool = False
    """It keeps the base from driving, but is as it should be while the arm carries out an order."""

    def __str__(self) -> str:
        return self.what if self.ok else f"{self.what} {self.fix}".strip()


class RobotState(Protocol):
    """What a robot's driver says of it. Any thread may call either method, and neither may block."""

    def findings(self) -> list[Finding]:
        """As of now, the good with the bad. A driver that is silent, or not heard yet, is a bad one."""

    def halt(self) -> None:
        """Call the driver's own stop, if it has one. One stop may call this more than once."""
        return


class _NoDriver(RobotState):
    def findings(self) -> list[Finding]:
        return []


def make_state(node: "QsrNode", handover: "Handover") -> RobotState:
    """Of the setting `robot.driver`. The imports are late, as a driver's messages come with its robot."""
    driver = node.settings.robot.driver
    if driver == "stretch":
        from qsr_ros.stretch import StretchState

        return StretchState(node)
    if driver == "spot":
        from qsr_ros.spot import SpotState

        return SpotState(node, handover)
    return _NoDriver()


def complaints(findings: Iterable[Finding]) -> str:
    """Empty if all is well."""
    return " ".join(str(finding) for finding in findings if not finding.ok)
