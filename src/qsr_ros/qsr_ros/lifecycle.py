"""Whether Nav2 is active. Its action exists as soon as it is configured, and rejects goals until then."""

from functools import partial
from typing import Any

from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rclpy.node import Node

from qsr_ros.readiness import Finding

_SERVERS = (
    "map_server",
    "amcl",
    "controller_server",
    "smoother_server",
    "planner_server",
    "behavior_server",
    "velocity_smoother",
    "collision_monitor",
    "bt_navigator",
)
_FIX = (
    "It waits for TF to place the robot: with AMCL, give it '2D Pose Estimate' in RViz. "
    "Otherwise read Nav2's log, and launch it again with autostart:=true."
)


class Lifecycle:
    """Of those of Nav2's usual servers that run in the namespace of its `action`."""

    def __init__(self, node: Node, action: str) -> None:
        namespace = action.rpartition("/")[0]
        self._clients = {n: node.create_client(GetState, f"{namespace}/{n}/get_state") for n in _SERVERS}
        self._replies: dict[str, Any] = {}
        self._states: dict[str, State | None] = {}

    def ask(self) -> None:
        """On the executor. The answers come later."""
        states = {}
        for name, client in self._clients.items():
            overdue = (reply := self._replies.pop(name, None)) is not None and not reply.done()
            if overdue:
                client.remove_pending_request(reply)
            if client.service_is_ready():
                states[name] = None if overdue else self._states.get(name)
                self._replies[name] = client.call_async(GetState.Request())
                self._replies[name].add_done_callback(partial(self._on_state, name))
        self._states = states

    def finding(self) -> Finding | None:
        """None if there is no such server, as with the simulator."""
        if not (states := dict(self._states)):
            return None
        # A server that waits for TF while it activates answers nothing meanwhile.
        faults = [
            f"{name} is {state.label}" if state else f"{name} does not answer"
            for name, state in states.items()
            if not state or state.id != State.PRIMARY_STATE_ACTIVE
        ]
        if faults:
            return Finding(f"Nav2 is not active: {', '.join(faults)}.", False, _FIX)
        return Finding(f"Nav2 is active: {', '.join(states)}.", True)

    def _on_state(self, name: str, reply: Any) -> None:
        if name in self._states and reply.result():
            self._states[name] = reply.result().current_state
