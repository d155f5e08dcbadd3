"""Pick, place and give on a real arm: the steps and checks that all drivers share."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from qsr.acting.arm import ArmFailure, Mishap, Order, Verb
from qsr.acting.hand import WAY_IN
from qsr.acting.robot import Code, Halt
from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr_ros.node import QsrNode
from qsr_ros.readiness import Finding, complaints
from qsr_ros.robot_pose import RobotPose
from qsr_ros.threads import Handover
from qsr_ros.waiting import Leash, wait_until

_UP = np.array([0.0, 0.0, 1.0])
_HEARING_SECONDS = 5.0
"""After the node's start, in which the driver may not have been heard yet."""
_SERVICE_SECONDS = 15.0
_SET_DOWN = 0.03
"""Metres above its place, within which a contact is the support's."""
_PULL_SECONDS, _PULL_READINGS = 0.4, 5
_TAKING_SECONDS = 1.5


class DrivenArm(ABC):
    """An `Arm`. Orders are in the robot's `odom`, which does not jump while the arm moves."""

    name: str

    def __init__(self, node: QsrNode, handover: Handover) -> None:
        self.say: Callable[[str], None] = lambda _: None
        self._handover, self._robot, self._leash = handover, node.settings.robot, Leash()
        self._tf, self._heard_by = RobotPose(node, node.robot_frame), time.monotonic() + _HEARING_SECONDS
        self._out = False
        """From the first motion of the arm until it is seen stowed."""

    def locate(self, frame: str) -> Floats | None:
        """The pose of a frame in `odom`, which has the prefix that the robot's own frame has."""
        for own in self._tf.frames:
            if (pose := self._tf.transform(_sibling(own, "odom"), frame)) is not None:
                return pose
        return None

    def holding(self) -> bool:
        wait_until(lambda: self._grips() is not None, self._heard_by - time.monotonic())
        if (grips := self._grips()) is None:
            raise Halt(Code.NOT_READY, complaints(self._findings()) or f"{self.name}'s gripper is silent.")
        return grips

    def handle(self, order: Order, go_on: Callable[[], bool]) -> None:
        self._admit(order)

        def watch() -> Halt | None:
            if not go_on():
                return Halt(Code.CANCELLED, "The arm was told to stop.")
            text = complaints(self._findings())
            return Halt(Code.NOT_READY, text) if text else None

        self._leash, self._out = Leash(), False
        self._leash.watch = watch
        verbs = {Verb.PICK: self._pick, Verb.PLACE: self._place, Verb.GIVE: self._give}
        try:
            self._carry_out(lambda: verbs[order.verb](order))
        except ArmFailure:
            raise
        except Exception as error:
            # Whoever stops an arm wants no more motion, so it is not stowed, and the fingers stay shut.
            self._stop()
            if self._out and isinstance(error, Halt):
                text = f"{error} The arm has stopped where it was, and is not stowed."
                raise Halt(Code.ARM_FAILED, text) from None
            raise
        finally:
            self._finish()
        if self.holding() != (order.verb is Verb.PICK):
            what = "slipped out of" if order.verb is Verb.PICK else "is still in"
            raise ArmFailure(Mishap.MISSED, f"The thing {what} the hand.")

    def _admit(self, order: Order) -> None:
        if order.verb is Verb.PUSH:
            raise InputError(f"{self.name}'s arm does not push furniture")
        wait_until(lambda: not self._unready(), self._heard_by - time.monotonic())
        if text := self._unready():
            raise Halt(Code.NOT_READY, text)
        if self.holding() == (order.verb is Verb.PICK):
            raise InputError(f"the hand is {'full' if order.verb is Verb.PICK else 'empty'}")
        if order.verb is not Verb.GIVE and order.opening <= order.width <= self._robot.gripper_width:
            raise InputError(f"an opening of {order.opening} m does not clear a width of {order.width} m")
        if order.verb is Verb.PICK and order.width > self._robot.gripper_width:
            raise ArmFailure(Mishap.TOO_WIDE, f"The fingers open by {self._robot.gripper_width} m at most.")

    def _unready(self) -> str:
        return complaints(self._findings()) or complaints(self._posture())

    def _carry_out(self, verb: Callable[[], None]) -> None:
        try:
            verb()
        except ArmFailure:
            self._stow()
            raise
        self._stow()

    def _stow(self) -> None:
        if self._out:
            self.say("stowing")
            try:
                self._fold()
            except ArmFailure as failure:
                raise Halt(Code.ARM_FAILED, f"The arm could not be stowed. {failure}") from None
            self._out = False

    def _pick(self, order: Order) -> None:
        opening, wide, snug = self._grips_of(order)
        before, lifted = shifted(wide, -WAY_IN * wide[:3, 0]), shifted(snug, WAY_IN * _UP)
        self._approach([before, wide, snug, lifted])
        self._open(opening)
        self.say("gripping")
        try:
            self._follow(wide, snug)
            self._close()
            if not self.holding():
                raise ArmFailure(Mishap.MISSED, "The fingers closed on nothing.")
            self._keep()
            self.say("lifting")
            if self._slide(lifted, lifting=True):
                self._withdraw(snug, lifting=True)  # It is let go only where it stood.
                raise ArmFailure(Mishap.BLOCKED, "The thing is too heavy, or stuck.")
        except ArmFailure:
            self._open(opening)
            self._withdraw(before)
            raise

    def _place(self, order: Order) -> None:
        opening, wide, snug = self._grips_of(order)
        above, after = shifted(snug, WAY_IN * _UP), shifted(wide, -WAY_IN * wide[:3, 0])
        self._approach([above, snug, wide, after])
        self.say("lowering")
        if (short := self._slide(snug)) > _SET_DOWN:
            self._withdraw(above)
            raise ArmFailure(Mishap.BLOCKED, f"The thing met something {short:.2f} m above its place.")
        if not self.holding():
            self._withdraw(above)
            raise ArmFailure(Mishap.MISSED, "The thing slipped out of the hand before it was put down.")
        self.say("letting go")
        self._open(opening)
        self._withdraw(shifted(wide, short * _UP), shifted(after, short * _UP))

    def _give(self, _: Order) -> None:
        self.say("holding out")
        self._offer()
        self._leash.sleep(_PULL_SECONDS)  # until the arm's own swaying has died down
        at_rest = self._load()[1]
        pulls: set[float] = set()

        def pulled() -> bool:
            """A knock is too short for this."""
            return len(pulls) >= _PULL_READINGS and max(pulls) - min(pulls) > _PULL_SECONDS

        def over() -> bool:
            heard_at, load = self._load()
            if np.linalg.norm(load - at_rest) > self._robot.touch_load:
                pulls.add(heard_at)
            else:
                pulls.clear()
            return pulled() or not self.holding()

        self.say("waiting to be taken")
        if not self._leash.wait(over, self._robot.give_seconds):
            raise ArmFailure(Mishap.MISSED, f"Nobody took the thing in {self._robot.give_seconds:g} s.")
        if not pulled():
            raise ArmFailure(
                Mishap.MISSED, "The thing left the hand with no steady pull: it may have fallen."
            )
        self.say("letting go")
        self._open(self._robot.gripper_width)
        self._leash.sleep(_TAKING_SECONDS)

    def _grips_of(self, order: Order) -> tuple[float, Floats, Floats]:
        opening = min(order.opening, self._robot.gripper_width)
        return opening, *self._aim(order.hand, opening, order.width)

    def _approach(self, poses: Sequence[Floats]) -> None:
        """Nothing moves unless all are in reach."""
        for pose in poses:
            self._check(pose)
        self.say("reaching")
        self._unfold(poses[0])

    def _follow(self, *poses: Floats, lifting: bool = False) -> None:
        for pose in poses:
            if short := self._slide(pose, lifting=lifting):
                raise ArmFailure(Mishap.BLOCKED, f"The hand met something with {short:.2f} m to go.")

    def _withdraw(self, *poses: Floats, lifting: bool = False) -> None:
        try:
            self._follow(*poses, lifting=lifting)
        except ArmFailure as failure:
            raise Halt(Code.ARM_FAILED, f"The hand could not draw back. {failure}") from None

    def _frame(self, name: str = "") -> Floats:
        """The pose of the robot's own frame, or of another with its prefix."""
        for own in self._tf.frames:
            frame = _sibling(own, name) if name else own
            if (pose := self._tf.transform(_sibling(own, "odom"), frame)) is not None:
                return pose
        raise Halt(Code.STALE_TF, f"TF has no fresh pose of {self.name}'s {name or 'base'} in 'odom'.")

    def _send(self, client: Any, request: Any) -> "Future[Any]":
        reply: Future[Any] = Future()
        self._handover.soon(
            lambda: client.call_async(request).add_done_callback(lambda done: reply.set_result(done.result()))
        )
        return reply

    def _call(self, client: Any, request: Any, *, regardless: bool = False) -> None:
        """`regardless` of a cancel or an unready driver."""
        wait = wait_until if regardless else self._leash.wait
        if not wait(client.service_is_ready, 2.0):
            raise Halt(Code.NOT_READY, f"Nothing serves {client.srv_name}.")
        if not wait((reply := self._send(client, request)).done, _SERVICE_SECONDS):
            raise Halt(Code.ARM_FAILED, f"{client.srv_name} gave no answer in {_SERVICE_SECONDS:.0f} s.")
        if not reply.result().success:
            raise Halt(Code.ARM_FAILED, f"{client.srv_name} failed: {reply.result().message}.")

    def _aim(self, grip: Floats, opening: float, width: float) -> tuple[Floats, Floats]:
        """The poses that the other methods take for an order's hand: open, and on the thing."""
        return grip, grip

    def _keep(self) -> None:
        """Tell the driver that the thing in the hand is to stay there."""
        return

    def _finish(self) -> None:
        """Give the base back, if the arm is stowed."""
        return

    @abstractmethod
    def _findings(self) -> list[Finding]:
        """What must hold throughout."""

    @abstractmethod
    def _posture(self) -> list[Finding]:
        """What must also hold at the start."""

    @abstractmethod
    def _grips(self) -> bool | None:
        """Whether the fingers hold something. None if the driver is silent."""

    @abstractmethod
    def _load(self) -> tuple[float, Floats]:
        """When it was heard, and the load on the hand, in the units of `robot.touch_load`."""

    @abstractmethod
    def _check(self, pose: Floats) -> None:
        """Raises OUT_OF_REACH."""

    @abstractmethod
    def _unfold(self, pose: Floats) -> None:
        """From stowed. It sets `_out`, as does `_offer`."""

    @abstractmethod
    def _offer(self) -> None: ...

    @abstractmethod
    def _slide(self, pose: Floats, *, lifting: bool = False) -> float:
        """In a straight line, stopping on contact. The metres that were left: 0 if it arrived."""

    @abstractmethod
    def _open(self, gap: float) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...

    @abstractmethod
    def _fold(self) -> None:
        """From anywhere, keeping what is held."""

    @abstractmethod
    def _stop(self) -> None:
        """It neither opens the fingers nor raises."""


def shifted(pose: Floats, offset: Floats) -> Floats:
    moved = pose.copy()
    moved[:3, 3] += offset
    return moved


def _sibling(own: str, name: str) -> str:
    return "".join(own.rpartition("/")[:2]) + name
