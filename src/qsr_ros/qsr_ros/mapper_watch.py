"""How far the mapper has got, by its diagnostics."""

import math
import time
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from qsr_ros.waiting import Leash
from qsr_ros.worker import LOADING

_SILENCE = 5.0
_DISCOVERY, _FIRST_FRAME, _LOADING = 2.0, 10.0, 180.0


class MapperWatch:
    """Of the mapper that writes `folder`, among those of every namespace."""

    def __init__(self, node: Node, folder: Path) -> None:
        self._folder = folder.resolve()
        self._values: dict[str, str] = {}
        self._heard_at = self._seeing_at = -math.inf
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 20)

    def is_seeing(self) -> bool:
        """Whether a mapper runs, and frames reach it."""
        return time.monotonic() - self._seeing_at < _SILENCE

    def wait_until_ready(self, leash: Leash) -> bool:
        """Give a mapper that has just been launched its time. False if there is none that sees."""
        return (
            leash.wait(lambda: time.monotonic() - self._heard_at < _SILENCE, _DISCOVERY)
            and leash.wait(self.is_seeing, _FIRST_FRAME)
            and leash.wait(lambda: self._values.get("state") != LOADING, _LOADING)
        )

    @property
    def mapped_until(self) -> float:
        return float(self._values.get("mapped_until", 0))

    @property
    def posed_until(self) -> float:
        return float(self._values.get("posed_until", 0))

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in (status for status in array.status if status.hardware_id == "qsr"):
            values = {entry.key: entry.value for entry in status.values}
            if "map" in values and Path(values["map"]).resolve() == self._folder:
                if values.get("posed") != self._values.get("posed", "0"):
                    self._seeing_at = time.monotonic()
                self._values, self._heard_at = values, time.monotonic()
