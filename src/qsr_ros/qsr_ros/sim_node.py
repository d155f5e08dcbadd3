"""The `sim` node: a simulated home with a robot in it, which stands in for the drivers, Nav2 and an arm."""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import UInt32

from qsr.errors import InputError
from qsr.sim.home import make_home
from qsr.sim.render import KINECT
from qsr.sim.robot import SimulatedRobot
from qsr_ros.node import QsrNode, every, run
from qsr_ros.sim_actions import SimHead, SimNavigation
from qsr_ros.sim_arm import SimArm
from qsr_ros.sim_sensors import SimCamera, SimLaser, SimPoses
from qsr_ros.topics import LATCHED

_TICK = 0.05
_LONGEST_STEP = 0.5
_WATCHDOG = 0.5
"""Seconds that a velocity command holds."""


class SimNode(QsrNode):
    def __init__(self) -> None:
        super().__init__("sim")
        home = make_home(self._typed("seed", 0), self._typed("rooms", 3))
        width, rate = self._typed("image_width", 480), float(self.parameter("frame_rate", 3.0))
        if not (64 <= width <= 1920 and 0 <= rate <= 30):
            raise InputError(f"image_width is 64 to 1920 and frame_rate 0 to 30, not {width} and {rate}")
        camera = KINECT.resized(width, width * 3 // 4)
        body = self._body = SimulatedRobot(home, known=self._typed("known", True), camera=camera)
        plans = self._typed("planner", True)
        self._poses, self._camera = SimPoses(self, body), SimCamera(self, body, rate)
        self._laser = SimLaser(self, body, self.settings.robot.costmap_topic if plans else None)
        self._head = SimHead(self, body, self.settings.robot)
        self._navigation = SimNavigation(self, body, self.settings.robot) if plans else None
        self._arm = SimArm(self, body, self.settings.robot)
        simulated = self.get_parameter("use_sim_time").value
        self._ticks = self.create_publisher(Clock, "/clock", 10) if simulated else None
        self._collisions = self.create_publisher(UInt32, "sim/collisions", LATCHED)
        self._counted = -1
        self._command, self._commanded_at = (0.0, 0.0), -math.inf
        self.create_subscription(Twist, "cmd_vel", self._on_velocity, 1)
        self._stepped_at, self._elapsed = time.monotonic(), 0.0
        """The body's own time leaps with each order to the arm, which would make TF look stale."""
        every(self, _TICK, self._step)
        things = sorted({thing.label for thing in home.objects})
        self.get_logger().info(f"home {home.seed} has: {', '.join(things)}")

    def finish(self) -> bool:
        return all([self._camera.close(), self._arm.close()])

    def _typed(self, name: str, default: Any) -> Any:
        if type(value := self.parameter(name, default)) is not type(default):
            raise InputError(f"{name} must be like {str(default).lower()}, not {value!r}")
        return value

    def _on_velocity(self, twist: Twist) -> None:
        if np.isfinite(command := (twist.linear.x, twist.angular.z)).all():
            self._command, self._commanded_at = command, time.monotonic()

    def _step(self) -> None:
        body, now = self._body, time.monotonic()
        seconds, self._stepped_at = min(now - self._stepped_at, _LONGEST_STEP), now
        if now - self._commanded_at < _WATCHDOG and not body.driving:
            unharmed = body.command(*self._command, seconds)
        else:
            unharmed = body.step(seconds)
        self._head.step(seconds)
        self._arm.step()
        self._elapsed += seconds
        # A stamp of zero would mean "the latest" to TF.
        stamp = (Time(seconds=1 + self._elapsed) if self._ticks else self.get_clock().now()).to_msg()
        if self._ticks:
            self._ticks.publish(Clock(clock=stamp))
        self._poses.publish(stamp, seconds)
        self._camera.publish(stamp)
        self._laser.publish(stamp)
        if self._navigation:
            self._navigation.step(unharmed)
        if body.collisions != self._counted:
            self._counted = body.collisions
            self._collisions.publish(UInt32(data=int(body.collisions)))
            if body.collisions:
                self.get_logger().warning(
                    f"collision {body.collisions} at {body.pose.x:.2f}, {body.pose.y:.2f}"
                )


def main() -> None:
    run(SimNode)
