"""Waiting on an errand's thread: always with a deadline, and never past an order to stop."""

import time
from collections.abc import Callable

from qsr.acting.robot import Halt

_POLL = 0.02


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    """False if the time ran out. It is the steady clock's, as simulated time may stand still."""
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(_POLL)
    return True


class Leash:
    """Lets any thread end one errand."""

    def __init__(self) -> None:
        self.halt: Halt | None = None
        self.watch: Callable[[], Halt | None] = lambda: None
        """Asked at every check for a reason to end it."""

    def pull(self, halt: Halt) -> None:
        self.halt = self.halt or halt

    def check(self) -> None:
        if halt := self.halt or self.watch():
            self.pull(halt)
            raise halt

    def sleep(self, seconds: float) -> None:
        self.wait(lambda: False, seconds)

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        def checked() -> object:
            self.check()
            return condition()

        return wait_until(checked, seconds)
