"""What the simulated robot publishes: its poses, its camera and its laser."""

import math
from concurrent.futures import Future as Job
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from qsr.frames.frame import Frame, Rgbd
from qsr.geometry.grids import FREE, INSCRIBED, LETHAL, along
from qsr.sim.robot import SimulatedRobot
from qsr_ros import convert
from qsr_ros.player import COLOR, DEPTH, INFO, OPTICAL_FRAME, frame_messages, transform_message
from qsr_ros.topics import LATCHED

_BEAMS, _RANGE, _LASER_HEIGHT = 360, 8.0, 0.17
_SCAN_PERIOD, _COSTMAP_PERIOD = 0.2, 1.0


class SimPoses:
    """Odometry is exact, so `odom` is `map`."""

    def __init__(self, node: Node, body: SimulatedRobot) -> None:
        self._body, self._last = body, body.pose
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._odometry = node.create_publisher(Odometry, "odom", 10)
        self._static = node.create_publisher(TFMessage, "/tf_static", LATCHED)
        laser, stamp = np.eye(4), Header().stamp
        laser[2, 3] = _LASER_HEIGHT
        fixed = [(np.eye(4), "map", "odom"), (np.eye(4), "base_link", "base_footprint")]
        fixed.append((laser, "base_link", "laser"))
        self._static.publish(TFMessage(transforms=[transform_message(*link, stamp) for link in fixed]))

    def publish(self, stamp: Any, seconds: float) -> None:
        now, last, self._last = self._body.pose, self._last, self._body.pose
        odometry = Odometry(header=Header(stamp=stamp, frame_id="odom"), child_frame_id="base_link")
        odometry.pose.pose = convert.pose_message(now)
        base = convert.pose_matrix(odometry.pose.pose)
        odometry.twist.twist.linear.x = float((now.position - last.position) @ base[:2, 0] / seconds)
        odometry.twist.twist.angular.z = math.remainder(now.yaw - last.yaw, math.tau) / seconds
        self._odometry.publish(odometry)
        camera = np.linalg.inv(base) @ self._body.camera_to_world
        links = [(base, "odom", "base_link"), (camera, "base_link", OPTICAL_FRAME)]
        self._tf.publish(TFMessage(transforms=[transform_message(*link, stamp) for link in links]))


class SimCamera:
    """Renders on a thread, and skips frames while that is busy. A still view is rendered once."""

    def __init__(self, node: Node, body: SimulatedRobot, rate: float, qos: Any = 5) -> None:
        self._body, self._period = body, 1 / rate if rate else math.inf
        kinds = {INFO: CameraInfo, COLOR: Image, DEPTH: Image}
        self._publishers = {name: node.create_publisher(kind, name[1:], qos) for name, kind in kinds.items()}
        self._thread = ThreadPoolExecutor(1)
        self._job: Job[None] | None = None
        self._due = 0.0 if rate else math.inf
        self._rendered: tuple[object, Rgbd] | None = None

    def publish(self, stamp: Any) -> None:
        body = self._body
        if body.time >= self._due and self._is_idle() and self._publishers[DEPTH].get_subscription_count():
            self._due = body.time + self._period
            view = body.camera_to_world.tobytes(), body.home
            self._job = self._thread.submit(self._send, body.frame(), view, stamp)

    def close(self) -> bool:
        self._due = math.inf
        return self._is_idle()

    def _is_idle(self) -> bool:
        """Raises what the thread raised."""
        return self._job is None or (self._job.done() and self._job.result() is None)

    def _send(self, frame: Frame, view: object, stamp: Any) -> None:
        if self._rendered is None or self._rendered[0] != view:
            self._rendered = view, frame.load()
        rgbd = self._rendered[1]
        messages = frame_messages(Frame(frame.stamp, None, lambda: rgbd), stamp)
        for name, publisher in self._publishers.items():
            publisher.publish(messages[name])


class SimLaser:
    """A scan and a map for a real Nav2, and unless `costmap_topic` is None, the costmap made of them."""

    def __init__(self, node: Node, body: SimulatedRobot, costmap_topic: str | None) -> None:
        self._body, self._grid = body, body.costmap()
        self._scan = node.create_publisher(LaserScan, "scan", 5)
        self._map = node.create_publisher(OccupancyGrid, "map", LATCHED)
        self._costmap = costmap_topic and node.create_publisher(OccupancyGrid, costmap_topic, LATCHED)
        self._scan_due = self._costmap_due = 0.0

    def publish(self, stamp: Any) -> None:
        now = self._body.time
        if now >= self._costmap_due:
            grid, header = self._body.costmap(), Header(stamp=stamp, frame_id="map")
            if not self._costmap_due or (grid.cells != self._grid.cells).any():
                bare = np.where(grid.cells == INSCRIBED, np.int8(FREE), grid.cells)
                self._map.publish(convert.grid_message(replace(grid, cells=bare), header))
                if self._costmap:
                    self._costmap.publish(convert.grid_message(grid, header))
            self._grid, self._costmap_due = grid, now + _COSTMAP_PERIOD
        if now >= self._scan_due and self._scan.get_subscription_count():
            self._scan_due = now + _SCAN_PERIOD
            self._scan.publish(self._measure(Header(stamp=stamp, frame_id="laser")))

    def _measure(self, header: Header) -> LaserScan:
        pose, grid, step = self._body.pose, self._grid, math.tau / _BEAMS
        angles = pose.yaw - math.pi + step * np.arange(_BEAMS)
        ends = pose.position + _RANGE * np.column_stack([np.cos(angles), np.sin(angles)])
        hits = grid.sample(grid.cells, along(pose.position, ends, grid.resolution / 2)) == LETHAL
        ranges = np.where(hits.any(axis=1), hits.argmax(axis=1) * _RANGE / (hits.shape[1] - 1), np.inf)
        return LaserScan(
            header=header,
            angle_min=-math.pi,
            angle_max=math.pi - step,
            angle_increment=step,
            scan_time=_SCAN_PERIOD,
            range_min=0.05,
            range_max=_RANGE,
            ranges=ranges.tolist(),
        )
