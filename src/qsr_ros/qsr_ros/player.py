"""Plays frames as a camera driver and a localiser would publish them, and listens to the nodes."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
import yaml
from ament_index_python.packages import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Transform, TransformStamped
from qsr_interfaces.srv import Query
from rclpy.duration import Duration
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from qsr.frames.frame import Frame
from qsr.geometry.arrays import Floats
from qsr_ros import convert, visuals
from qsr_ros.worker import IDLE

COLOR, INFO = "/camera/color/image_raw", "/camera/color/camera_info"
DEPTH = "/camera/aligned_depth_to_color/image_raw"
OPTICAL_FRAME = "camera_color_optical_frame"

Messages = dict[str, Any]
"""By topic."""


def start_node(
    name: str, parameters: dict[str, Any], *ros_arguments: str, **options: Any
) -> "subprocess.Popen[Any]":
    """Start one of this package's nodes as `ros2 run` would; `options` are those of Popen."""
    command = [str(Path(get_package_prefix("qsr_ros"), "lib/qsr_ros", name)), "--ros-args", *ros_arguments]
    for key, value in parameters.items():
        text = yaml.safe_dump(value, default_flow_style=True, width=1 << 30).splitlines()[0]
        command += ["-p", f"{key}:={text}"]
    return subprocess.Popen(command, **options)


def transform_message(pose: Floats, parent: str, child: str, stamp: Any) -> TransformStamped:
    rotation = convert.quaternion(Rotation.from_matrix(pose[:3, :3]).as_quat())
    transform = Transform(translation=convert.vector(pose[:3, 3]), rotation=rotation)
    return TransformStamped(
        header=Header(stamp=stamp, frame_id=parent), child_frame_id=child, transform=transform
    )


def frame_messages(frame: Frame, stamp: Any) -> Messages:
    rgbd, header = frame.load(), Header(stamp=stamp, frame_id=OPTICAL_FRAME)
    camera = rgbd.camera
    poses = [] if frame.camera_to_world is None else [frame.camera_to_world]
    return {
        "/tf": TFMessage(transforms=[transform_message(pose, "map", OPTICAL_FRAME, stamp) for pose in poses]),
        INFO: CameraInfo(header=header, width=camera.width, height=camera.height, k=camera.matrix.ravel()),
        COLOR: visuals.image(rgbd.color, "rgb8", header),
        DEPTH: visuals.image(np.rint(rgbd.depth * 1000).astype(np.uint16), "16UC1", header),
    }


class Player:
    """`watched` are the nodes' processes: a wait fails at once when one of them has ended."""

    def __init__(self) -> None:
        self.node: Node = rclpy.create_node("player")
        self.watched: list[subprocess.Popen[Any]] = []
        self.qos: dict[str, Any] = {}
        """By topic, where it is not reliable and volatile."""
        self.status: dict[str, str] = {}
        """The mapper's latest diagnostic values, and its `message`."""
        self._publishers: dict[str, Any] = {}
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 1)

    def count(self, name: str) -> int:
        return int(self.status.get(name, 0))

    def messages(self, frame: Frame) -> Messages:
        return frame_messages(frame, self.node.get_clock().now().to_msg())

    def publish(self, messages: Messages) -> None:
        for topic, message in messages.items():
            if topic not in self._publishers:
                self._publishers[topic] = self.node.create_publisher(
                    type(message), topic, self.qos.get(topic, 30)
                )
            self._publishers[topic].publish(message)

    def play(self, frames: Iterable[Frame], rate: float) -> None:
        """Hold the first frame until the mapper takes it, play the rest at `rate`, and wait for the map."""
        start = self.node.get_clock().now()
        for frame in frames:
            due = time.monotonic() + 1 / rate
            # Stamps keep the recording's spacing, so that the map does not depend on how fast it is played.
            messages = frame_messages(frame, (start + Duration(seconds=frame.stamp)).to_msg())
            self.publish(messages)
            while not self.count("mapped"):
                self.spin(0.5)
                self.publish(messages)
            self.spin(due - time.monotonic())
        self.spin(1.0)  # the status in hand may be older than the last frame
        self.wait(lambda: self.status["state"] == IDLE and not self.count("backlog"), timeout=900)

    def spin(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while True:
            # With a timeout that changes, a callback that awaits would starve all the others.
            self._executor.spin_once(timeout_sec=0.01)
            if ended := [process.args for process in self.watched if process.poll() is not None]:
                raise ChildProcessError(f"a node has stopped: {ended[0]!r}")
            if time.monotonic() >= end:
                return

    def wait(self, condition: Callable[[], object], timeout: float = 60) -> None:
        end = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > end:
                raise TimeoutError(f"gave up after {timeout:.0f} s; the mapper says: {self.status}")
            self.spin(0.02)

    def call(self, kind: Any, service: str, **fields: Any) -> Any:
        client = self.node.create_client(kind, service)
        try:
            self.wait(client.service_is_ready)
            reply = client.call_async(kind.Request(**fields))
            self.wait(reply.done)
            return reply.result()
        finally:
            self.node.destroy_client(client)

    def ask(self, text: str, **fields: Any) -> Query.Response:
        return self.call(Query, "/qsr/query", text=text, **fields)

    def stop_nodes(self) -> list[int]:
        """Ctrl-C each node, and return their exit codes."""
        stopping, self.watched = self.watched, []
        for process in stopping:
            process.send_signal(signal.SIGINT)
        return [process.wait() for process in stopping]

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            self.status = {"message": status.message, **{entry.key: entry.value for entry in status.values}}
