"""A Stretch in the simulated home, on a `Player`'s node, as stretch_ros2 and realsense-ros present one."""

import math
import time
from collections import deque

import numpy as np
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionServer, GoalResponse
from rclpy.duration import Duration
from rclpy.qos import qos_profile_system_default
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Header, String
from tf2_msgs.msg import TFMessage

from qsr.acting.settings import RobotSettings
from qsr.geometry.camera import Camera
from qsr.geometry.poses import make_pose
from qsr.sim.robot import SimulatedRobot
from qsr_ros import convert
from qsr_ros.player import transform_message
from qsr_ros.sim_actions import SimHead, SimNavigation
from qsr_ros.sim_sensors import SimCamera, SimLaser
from qsr_ros.topics import LATCHED

D435 = Camera(308.0, 308.0, 211.5, 119.5, 424, 240)
STOWED = {"wrist_extension": 0.0, "joint_lift": 0.23, "joint_wrist_yaw": 3.4}
NAV2 = ("amcl", "controller_server", "planner_server", "bt_navigator")
_QUARTER = math.pi / 2

# From base_link down: each link's offset and roll, pitch and yaw. The head's two joints turn about z.
_LINKS = {
    "link_mast": ((-0.067, 0.135, 0.0284), (_QUARTER, 0, 0)),
    "link_head": ((0, 1.33, 0), (_QUARTER, -_QUARTER, math.pi)),
    "link_head_pan": ((0.135, 0.0731, -0.0032), (0, 0, _QUARTER)),
    "link_head_tilt": ((-0.0013, 0.0278, -0.0533), (_QUARTER, 0, 0)),
    "camera_link": ((0.0406, 0.0053, 0.0307), (0, 0, 0)),
    "camera_color_frame": ((0, 0.015, 0), (0, 0, 0)),
    "camera_color_optical_frame": ((0, 0, 0), (-_QUARTER, 0, -_QUARTER)),
}
_PARENTS = dict(zip(_LINKS, ["base_link", *_LINKS], strict=False))
_JOINTS = ("link_head_pan", "link_head_tilt")


def _link(name, angle=0.0):
    offset, angles = _LINKS[name]
    return make_pose(offset, (Rotation.from_euler("xyz", angles) * Rotation.from_euler("z", angle)).as_quat())


class Body(SimulatedRobot):
    @property
    def base(self):
        return convert.pose_matrix(convert.pose_message(self.pose))

    @property
    def camera_to_world(self):
        angles = dict(zip(_JOINTS, (self.pan, self.tilt), strict=True))
        return np.linalg.multi_dot([self.base, *(_link(name, angles.get(name, 0)) for name in _LINKS)])


class MockStretch:
    """A test changes what `reset` sets. The real camera sends 15 frames a second."""

    def __init__(self, player, home, start=None, rate=5):
        self._player, node = player, player.node
        body = self.body = Body(home, start, camera=D435)
        names = RobotSettings(head_action="/stretch_controller/follow_joint_trajectory")
        self._camera = SimCamera(node, body, rate, qos_profile_system_default)
        self._laser = SimLaser(node, body, "/global_costmap/costmap")
        self._head, self._navigation = SimHead(node, body, names), SimNavigation(node, body, names)
        for server in node.waitables:
            if isinstance(server, ActionServer) and server.action_type is NavigateToPose:
                server.register_goal_callback(self._on_goal)
        for name in NAV2:
            node.create_service(GetState, f"/{name}/get_state", self._on_get_state)
        player.qos |= dict.fromkeys(("/is_homed", "/is_runstopped", "/mode", "/stretch/joint_states"), 1)
        player.qos["/tf_static"] = LATCHED
        fixed = [name for name in _LINKS if name not in _JOINTS]
        links = [transform_message(_link(name), _PARENTS[name], name, Header().stamp) for name in fixed]
        player.publish({"/tf_static": TFMessage(transforms=links)})
        self._readings = deque([(body.pan, body.tilt)], maxlen=2)
        self._stepped_at = time.monotonic()
        self.reset()
        node.create_timer(0.05, self._step)

    def reset(self):
        self.homed, self.runstopped, self.mode, self.joints = True, False, "navigation", dict(STOWED)
        self.driver_runs = self.camera_runs = self.localised = self.nav2_active = True
        self.camera_clock = 0.0
        """Seconds that it is ahead."""

    def close(self):
        self._player.wait(self._camera.close)

    def _on_goal(self, _):
        return GoalResponse.ACCEPT if self.nav2_active else GoalResponse.REJECT

    def _on_get_state(self, _, response):
        active = State(id=State.PRIMARY_STATE_ACTIVE, label="active")
        inactive = State(id=State.PRIMARY_STATE_INACTIVE, label="inactive")
        response.current_state = active if self.nav2_active else inactive
        return response

    def _step(self):
        body, clock, now = self.body, self._player.node.get_clock().now(), time.monotonic()
        seconds, self._stepped_at = min(now - self._stepped_at, 0.5), now
        # Nav2 goes on trying while the wheels do not turn.
        if self.mode == "navigation" and not self.runstopped:
            unharmed = body.step(seconds)
        else:
            unharmed, body.time = True, body.time + seconds
        self._head.step(seconds)
        self._readings.append((body.pan, body.tilt))
        self._navigation.step(unharmed)
        self._publish_poses(clock)
        self._laser.publish(clock.to_msg())
        if self.driver_runs:
            self._publish_state(clock.to_msg())
        if self.camera_runs:
            self._camera.publish((clock + Duration(seconds=self.camera_clock)).to_msg())

    def _publish_poses(self, clock):
        stamp = clock.to_msg()
        links = [transform_message(self.body.base, "odom", "base_link", stamp)]
        # The driver stamps an earlier reading of the head with the present time.
        for name, angle in zip(_JOINTS, self._readings[0], strict=True):
            links.append(transform_message(_link(name, angle), _PARENTS[name], name, stamp))
        if self.localised:  # AMCL dates its transform ahead.
            links.append(transform_message(np.eye(4), "map", "odom", (clock + Duration(seconds=1)).to_msg()))
        self._player.publish({"/tf": TFMessage(transforms=links)})

    def _publish_state(self, stamp):
        joints = self.joints | dict(
            zip(("joint_head_pan", "joint_head_tilt"), self._readings[0], strict=True)
        )
        state = JointState(header=Header(stamp=stamp), name=list(joints), position=list(joints.values()))
        self._player.publish(
            {
                "/is_homed": Bool(data=self.homed),
                "/is_runstopped": Bool(data=self.runstopped),
                "/mode": String(data="runstopped" if self.runstopped else self.mode),
                "/stretch/joint_states": state,
            }
        )
