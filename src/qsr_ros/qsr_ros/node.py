"""What every QSR node shares: settings from parameters, the map's folder, timers and shutdown."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from qsr.errors import InputError, MapError, QsrError
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import open_map
from qsr.settings import Settings, flat_defaults, load_settings

if TYPE_CHECKING:
    from qsr.grounding.grounder import Grounder

_MAPS = Path("~/.local/share/qsr")


class QsrNode(Node):  # type: ignore[misc]
    """A setting is the parameter of the same dotted name, else in the `settings` file, else its default."""

    def __init__(self, name: str, settings: Settings | None = None, **options: Any) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
        self.settings = settings or self._read_settings()
        self.robot_frame = str(self.parameter("robot_frame", self.settings.robot.frame))
        default = _MAPS / (self.get_namespace().strip("/") or "default")
        self.map_folder = Path(str(self.parameter("map", str(default)))).expanduser().absolute()
        self._scene: SceneMap | None = None
        self._opening = threading.Lock()
        self.add_on_set_parameters_callback(self._refuse_changes)

    def parameter(self, name: str, default: object) -> Any:
        if not self.has_parameter(name):
            self.declare_parameter(name, default, ParameterDescriptor(dynamic_typing=True))
        return self.get_parameter(name).value

    def current_scene(self) -> SceneMap:
        """The map as it is on disk, from any thread. Raises `MapError` while there is none."""
        with self._opening:
            if self._scene is None:
                if not self.map_folder.exists():
                    raise MapError(f"Nothing is mapped yet in {self.map_folder}.")
                self._scene = open_map(self.map_folder)
        self._scene.refresh()
        return self._scene

    def keep_warm(self, grounder: "Grounder", stopping: threading.Event) -> None:
        """Load the sentence model and index the map between questions, and not while someone waits."""

        def loop() -> None:
            scene = SceneMap()  # The model is fetched even before there is a map.
            while not stopping.is_set():
                with suppress(QsrError, OSError):
                    scene = self.current_scene()
                with suppress(QsrError):
                    grounder.warm(scene)
                stopping.wait(1.0)

        threading.Thread(target=loop, daemon=True).start()

    def finish(self) -> bool:
        """Called after Ctrl-C, while the node still spins, until it returns True."""
        return True

    def _read_settings(self) -> Settings:
        # By section and not by name, so that a misspelt setting is refused rather than ignored.
        given = {
            f"{section}.{name}": parameter.value
            for section in Settings.model_fields
            for name, parameter in self.get_parameters_by_prefix(section).items()
        }
        if given.get("recording.up") is True:  # ROS's YAML reads the axis y as "yes"
            given["recording.up"] = "y"
        settings = load_settings(str(self.parameter("settings", "")) or None, overrides=given)
        for name in flat_defaults():
            if self.has_parameter(short := name.rpartition(".")[2]):
                raise InputError(f"there is no parameter '{short}'; it is called '{name}'")
            self.parameter(name, _as_parameter(attrgetter(name)(settings)))
        return settings

    def _refuse_changes(self, parameters: list[Any]) -> SetParametersResult:
        fixed = [p.name for p in parameters if p.name != "use_sim_time" and self.has_parameter(p.name)]
        reason = f"{fixed[0]} is read at start-up: restart the node to change it" if fixed else ""
        return SetParametersResult(successful=not fixed, reason=reason)


def _as_parameter(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_as_parameter(item) for item in value] or None
    return value if value is None or isinstance(value, bool | int | float) else str(value)


def every(node: Node, seconds: float, callback: Callable[[], object]) -> None:
    """A timer on the steady clock, which runs even while simulated time stands still."""
    node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class _RosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__(logging.WARNING)
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.warning(record.getMessage())


class _Interruption:
    """The first signal asks for a clean stop; a later one ends the process, and the map keeps what it has."""

    def __init__(self) -> None:
        self.since: float | None = None
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, _: object) -> None:
        self.since = self.since or time.monotonic()
        # One Ctrl-C can arrive twice: from the terminal and from `ros2 launch`.
        if time.monotonic() - self.since > 1:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)


def run(make_node: Callable[[], QsrNode]) -> None:
    """Spin a node until it is interrupted. Bad input ends the process with one message."""
    interruption = _Interruption()
    # rclpy's own handler would shut DDS down before the last operations are published.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make_node()
        logging.getLogger("qsr").addHandler(_RosLog(node))
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while interruption.since is None or not node.finish():
            executor.spin_once(timeout_sec=0.1)
        node.destroy_node()
    except (QsrError, OSError) as error:
        rclpy.logging.get_logger("qsr").fatal(str(error))
        sys.exit(1)
    finally:
        rclpy.shutdown()
