"""What spot_ros2 says of Spot's lease, e-stops, motors and posture, and its `stop`."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_srvs.srv import Trigger

from qsr_ros.node import every
from qsr_ros.readiness import Finding
from qsr_ros.threads import Handover
from qsr_ros.topics import resolved

try:
    from spot_msgs import msg
except ImportError:
    msg = None

_LEASES, _ESTOP, _POWER, _FEEDBACK = "status/leases", "status/estop", "status/power_states", "status/feedback"
_SILENCE = 5.0
"""Seconds. Leases come once a second."""
_LEANING = 4.0
"""Seconds for which the driver may say neither standing nor sitting, as it does during every `stand`."""
_DRIVER = "ros_spot"
"""How the driver's name as a client of the robot begins."""
_WALKING = ("all-leases", "body", "mobility")
_GRABBING = "get_lease_on_action"


class SpotState:
    def __init__(self, node: Node, handover: Handover) -> None:
        self._node, self._handover = node, handover
        self._heard: dict[str, tuple[float, Any]] = {}
        self._stood_at, self._grabs = -math.inf, False
        self._stop = node.create_client(Trigger, "stop")
        self._parameters = node.create_client(GetParameters, "spot_ros2/get_parameters")
        self._asked: Any = None
        every(node, 1.0, self._ask_if_it_grabs)
        if msg:
            kinds = (msg.LeaseArray, msg.EStopStateArray, msg.PowerState, msg.Feedback)
            for topic, kind in zip((_LEASES, _ESTOP, _POWER, _FEEDBACK), kinds, strict=True):
                # Not latched: a driver that has lost the robot still offers its last word.
                node.create_subscription(
                    kind, topic, partial(self._on_status, topic), qos_profile_sensor_data
                )

    def findings(self) -> list[Finding]:
        if not msg:
            fix = "Source the workspace of spot_ros2 before starting QSR."
            return [Finding("Spot's state cannot be read, as spot_msgs is not installed.", False, fix)]
        judges: dict[str, Callable[[Any], Finding]] = {
            _LEASES: self._lease,
            _ESTOP: self._estop,
            _POWER: self._power,
            _FEEDBACK: self._posture,
        }
        heard, now = dict(self._heard), time.monotonic()
        fresh = {topic: message for topic, (then, message) in heard.items() if now - then < _SILENCE}
        found = [judge(fresh[topic]) for topic, judge in judges.items() if topic in fresh]
        if silent := [str(resolved(self._node, topic)) for topic in judges if topic not in fresh]:
            fix = (
                "Start spot_driver, without controllable:=True, and check its name and its link to the robot."
            )
            found.insert(0, Finding(f"Spot's driver is silent on {', '.join(silent)}.", False, fix))
        if self._grabs:
            what = (
                "Spot's driver takes the lease and powers on at each command, so the tablet cannot take over."
            )
            found.append(Finding(what, False, f"Restart it with {_GRABBING}: false in its config file."))
        return found

    def halt(self) -> None:
        # With the driver's defaults, `stop` would take the lease from the tablet and turn the motors on.
        for topic, judge in ((_LEASES, self._lease), (_POWER, self._power)):
            if topic in self._heard and not judge(self._heard[topic][1]).ok:
                return
        self._handover.soon(self._call_stop)

    def _call_stop(self) -> None:
        log = self._node.get_logger()

        def on_reply(reply: Any) -> None:
            if not reply.result().success:
                log.warning(f"Spot's driver did not stop it: {reply.result().message}")

        if self._stop.service_is_ready():
            self._stop.call_async(Trigger.Request()).add_done_callback(on_reply)
        else:
            log.warning(f"Spot was not told to stop: nothing serves {resolved(self._node, 'stop')}")

    def _ask_if_it_grabs(self) -> None:
        """Again and again, since the driver may restart with another configuration."""
        if self._asked and self._asked.done():
            self._grabs = any(value.bool_value for value in self._asked.result().values)
        elif self._asked:
            self._parameters.remove_pending_request(self._asked)
        ready, request = self._parameters.service_is_ready(), GetParameters.Request(names=[_GRABBING])
        self._asked = self._parameters.call_async(request) if ready else None

    def _on_status(self, topic: str, message: Any) -> None:
        self._heard[topic] = time.monotonic(), message
        if topic == _FEEDBACK and message.standing:
            self._stood_at = time.monotonic()

    def _command(self, service: str) -> str:
        return f"`ros2 service call {resolved(self._node, service)} std_srvs/srv/Trigger`"

    def _lease(self, leases: Any) -> Finding:
        owners = {one.lease_owner.client_name for one in leases.resources if one.resource in _WALKING} - {""}
        if others := sorted(owner for owner in owners if not owner.startswith(_DRIVER)):
            fix = f"Release control there, then run {self._command('claim')}."
            return Finding(f"Spot's lease is held by {others[0]!r}.", False, fix)
        if not owners:
            return Finding("Nobody holds Spot's lease.", False, f"Run {self._command('claim')}.")
        return Finding("The driver holds Spot's lease.", True)

    def _estop(self, array: Any) -> Finding:
        if not (pressed := [one for one in array.estop_states if one.state == one.STATE_ESTOPPED]):
            return Finding("Spot is not e-stopped.", True)
        fix = f"Release it where it was set; for the driver's own, run {self._command('estop/release')}."
        if any(one.type == one.TYPE_HARDWARE for one in pressed):
            fix = "Release the motor lockout button on its back, and any payload's e-stop."
        return Finding(f"Spot is e-stopped ({', '.join(one.name for one in pressed)}).", False, fix)

    def _power(self, power: Any) -> Finding:
        if power.motor_power_state == power.STATE_ON:
            return Finding("Spot's motors are on.", True)
        plugged = power.shore_power_state == power.STATE_ON_SHORE_POWER
        first = "Take it off its charger, then run" if plugged else "Run"
        return Finding("Spot's motors are off.", False, f"{first} {self._command('power_on')}.")

    def _posture(self, feedback: Any) -> Finding:
        if feedback.standing or (not feedback.sitting and time.monotonic() - self._stood_at < _LEANING):
            return Finding("Spot is standing.", True)
        fix = f"Run {self._command('stand')}, even if the tablet has stood it up."
        return Finding("Spot is not standing.", False, fix)
