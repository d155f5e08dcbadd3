"""The arms of Stretch and Spot as their drivers' sources present them, with kinematic hands and one thing.

Joints move by a fixed amount each tick, far faster than real ones. Efforts and forces are estimates.
"""

import math

import numpy as np
from bosdyn_api_msgs.msg import ManipulatorState, ManipulatorStateStowState
from control_msgs.action import FollowJointTrajectory
from geometry_msgs.msg import PoseStamped, Vector3Stamped
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from sensor_msgs.msg import JointState
from spot_msgs.srv import OverrideGraspOrCarry, SetGripperAngle
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from mock_spot import SpotDriver
from qsr_ros import convert
from qsr_ros.player import transform_message
from qsr_ros.topics import LATCHED
from urdf_chains import STRETCH, STRETCH_RANGES, forward, pose_at, spot_tips

TICK, WIDTH = 0.02, 0.06
ODOM = pose_at((3, -2, 0), 0.7)
"""In the map."""
FINGER, TURN = "joint_gripper_finger_left", "rotate_mobile_base"
PER_METRE = 1 / (2 * 0.171)


class Hand:
    """What a test sets and reads. Poses are in the map, and `grip` is between the pads."""

    def reset_hand(self, held):
        self.held, self.thing, self.pull, self.knock = held, None, 0.0, 0
        self.solid = lambda place: False
        self.track, self.closed_at, self.released_at, self.refusals = [], None, None, []

    def next_pull(self):
        """A knock lasts for that many readings."""
        knocked, self.knock = self.knock > 0, self.knock - 1
        return self.pull + 50 * knocked

    def feel(self, gap):
        """Fingers that come within its width take the thing, if it is between them."""
        grip = self.grip
        if self.held and gap > WIDTH + 0.003:
            self.held, self.released_at = False, grip
        elif gap <= WIDTH and self.thing is not None and math.dist(grip[:3, 3], self.thing) < 0.015:
            self.held, self.closed_at, self.thing = True, grip, None


