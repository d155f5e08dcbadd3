"""Goals sent to another node's action, which a worker thread can watch and any thread can take back."""

import time
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from rclpy.action import ActionClient
from rclpy.action.client import ClientGoalHandle
from rclpy.node import Node
from rclpy.qos import qos_profile_action_status_default
from unique_identifier_msgs.msg import UUID

from qsr.acting.robot import Code, Halt
from qsr_ros.threads import Handover
from qsr_ros.waiting import Leash

TICK = 0.2
_UNDER_WAY = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING)


class Call:
    def __init__(self) -> None:
        self.id = UUID(uuid=list(uuid4().bytes))
        self.accepted: bool | None = None
        self.status: int | None = None
        """A `GoalStatus`, once it has ended."""
        self.result: Any = None
        self.feedback: Any = None
        """The latest."""
        self.unwanted = False

    @property
    def over(self) -> bool:
        return self.accepted is False or self.status is not None


class Caller:
    """Nothing here blocks."""

    def __init__(self, node: Node, handover: Handover, kind: Any, name: str) -> None:
        self.name, self._handover = name, handover
        self._client = ActionClient(node, kind, name)
        self._own: set[bytes] = set()
        self.latest: Call | None = None
        self.serves_another = False
        """Whether the server is at work on someone else's goal."""
        node.create_subscription(
            GoalStatusArray, f"{name}/_action/status", self._on_status, qos_profile_action_status_default
        )

    def close(self) -> None:
        """Destroying the node leaves an action client in the graph."""
        self._client.destroy()

    def is_ready(self) -> bool:
        return bool(self._client.server_is_ready())

    @property
    def is_at_work(self) -> bool:
        """Whether the latest goal may still be under way."""
        return bool((call := self.latest) and not call.over and self.is_ready())

    def send(self, goal: Any) -> Call:
        call = self.latest = Call()
        self._own.add(bytes(call.id.uuid))

        def hear(message: Any) -> None:
            call.feedback = message.feedback

        def send() -> None:
            reply = self._client.send_goal_async(goal, hear, goal_uuid=call.id)
            reply.add_done_callback(lambda _: self._on_reply(call, reply.result()))

        self._handover.soon(send)
        return call

    def cancel(self) -> None:
        """Take back the latest goal. One that is not accepted yet is cancelled now, and again when it is."""
        if (call := self.latest) and not call.over:
            call.unwanted = True
            self._handover.soon(lambda: self._cancel(call))

    def _cancel(self, call: Call) -> None:
        accepted = call.accepted

        def on_reply(reply: Any) -> None:
            # A server that has restarted will never send the result.
            if accepted and reply.result().return_code == CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID:
                call.status = call.status or GoalStatus.STATUS_UNKNOWN

        ClientGoalHandle(self._client, call.id, None).cancel_goal_async().add_done_callback(on_reply)

    def _on_reply(self, call: Call, handle: ClientGoalHandle) -> None:
        def on_result(reply: Any) -> None:
            call.result, call.status = reply.result().result, reply.result().status

        call.accepted = handle.accepted
        if handle.accepted:
            handle.get_result_async().add_done_callback(on_result)
            if call.unwanted:
                self._cancel(call)

    def _on_status(self, array: GoalStatusArray) -> None:
        busy = {bytes(goal.goal_info.goal_id.uuid) for goal in array.status_list if goal.status in _UNDER_WAY}
        self.serves_another = bool(busy - self._own)


def follow(
    caller: Caller,
    call: Call,
    go_on: Callable[[], bool],
    leash: Leash,
    patience: float,
    lost: tuple[Code, str],
) -> bool:
    """Wait for a goal's end; False if `go_on` ended the wait. `lost` has a silent server's code and name."""
    heard = time.monotonic()
    while not leash.wait(lambda: call.over, TICK):
        if call.accepted and caller.is_ready():
            heard = time.monotonic()
        elif time.monotonic() - heard > patience:
            (code, who), what = lost, "has gone away" if call.accepted else "does not answer"
            raise Halt(code, f"{who} {what} at {caller.name}.")
        if not go_on():
            return False
    return True
