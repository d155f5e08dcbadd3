"""Saying what a node is doing, and why it is not, on /diagnostics and in the log."""

import re
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.node import Node

from qsr.frames.settings import RecordingSettings
from qsr_ros.convert import key_values
from qsr_ros.topics import PATIENCE


class Health:
    def __init__(self, node: Node) -> None:
        self._node = node
        # Absolute, as in diagnostic_updater: one aggregator serves every namespace.
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._logged: set[str] = set()
        self._troubled_at = 0.0

    def report(self, state: str, problems: list[str], values: dict[str, Any]) -> None:
        """Publish a status; a problem is logged when it begins."""
        problems = [_in_ros_terms(problem) for problem in problems]
        # The same problem, with other seconds in it, is not news.
        current = {re.sub(r"\d+\.\d+|\d+ s\b", "", problem): problem for problem in problems}
        for key in current.keys() - self._logged:
            self._node.get_logger().warning(current[key])
        if current:
            self._logged, self._troubled_at = set(current), time.monotonic()
        elif self._logged and time.monotonic() - self._troubled_at > 2 * PATIENCE:  # the next takes a while
            self._logged = set()
            self._node.get_logger().info("no problem remains")
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if problems else DiagnosticStatus.OK,
            name=self._node.get_fully_qualified_name(),
            hardware_id="qsr",
            message=". ".join(problems) or state,
            values=key_values({"state": state, **values}),
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)


def _in_ros_terms(message: str) -> str:
    """The library names a setting by its command-line flag; here it is a launch argument."""
    for name in RecordingSettings.model_fields:
        message = message.replace(f"--{name.replace('_', '-')}", f"{name}:=")
    return message
