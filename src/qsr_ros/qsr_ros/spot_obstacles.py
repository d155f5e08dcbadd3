"""The `spot_obstacles` node: Spot's depth cameras as clouds that Nav2's costmaps mark and clear by.

Nav2 judges height by z in its world frame. That of `vision` begins wherever Spot booted and then drifts, so
height is judged here, above the robot's own estimate of the ground.
"""

import time
from collections import deque
from typing import Any

import numpy as np
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from tf2_ros import Buffer, TransformException, TransformListener

from qsr.errors import InputError, RecordingError
from qsr.frames.calibration import from_camera_info
from qsr.frames.decode import decode_depth
from qsr.frames.transforms import frame_name, pose_row
from qsr.geometry.arrays import Floats
from qsr.geometry.poses import make_pose
from qsr_ros import visuals
from qsr_ros.node import QsrNode, every, run
from qsr_ros.spot_depth import Posture, survey
from qsr_ros.spot_nav2 import BODY_CAMERAS, CLOUDS, camera_names, cloud_topic, default_prefix
from qsr_ros.topics import Input, resolved

_PERIOD, _REPORT_PERIOD = 0.2, 5.0
_ARM = ("arm_link_sh1", "arm_link_el0", "arm_link_wr0", "hand")
_COLORS = {"obstacles": (230, 60, 40), "free": (60, 200, 90)}


class _DepthCamera:
    def __init__(self, node: QsrNode, name: str) -> None:
        self.name, self.problem, self.sent_at = name, "", time.monotonic()
        self.waiting: deque[Any] = deque(maxlen=16)
        """The newest image is often ahead of TF."""
        folder = resolved(node, f"depth/{name}")
        self.images = Input(node, f"{folder}/image", "sensor_msgs/msg/Image", self.waiting.append)
        self.info = Input(node, f"{folder}/camera_info", "sensor_msgs/msg/CameraInfo", once=True)
        self.outputs = {
            kind: node.create_publisher(PointCloud2, cloud_topic(name, kind), 2) for kind in CLOUDS
        }


class SpotObstacles(QsrNode):
    def __init__(self) -> None:
        super().__init__("spot_obstacles")
        self._prefix = str(self.parameter("frame_prefix", default_prefix(self.get_namespace())))
        try:
            names = camera_names(str(self.parameter("obstacle_cameras", " ".join(BODY_CAMERAS))))
        except ValueError as error:
            raise InputError(str(error)) from None
        self._tf = Buffer()
        self._listener = TransformListener(self._tf, self)
        self._cameras = [_DepthCamera(self, name) for name in names]
        self._arm: list[str] = []
        self._rest_until = 0.0
        every(self, 0.5, self._refresh)
        every(self, _PERIOD, self._step)
        every(self, _REPORT_PERIOD, self._report)

    def _refresh(self) -> None:
        for camera in self._cameras:
            camera.images.match_publishers()
            camera.info.match_publishers()

    def _step(self) -> None:
        if (started := time.monotonic()) < self._rest_until:
            return
        # Not every Spot has an arm, nor every arm a hand.
        joints = [self._prefix + name for name in _ARM]
        self._arm = [joint for joint in joints if joint in self._arm or self._exists(joint)]
        for camera in self._cameras:
            for image in reversed(list(camera.waiting) if camera.info.latest else []):
                try:
                    self._send(camera, image)
                except (TransformException, RecordingError) as error:
                    camera.problem = str(error)
                    continue
                while camera.waiting.popleft() is not image:
                    pass
                break
        # Between two steps rclpy takes one TF message, so without a rest TF would fall ever further behind.
        self._rest_until = 2 * time.monotonic() - started

    def _send(self, camera: _DepthCamera, image: Any) -> None:
        posture, depth = self._posture(image.header), decode_depth(image)
        lens = from_camera_info(camera.info.latest).camera((depth.shape[1], depth.shape[0]), "depth")
        for kind, points in zip(CLOUDS, survey(depth, lens, posture, self.settings.robot), strict=True):
            colors = np.tile(np.array(_COLORS[kind], np.uint8), (len(points), 1))
            camera.outputs[kind].publish(visuals.cloud(points, colors, image.header))
        camera.sent_at = time.monotonic()

    def _posture(self, header: Any) -> Posture:
        def pose(frame: str) -> Floats:
            found = self._tf.lookup_transform(f"{self._prefix}gpe", frame, Time.from_msg(header.stamp))
            row = pose_row(found.transform)
            return make_pose(row[:3], row[3:])

        arm = [pose(joint)[:3, 3] for joint in self._arm]
        return Posture(pose(frame_name(header.frame_id)), pose(f"{self._prefix}body"), arm)

    def _exists(self, frame: str) -> bool:
        try:
            self._tf.lookup_transform(f"{self._prefix}body", frame, Time())
        except TransformException:
            return False
        return True

    def _report(self) -> None:
        for camera in self._cameras:
            if time.monotonic() - camera.sent_at > _REPORT_PERIOD / 2:
                why = camera.images.silence() or camera.info.silence() or camera.problem
                self.get_logger().warning(
                    f"Nav2 will not drive without the camera '{camera.name}': {why}. "
                    "Check the driver, spot_name, frame_prefix and obstacle_cameras."
                )


def main() -> None:
    run(SpotObstacles)
