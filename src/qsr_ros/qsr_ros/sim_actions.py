"""The simulated robot's action servers: `navigate_to_pose` and its head."""

from collections.abc import Callable
from typing import Any

import numpy as np
from control_msgs.action import FollowJointTrajectory
from nav2_msgs.action import NavigateToPose
from nav_msgs.msg import OccupancyGrid
from rclpy.action import ActionServer, CancelResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.task import Future

from qsr.acting.settings import RobotSettings
from qsr.errors import InputError
from qsr.geometry.grids import Pose2
from qsr.geometry.routes import path_length
from qsr.sim.robot import SPEED, SimulatedRobot
from qsr_ros import convert
from qsr_ros.topics import LATCHED

_REPLAN_PERIOD, _FEEDBACK_PERIOD = 2.0, 0.25
_HEAD_SPEED = 2.5


class OneGoal:
    """An action server that works in the simulator's steps. A new goal aborts the last, as in Nav2."""

    def __init__(self, node: Node, kind: Any, name: str, begin: Callable[[Any], None]) -> None:
        self._kind, self._begin = kind, begin
        self.handle: Any = None
        self._ended = Future()
        self._server = ActionServer(
            node,
            kind,
            name,
            self._execute,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=ReentrantCallbackGroup(),
        )

    def is_active(self) -> bool:
        if self.handle and self.handle.is_cancel_requested:
            self.end("cancelled")
        return self.handle is not None

    def end(self, failure: str = "") -> None:
        if self.handle:
            self.handle = None
            self._ended.set_result(failure)

    async def _execute(self, handle: Any) -> Any:
        self.end("a newer goal took over")
        self.handle = handle
        ended = self._ended = Future()
        try:
            self._begin(handle.request)
        except InputError as error:
            self.end(str(error))
        failure, result = await ended, self._kind.Result()
        (handle.canceled if handle.is_cancel_requested else handle.abort if failure else handle.succeed)()
        # Humble's NavigateToPose has neither.
        for field in {"error_msg", "error_string"}.intersection(result.get_fields_and_field_types()):
            setattr(result, field, failure)
        return result


class SimNavigation:
    """Plans on the laser's costmap and on `qsr/solids`, as Nav2 would with the keepout filter."""

    def __init__(self, node: Node, body: SimulatedRobot, settings: RobotSettings) -> None:
        self._body, self._goal = body, Pose2(0, 0)
        self._server = OneGoal(node, NavigateToPose, settings.nav2_action, self._begin)
        self._began_at = self._planned_at = self._reported_at = self._arrives_at = 0.0
        """The last is in metres travelled."""
        node.create_subscription(OccupancyGrid, "qsr/solids", self._on_solids, LATCHED)

    def step(self, unharmed: bool) -> None:
        body, server = self._body, self._server
        if not server.is_active():
            body.stop()
        elif not body.driving:
            server.end("" if unharmed else "the robot ran into something")
        elif body.time > self._planned_at + _REPLAN_PERIOD:
            self._plan()
        elif body.time > self._reported_at + _FEEDBACK_PERIOD:
            self._reported_at, left = body.time, float(max(self._arrives_at - body.travelled, 0))
            feedback = NavigateToPose.Feedback(
                current_pose=convert.stamped(body.pose, "map"),
                navigation_time=Duration(seconds=body.time - self._began_at).to_msg(),
                estimated_time_remaining=Duration(seconds=left / SPEED).to_msg(),
                distance_remaining=left,
            )
            server.handle.publish_feedback(feedback)

    def _begin(self, goal: NavigateToPose.Goal) -> None:
        if goal.pose.header.frame_id not in ("map", "odom"):
            raise InputError(f"a goal is in 'map' or 'odom', not in {goal.pose.header.frame_id!r}")
        self._goal = convert.on_the_floor(convert.pose_matrix(goal.pose.pose))
        self._began_at = self._body.time
        self._plan()

    def _plan(self) -> None:
        self._planned_at = self._body.time
        if (path := self._body.set_goal(self._goal)) is None:
            self._server.end("the planner found no path")
        else:
            self._arrives_at = self._body.travelled + path_length(path)

    def _on_solids(self, message: OccupancyGrid) -> None:
        self._body.obstacles = convert.grid(message)


class SimHead:
    """Goes straight to a trajectory's last point."""

    def __init__(self, node: Node, body: SimulatedRobot, settings: RobotSettings) -> None:
        self._body, self._joints, self._target = body, settings.head_joints, np.zeros(2)
        self._server = OneGoal(node, FollowJointTrajectory, settings.head_action, self._begin)

    def step(self, seconds: float) -> None:
        if self._server.is_active():
            body, most = self._body, _HEAD_SPEED * seconds
            left = self._target - (body.pan, body.tilt)
            body.pan, body.tilt = (self._target - left + left.clip(-most, most)).tolist()
            if np.abs(left).max() <= most:
                self._server.end()

    def _begin(self, goal: FollowJointTrajectory.Goal) -> None:
        names, points = goal.trajectory.joint_names, goal.trajectory.points
        if not (points and len(points[-1].positions) == len(names) and set(names) <= set(self._joints)):
            raise InputError(f"the head needs a position for each joint named, of {', '.join(self._joints)}")
        angles = dict(zip(self._joints, (self._body.pan, self._body.tilt), strict=True))
        angles.update(zip(names, points[-1].positions, strict=True))
        self._target = np.array(list(angles.values()))
        if not (np.abs(self._target) <= (4, 1.5)).all():
            raise InputError("the head pans by 4 rad and tilts by 1.5 rad at most")
