"""Serves `qsr/handle` for any `Arm`: one goal at a time, on a thread of its own."""

import math
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
from qsr_interfaces.action import Handle
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node

from qsr.acting.arm import Arm, ArmFailure, Order, Verb
from qsr.acting.robot import Code, Halt
from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr_ros import convert
from qsr_ros.threads import Handover

HANDLE = "qsr/handle"

Locate = Callable[[str], Floats | None]
"""From a frame's name to its 4x4 pose in the frame of the arm's orders; None while TF has no fresh one."""

_Result = Handle.Result
_LONGEST = 100.0
"""Metres, of any length in a goal."""


class ArmServer:
    """`arm` is only ever called on one thread, which is not the executor's.

    For orders in `odom`, `locate` is `partial(RobotPose(node, "").transform, "odom")`. The node's `finish`
    must return False until `close` returns True.
    """

    def __init__(self, node: Node, handover: Handover, arm: Arm, locate: Locate) -> None:
        self._handover, self._arm, self._locate, self._log = handover, arm, locate, node.get_logger()
        self._thread, self._stop = ThreadPoolExecutor(1), threading.Event()
        self._handle: ServerGoalHandle | None = None
        self._closed = self._holding = self.busy = False
        self._server = ActionServer(
            node,
            Handle,
            HANDLE,
            self._execute,
            goal_callback=self._on_goal,
            cancel_callback=self._on_cancel,
            callback_group=ReentrantCallbackGroup(),
        )

    def say(self, stage: str) -> None:
        """From any thread: feedback for the goal that runs."""
        if handle := self._handle:
            self._handover.soon(lambda: handle.publish_feedback(Handle.Feedback(stage=stage)))

    def close(self) -> bool:
        """Stop what runs, reject what comes, and say whether all is still."""
        self._closed = True
        self._stop.set()
        return not self.busy

    def _on_goal(self, _: Handle.Goal) -> GoalResponse:
        if self.busy or self._closed:
            return GoalResponse.REJECT
        self.busy = True
        self._stop.clear()
        return GoalResponse.ACCEPT

    def _on_cancel(self, _: ServerGoalHandle) -> CancelResponse:
        self._stop.set()
        return CancelResponse.ACCEPT

    async def _execute(self, handle: ServerGoalHandle) -> Handle.Result:
        self._handle = handle
        result = await self._handover.result(self._thread.submit(self._work, handle.request))
        result = result or _Result(error_code=_Result.FAULT, text="The arm's node is shutting down.")
        self._handle, self.busy = None, False
        result.holding = self._holding
        if result.error_code == _Result.NONE:
            handle.succeed()
        else:
            self._log.warning(result.text)
            (handle.canceled if handle.is_cancel_requested else handle.abort)()
        return result

    def _work(self, goal: Handle.Goal) -> Handle.Result:
        if goal.verb == Handle.Goal.CHECK:
            return self._attempt(self._feel)
        result = self._attempt(lambda: self._obey(read_order(goal, self._locate)))
        self._attempt(self._feel)  # If the driver has fallen silent, its last word stands.
        return result

    def _feel(self) -> None:
        self._holding = bool(self._arm.holding())

    def _obey(self, order: Order) -> None:
        # A cancel that the arm never saw came too late: the order was carried out, and the result says so.
        seen = False

        def go_on() -> bool:
            nonlocal seen
            seen = seen or self._stop.is_set()
            return not seen

        if go_on():
            self._arm.handle(order, go_on)
        if seen:
            raise Halt(Code.CANCELLED, "The arm was told to stop.")

    def _attempt(self, act: Callable[[], None]) -> Handle.Result:
        try:
            act()
        except ArmFailure as failure:
            return _Result(error_code=failure.mishap.value, text=str(failure))
        except InputError as error:
            return _Result(error_code=_Result.BAD_REQUEST, text=str(error))
        except Halt as halt:
            codes = {Code.NOT_READY: _Result.NOT_READY, Code.STALE_TF: _Result.NOT_READY}
            codes[Code.BAD_REQUEST] = _Result.BAD_REQUEST
            if self._stop.is_set():
                codes[Code.CANCELLED] = _Result.CANCELLED
            return _Result(error_code=codes.get(halt.code, _Result.FAULT), text=str(halt))
        except Exception as error:  # The node lives on, to say that the base must not drive.
            traceback.print_exc()
            return _Result(error_code=_Result.FAULT, text=f"The arm's node failed: {error!r}.")
        return _Result()


def way_length(order: Order) -> float:
    return sum(math.dist(*leg) for leg in pairwise(((0, 0, 0), *order.way)))


def read_order(goal: Handle.Goal, locate: Locate) -> Order:
    if goal.verb not in [verb.value for verb in Verb]:
        raise InputError(f"a verb is 0 to {Handle.Goal.CHECK}, not {goal.verb}")
    verb, frame = Verb(goal.verb), goal.hand.header.frame_id
    if not (0 <= goal.opening < _LONGEST and 0 <= goal.width < _LONGEST):
        raise InputError(f"opening and width are lengths in metres, not {goal.opening} and {goal.width}")
    if verb is Verb.GIVE:
        return Order(verb, opening=goal.opening, width=goal.width)
    hand = convert.pose_matrix(goal.hand.pose)
    way = np.reshape([convert.xyz(corner) for corner in goal.way if verb is Verb.PUSH], (-1, 3))
    if verb is Verb.PUSH and not (len(way) and (np.abs(way) < _LONGEST).all()):
        raise InputError(f"a push needs a way of one or more offsets, each under {_LONGEST:.0f} m")
    if not frame:
        raise InputError("the hand's pose needs a frame_id")
    if (frame_to_arm := locate(frame)) is None:
        raise Halt(Code.STALE_TF, f"TF has no fresh pose of {frame!r}.")
    corners = tuple((x, y, z) for x, y, z in (way @ frame_to_arm[:3, :3].T).tolist())
    return Order(verb, frame_to_arm @ hand, goal.opening, goal.width, corners)