class StretchArm(Hand):
    """February 2024's driver, with `fail_out_of_range_goal`, except that it ends no goal after 10 s."""

    RANGES = STRETCH_RANGES | {FINGER: (-0.376, 0.66), TURN: (-math.inf, math.inf)}
    SPEEDS = dict.fromkeys(RANGES, 2.0) | {"joint_lift": 0.3, "wrist_extension": 0.2, TURN: 0.2, FINGER: 0.1}
    NEAR = dict.fromkeys(RANGES, 0.015) | {"wrist_extension": 0.008, TURN: math.radians(6)}

    def __init__(self, player):
        self._player, node, self._goal = player, player.node, None
        self.reset()
        player.qos |= dict.fromkeys(("/is_homed", "/is_runstopped", "/mode", "/stretch/joint_states"), 1)
        ActionServer(
            node,
            FollowJointTrajectory,
            "/stretch_controller/follow_joint_trajectory",
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )
        for mode in ("position", "navigation"):
            node.create_service(Trigger, f"/switch_to_{mode}_mode", lambda *_, mode=mode: self._switch(mode))
        node.create_service(Trigger, "/stop_the_robot", self._on_stop)
        node.create_timer(TICK, self._tick)

    def reset(self, held=False):
        self.reset_hand(held)
        self.mode, self.runstopped, self._shown = "navigation", False, None
        wrist = (2.6, 0.0) if held else (3.0, -0.62)
        self.joints = dict(zip(self.RANGES, (0.3, 0.0, *wrist, 0.0, 0.0, 0.0), strict=True))
        self.targets, self._speeds, self._guarded = dict(self.joints), self.SPEEDS, False

    @property
    def grip(self):
        if self._shown != self.joints:
            self._shown = dict(self.joints)
            self._grip = pose_at((0, 0, 0), self.joints[TURN]) @ forward(STRETCH, self.joints)
        return self._grip

    @property
    def stowed(self):
        joints = self.joints
        return (
            joints["wrist_extension"] < 0.01 and joints["joint_wrist_yaw"] > 2.5 and self.mode == "navigation"
        )

    def _switch(self, mode):
        if self._goal:
            self.refusals.append("a change of mode waits for the goal's lock")
        self.mode = mode
        return Trigger.Response(success=True)

    def _on_stop(self, *_):
        unstopped = ("joint_wrist_pitch", "joint_wrist_roll")
        self.targets |= {name: value for name, value in self.joints.items() if name not in unstopped}
        return Trigger.Response(success=True)

    def _objection(self, goal):
        if self.mode != "position":
            return -100, "Joint Trajectory Server only accepts goals in position or trajectory mode"
        if not goal or not all(
            self.RANGES.get(n, (1, 0))[0] <= v <= self.RANGES[n][1] for n, v in goal.items()
        ):
            return -2, f"bad joints or positions: {goal}"
        return (-100, "a turn of 0 raises in the driver") if abs(goal.get(TURN, 1)) < 1e-8 else None

    async def _execute(self, handle):
        names, point = handle.request.trajectory.joint_names, handle.request.trajectory.points[0]
        goal = dict(zip(names, point.positions, strict=True))
        if objection := self._objection(goal):
            self.refusals.append(objection[1])
            handle.abort()
            return FollowJointTrajectory.Result(error_code=objection[0], error_string=objection[1])
        if TURN in goal:
            goal[TURN] += self.joints[TURN]
        self.targets |= goal
        self._speeds = self.SPEEDS | {
            name: speed / 3 for name, speed in zip(names, point.velocities, strict=False)
        }
        self._guarded, self._goal = False, (handle, goal, ended := Future())
        self._judge()
        await ended
        return FollowJointTrajectory.Result(error_code=ended.result())

    def _judge(self):
        """However a goal ends, the joints go on to their targets."""
        handle, goal, ended = self._goal
        if handle.is_cancel_requested:
            handle.canceled()
        elif self._guarded:
            handle.abort()
        elif all(abs(value - self.joints[name]) < self.NEAR[name] for name, value in goal.items()):
            handle.succeed()
        else:
            return
        self._goal = None
        ended.set_result(100 * self._guarded)

    def _move(self):
        before = dict(self.joints)
        for name, target in self.targets.items():
            most = self._speeds[name]
            self.joints[name] += min(max(target - self.joints[name], -most), most)
        if self.held:  # The springs stall the motor.
            self.joints[FINGER] = max(self.joints[FINGER], (WIDTH - 0.04) * PER_METRE)
        if self.solid(self.grip[:3, 3]):
            stopped = {name: before[name] for name in ("joint_lift", "wrist_extension")}
            self.joints, self.targets, self._guarded = before, self.targets | stopped, True
        if self.joints != before:
            self.track.append(self.grip)
            self.feel(self.joints[FINGER] / PER_METRE)

    def _tick(self):
        if not self.runstopped:
            self._move()
        if self._goal:
            self._judge()
        joints = {name: value for name, value in self.joints.items() if name != TURN}
        squeeze = min(joints[FINGER] / PER_METRE - WIDTH * self.held, 0)
        efforts = {FINGER: 500 * squeeze, "joint_wrist_pitch": 12.0 + self.next_pull()}
        state = JointState(
            name=list(joints), position=list(joints.values()), effort=[efforts.get(n, 0.0) for n in joints]
        )
        base = np.linalg.inv(ODOM) @ pose_at((0, 0, 0), self.joints[TURN])
        link = transform_message(base, "odom", "base_link", self._player.node.get_clock().now().to_msg())
        self._player.publish(
            {
                "/tf": TFMessage(transforms=[link]),
                "/is_homed": Bool(data=True),
                "/is_runstopped": Bool(data=self.runstopped),
                "/mode": String(data="runstopped" if self.runstopped else self.mode),
                "/stretch/joint_states": state,
            }
        )


