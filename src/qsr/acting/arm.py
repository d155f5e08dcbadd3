"""What a task needs of an arm. `action/Handle.action` is the same over ROS, and says how each verb moves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Protocol

import numpy as np

from qsr.errors import QsrError
from qsr.geometry.arrays import Floats, Vector


class Verb(Enum):
    PICK = 0
    PLACE = 1
    GIVE = 2
    PUSH = 3


class Mishap(Enum):
    """After any of these the arm is stowed, and the robot may try another way."""

    OUT_OF_REACH = 3
    TOO_WIDE = 4
    BLOCKED = 5
    MISSED = 6


@dataclass(frozen=True, eq=False)
class Order:
    verb: Verb
    hand: Floats = field(default_factory=lambda: np.eye(4))
    """4x4, to the map's frame, from between the finger pads: x is the way in, and they close along y."""
    opening: float = 0.0
    width: float = 0.0
    """Of the thing, between the fingers."""
    way: tuple[Vector, ...] = ()
    """Of a push: its corners, as offsets from where it begins."""


class ArmFailure(QsrError):
    def __init__(self, mishap: Mishap, text: str) -> None:
        super().__init__(text)
        self.mishap = mishap


class Arm(Protocol):
    """Calls block. Any may stop the arm and raise `Halt`, as on a cancel or a fault."""

    def holding(self) -> bool:
        """Whether something is in the hand now."""

    def handle(self, order: Order, go_on: Callable[[], bool]) -> None:
        """Call `go_on` a few times a second, and stop if it is False or raises. May raise `ArmFailure`."""
