"""What an errand needs of a robot, and how it can end."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from qsr.errors import QsrError
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2


class Code(Enum):
    NONE = 0
    BAD_REQUEST = 1
    NO_MAP = 2
    NOT_FOUND = 3
    AMBIGUOUS = 4
    PARTIAL = 5
    UNLOCALISED = 6
    """The poses do not fit the map, or the robot is not on free floor of the costmap."""
    STALE_TF = 7
    UNREACHABLE = 8
    GONE = 9
    """The object is no longer where it was mapped, and no other fits."""
    NAV2_ABSENT = 10
    NAV2_REJECTED = 11
    NAV2_FAILED = 12
    STALLED = 13
    FELL_SHORT = 14
    """Nav2 reported success, but TF puts the robot elsewhere."""
    OUT_OF_TIME = 15
    CANCELLED = 16
    PREEMPTED = 17
    STOPPED = 18
    """The node is shutting down."""
    NOT_READY = 19
    """The robot's driver says that it is not fit to drive, or is silent."""
    NOT_UNDERSTOOD = 20
    INFEASIBLE = 21
    """No plan passes the critic."""
    ARM_ABSENT = 22
    ARM_FAILED = 23


class Halt(QsrError):
    """Ends the errand."""

    def __init__(self, code: Code, text: str) -> None:
        super().__init__(text)
        self.code = code


class DriveFailure(Halt):
    """One drive failed, and another pose may do."""


@dataclass(frozen=True)
class Stance:
    pose: Pose2
    z: float | None = None
    """Of the robot's frame. It tells the storey."""


class Robot(Protocol):
    """All in the map's frame. Calls block. Any may stop the robot and raise `Halt`, as on a cancel."""

    def now(self) -> float:
        """Seconds."""

    def stance(self) -> Stance:
        """Where it is now; never an old pose."""

    def costmap(self) -> Grid | None:
        """None if it has none, and then the mapped floor serves."""

    def drive(self, goal: Pose2, go_on: Callable[[], bool]) -> None:
        """Call `go_on` a few times a second, and stop if it is False or raises. May raise `DriveFailure`."""

    def look_at(self, point: Floats) -> bool:
        """Aim a camera at a 3D point, and wait until the map has two or more views of it. False if not."""

    def look_around(self, go_on: Callable[[], bool]) -> None:
        """Show the mapper all sides, high and low, and wait for the map. Stop early if `go_on` is False."""
