"""The simulated robot's arm, in real time, and the truth about what it has done."""

from collections.abc import Callable

import numpy as np
from qsr_interfaces import msg
from rclpy.node import Node
from std_msgs.msg import Header

from qsr.acting.arm import Order
from qsr.acting.robot import Code, Halt
from qsr.acting.settings import RobotSettings
from qsr.acting.simulated_arm import SimulatedArm
from qsr.geometry.arrays import Floats
from qsr.scene.scene_map import SceneMap
from qsr.sim.home import Home
from qsr.sim.robot import SPEED, SimulatedRobot
from qsr_ros import convert
from qsr_ros.arm_server import ArmServer, way_length
from qsr_ros.threads import Handover
from qsr_ros.topics import LATCHED
from qsr_ros.waiting import wait_until

_SECONDS = 1.0


class SimArm:
    """An order takes a while, in which it can be cancelled, and then happens all at once."""

    def __init__(self, node: Node, body: SimulatedRobot, settings: RobotSettings) -> None:
        self._body, self._arm = body, SimulatedArm(body, settings)
        self._truth = node.create_publisher(msg.SceneMap, "sim/objects", LATCHED)
        self._published: Home | None = None
        self._server = ArmServer(node, Handover(node), self, self._locate)

    def close(self) -> bool:
        return self._server.close()

    def step(self) -> None:
        if (home := self._body.home) is not self._published:
            self._published, truth = home, SceneMap.from_objects(home.truth()["objects"])
            self._truth.publish(convert.map_message(truth, Header(frame_id="map")))

    def holding(self) -> bool:
        return self._arm.holding()

    def handle(self, order: Order, go_on: Callable[[], bool]) -> None:
        self._server.say("moving the arm")
        wait_until(lambda: not go_on(), _SECONDS + way_length(order) / SPEED)
        if self._body.driving:
            raise Halt(Code.NOT_READY, "The base is driving.")
        self._arm.handle(order, go_on)

    def _locate(self, frame: str) -> Floats | None:
        base = convert.pose_matrix(convert.pose_message(self._body.pose))
        return {"map": np.eye(4), "odom": np.eye(4), "base_link": base, "base_footprint": base}.get(frame)
