"""What a server needs of a robot. `qsr serve` has none; a ROS node can give one to `create_app`."""

from dataclasses import dataclass
from typing import Protocol

from qsr.geometry.grids import Pose2
from qsr.scene.records import ObjectId


@dataclass(frozen=True)
class DriveState:
    """Positions are in the map's frame."""

    pose: Pose2 | None = None
    """Of the robot; None while it is not known."""
    goal: Pose2 | None = None
    path: tuple[tuple[float, float], ...] = ()
    stage: str = "idle"
    """Or, during an errand, one of planning, driving, looking, searching and exploring."""
    result: str = ""
    """How the last errand ended."""
    target: ObjectId | None = None
    enabled: bool = True
    """Whether `go` and `stop` are allowed, or the robot is only shown."""


class Driving(Protocol):
    """Any thread may call these, and each returns at once."""

    def go(self, id: ObjectId) -> None:
        """Set out for this object, in place of any other. Raises a `QsrError` if the robot cannot."""

    def stop(self) -> None:
        """End the errand, if there is one."""

    def state(self) -> DriveState: ...