class SpotArm(SpotDriver, Hand):
    BODY, STOWED = pose_at((0, 0, 0.52)), pose_at((0.55, 0, 0.26))
    STIFFNESS = 4000.0

    def __init__(self, player, name):
        super().__init__(player, name)
        node, root = player.node, self.root
        player.qos |= {root + topic: LATCHED for topic in ("manipulation_state", "status/end_effector_force")}
        node.create_subscription(PoseStamped, f"{root}arm_pose_commands", self._on_pose, 100)
        node.create_service(SetGripperAngle, f"{root}set_gripper_angle", self._on_angle)
        node.create_service(OverrideGraspOrCarry, f"{root}override_grasp_or_carry", self._on_override)
        node.create_service(Trigger, f"{root}arm_stow", self._on_stow)
        node.create_timer(TICK, self._tick)

    def reset(self, held=False):
        super().reset()
        self.reset_hand(held)
        self.hand = self.target = self.BODY @ self.STOWED
        self._lifted = held
        self.stowed, self.jammed, self.stowable, self.degrees = True, False, False, 0.0

    @property
    def gap(self):
        jaw, finger = spot_tips(self.degrees)
        return max(finger[2] - jaw[2], WIDTH * self.held)

    @property
    def grip(self):
        """The middle of a thing that lies against the fixed jaw, with the finger's way as y."""
        return self.hand @ pose_at(spot_tips(0)[0] + (-0.02, 0, WIDTH / 2), roll=math.pi / 2)

    def _on_pose(self, message):
        # The name goes to the robot, which knows no prefix and no map.
        frames = {"odom": ODOM, "body": self.BODY, "flat_body": self.BODY}
        if message.header.frame_id not in frames or not self.powered:
            return self.refusals.append(f"no motion in {message.header.frame_id!r}")
        self.target, self.stowed = frames[message.header.frame_id] @ convert.pose_matrix(message.pose), False
        wrist = (np.linalg.inv(self.BODY) @ self.target @ (-0.19557, 0, 0, 1))[:3]
        if math.dist(wrist, (0.292, 0, 0.188)) > 0.3385 + math.hypot(0.4033, 0.075):
            return self.refusals.append("stalled out of reach")
        before, self.hand = self.hand, self.target
        if self.solid(self.grip[:3, 3]):
            self.hand = before
        self.track.append(self.grip)
        self._tick()

    def _on_angle(self, request, _):
        if not (0 <= request.gripper_angle <= 90 and self.powered):
            self.refusals.append(f"an angle of {request.gripper_angle}")
            return SetGripperAngle.Response(message="Gripper angle must be between 0 and 90")
        self.degrees = request.gripper_angle
        self.feel(self.gap)
        self.stowable &= self.held
        return SetGripperAngle.Response(success=True)

    def _on_override(self, request, _):
        self.stowable = request.carry_override.value == 3
        return OverrideGraspOrCarry.Response(success=True)

    def _on_stow(self, *_):
        """It succeeds even where the robot will not stow."""
        if not self.jammed and (self.stowable or not self.held):
            self.hand = self.target = self.BODY @ self.STOWED
            self.stowed = True
        return Trigger.Response(success=True)

    def _tick(self):
        stamp, back = self.player.node.get_clock().now().to_msg(), np.linalg.inv(self.BODY)
        links = [(np.linalg.inv(ODOM) @ self.BODY, "odom", "body"), (back @ self.hand, "body", "hand")]
        links = [transform_message(pose, self.prefix + a, self.prefix + b, stamp) for pose, a, b in links]
        # It weighs 3 kg, which is more than a touch.
        force = self.STIFFNESS * (self.hand - self.target)[:3, 3] + (self.next_pull(), 0, 0)
        self._lifted = self.held and (self._lifted or self.grip[2, 3] > self.closed_at[2, 3] + 0.005)
        force[2] -= 30 * self._lifted
        state = ManipulatorState(
            gripper_open_percentage=self.degrees / 0.9,
            is_gripper_holding_item=self.held,
            stow_state=ManipulatorStateStowState(value=2 - self.stowed),
        )
        self.player.publish(
            {
                f"{self.root}status/end_effector_force": Vector3Stamped(
                    vector=convert.vector(force @ self.hand[:3, :3])
                ),
                f"{self.root}manipulation_state": state,
                "/tf": TFMessage(transforms=links),
            }
        )
