"""The simulated robot's arm. It judges each order by the home's true meshes, and knows nothing of a map."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qsr.acting.arm import ArmFailure, Mishap, Order, Verb
from qsr.acting.hand import hand_boxes
from qsr.acting.reach import arm_lines, reaches, reaches_hand
from qsr.acting.robot import Code, Halt
from qsr.acting.settings import RobotSettings
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Pose2
from qsr.geometry.poses import is_rigid
from qsr.sim import handling
from qsr.sim.contact import Mesh
from qsr.sim.objects import HomeObject
from qsr.sim.robot import SimulatedRobot

_SECONDS = {Verb.PICK: 8.0, Verb.PLACE: 8.0, Verb.GIVE: 5.0, Verb.PUSH: 6.0}
_PUSH_SPEED = 0.15
_WRIST = 0.06
_MISHAPS = {handling.TooWide: Mishap.TOO_WIDE, handling.Missed: Mishap.MISSED}


class SimulatedArm:
    """Implements `Arm`. An order is carried out whole, or changes nothing but the time."""

    def __init__(self, body: SimulatedRobot, robot: RobotSettings) -> None:
        self.body, self._robot = body, robot
        self.held: HomeObject | None = None
        """With the pose that it had when it was taken."""
        self.given: list[HomeObject] = []
        self.unsafe: list[str] = []
        """One line for each order that would have done harm. They were refused as `BLOCKED`."""
        self._in_hand, self._width = np.eye(4), 0.0

    def holding(self) -> bool:
        return self.held is not None

    def handle(self, order: Order, go_on: Callable[[], bool]) -> None:
        self._check(order)
        if not go_on():
            raise Halt(Code.CANCELLED, "The arm was stopped.")
        self.body.time += _SECONDS[order.verb]
        actions = {
            Verb.PICK: self._pick,
            Verb.PLACE: self._place,
            Verb.GIVE: self._give,
            Verb.PUSH: self._push,
        }
        try:
            actions[order.verb](order)
        except handling.Failed as failure:
            verb = order.verb.name.lower()
            if isinstance(failure, handling.Unsafe):
                self.unsafe.append(f"{verb}: {failure}")
            mishap = _MISHAPS.get(type(failure), Mishap.BLOCKED)
            raise ArmFailure(mishap, f"I cannot {verb}: {failure}.") from None

    def _check(self, order: Order) -> None:
        if self.holding() != (order.verb in (Verb.PLACE, Verb.GIVE)):
            raise Halt(Code.BAD_REQUEST, f"The hand is {'full' if self.holding() else 'empty'}.")
        numbers = np.append(order.way, [order.opening, order.width])
        if not is_rigid(order.hand) or not np.isfinite(numbers).all() or min(numbers[-2:]) < 0:
            raise Halt(Code.BAD_REQUEST, "An order needs a rigid pose, and finite lengths of 0 or more.")
        if order.verb is Verb.PUSH and not (order.way and self._robot.push_limit):
            raise Halt(Code.BAD_REQUEST, "A push needs a way, and a robot that can push.")

    def _pick(self, order: Order) -> None:
        self._reach(order)
        home = self.body.home
        self.held, self._width = handling.pick(home, order.hand, hand_boxes(self._robot, order.opening))
        self._in_hand = np.linalg.inv(order.hand) @ self.held.pose
        self.body.change_home(replace(home, objects=tuple(t for t in home.objects if t.id != self.held.id)))

    def _place(self, order: Order) -> None:
        assert self.held
        self._reach(order)
        if order.opening <= self._width:
            raise ArmFailure(Mishap.TOO_WIDE, "The fingers would not open far enough to let go.")
        closed, opened = (hand_boxes(self._robot, gap) for gap in (self._width, order.opening))
        thing = replace(self.held, pose=order.hand @ self._in_hand)
        self._put(handling.place(self.body.home, thing, order.hand, closed, opened))
        self.held = None

    def _give(self, _: Order) -> None:
        assert self.held
        self.given.append(self.held)
        self.held = None

    def _push(self, order: Order) -> None:
        body, way = self.body, np.array(order.way, float) * (1, 1, 0)
        if not reaches(self._robot, body.pose, order.hand[:3, 3]):
            raise ArmFailure(Mishap.OUT_OF_REACH, "The arm does not reach that far, or that way.")
        walls = Mesh.of(replace(body.home, objects=()))
        if not arm_is_free(walls, self._robot, body.pose, order.hand):
            raise ArmFailure(Mishap.OUT_OF_REACH, "A wall is in the arm's way.")
        self._put(handling.push(body.home, order.hand, body.pose.position, way))
        length = float(np.linalg.norm(np.diff(way, axis=0, prepend=0), axis=1).sum())
        body.stop()
        body.pose = body.pose._replace(x=body.pose.x + float(way[-1, 0]), y=body.pose.y + float(way[-1, 1]))
        body.time += length / _PUSH_SPEED
        body.travelled += length

    def _reach(self, order: Order) -> None:
        robot, body = self._robot, self.body
        if order.opening > robot.gripper_width + 1e-9:
            raise ArmFailure(Mishap.TOO_WIDE, f"The gripper opens by only {100 * robot.gripper_width:g} cm.")
        if not reaches_hand(robot, body.pose, order.hand):
            raise ArmFailure(Mishap.OUT_OF_REACH, "The arm does not reach that far, or that way.")
        if not arm_is_free(Mesh.of(body.home), robot, body.pose, order.hand):
            raise ArmFailure(Mishap.OUT_OF_REACH, "A wall or furniture is in the arm's way.")

    def _put(self, thing: HomeObject) -> None:
        home = self.body.home
        things = sorted([*(t for t in home.objects if t.id != thing.id), thing], key=lambda t: t.id)
        self.body.change_home(replace(home, objects=tuple(things)))


def arm_is_free(mesh: Mesh, robot: RobotSettings, base: Pose2, hand: Floats) -> bool:
    starts, wrist = arm_lines(robot, base, hand)
    shares, _ = mesh.near(np.vstack([starts, wrist]), 0).cast(starts, wrist - starts)
    # What lies at the wrist itself is in the hand's way, which is worse.
    return bool(((1 - shares) * np.linalg.norm(wrist - starts, axis=1) < _WRIST).any())
