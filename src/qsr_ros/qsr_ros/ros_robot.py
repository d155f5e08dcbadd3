"""The library's `Robot` on TF, Nav2, a head and the mapper."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from qsr.acting.driving import Driver, Progress
from qsr.acting.robot import Code, DriveFailure, Halt, Stance
from qsr.frames.topics import is_odometry
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.scene.scene_map import SceneMap
from qsr_ros import convert
from qsr_ros.costmaps import CostmapInput
from qsr_ros.heads import make_head, sweep, within_reach
from qsr_ros.mapper_watch import MapperWatch
from qsr_ros.nav2 import Nav2
from qsr_ros.node import QsrNode
from qsr_ros.readiness import complaints, make_state
from qsr_ros.robot_pose import FRESH_SECONDS, RobotPose
from qsr_ros.ros_arm import ArmLink
from qsr_ros.threads import Handover
from qsr_ros.waiting import Leash

_DWELL = 0.5
"""Seconds at each view of a sweep, for a frame without blur."""
_SETTLING = 3.0


class Links:
    """A node's ties to the robot, which outlast errands."""

    def __init__(self, node: QsrNode, handover: Handover) -> None:
        settings = node.settings.robot
        self.node = node
        self._heard_by = time.monotonic() + settings.nav2_seconds
        self.poses = RobotPose(node, node.robot_frame)
        self.costmap = CostmapInput(node, settings.costmap_topic, self.poses)
        self.state = make_state(node, handover)
        self.nav2 = Nav2(node, handover, settings, self.state)
        self.head = make_head(node, handover, settings)
        self.arm = ArmLink(node, handover, settings.nav2_seconds, self.state)
        self.mapper = MapperWatch(node, node.map_folder)

    @property
    def unconfirmed(self) -> str:
        """After a stop: a warning, if something may still be moving."""
        if self.nav2.may_be_driving:
            return "Nav2 has not confirmed the stop: the robot may still be moving."
        return "The arm has not confirmed the stop: it may still be moving." * self.arm.may_be_moving

    def require_ready(self, leash: Leash) -> None:
        """Refuse an errand unless the robot is ready, and end it as soon as the robot no longer is."""
        arm = self.arm

        def objection() -> Halt | None:
            text = complaints([one for one in self.state.findings() if not (one.of_arm and arm.may_be_out)])
            return Halt(Code.NOT_READY, text) if text else None

        arm.require_still(leash)
        # A node that has just started has not heard the driver yet.
        leash.wait(lambda: not objection(), self._heard_by - time.monotonic())
        leash.watch = objection
        leash.check()
        if arm.doubt:
            raise Halt(Code.ARM_FAILED, f"The arm's last order failed.{arm.doubt}")


class RosRobot:
    """For one errand, on its thread."""

    def __init__(self, links: Links, scene: SceneMap, leash: Leash) -> None:
        self._links, self._scene, self._leash = links, scene, leash
        self._settings = links.node.settings.robot
        self._head = links.head
        self._posed = False

    def now(self) -> float:
        return float(self._links.node.get_clock().now().nanoseconds / 1e9)

    def stance(self) -> Stance:
        poses = self._links.poses
        self._leash.check()
        if not self._posed:
            self._require_present_frame()
            # A node that has just started has not heard TF yet.
            self._posed = self._leash.wait(lambda: poses.viewpoint(self._scene), FRESH_SECONDS)
        if (viewpoint := poses.viewpoint(self._scene)) is None:
            raise Halt(Code.STALE_TF, str(poses.stale(self._scene.frame)))
        x, y, z, yaw = viewpoint
        return Stance(Pose2(x, y, yaw), z)

    def _require_present_frame(self) -> None:
        scene = self._scene
        if is_odometry(scene.frame) and scene.history and scene.history.keyframes_taken():
            if not self._links.mapper.wait_until_ready(self._leash):
                text = f"'{scene.frame}' begins anew with each boot, and no mapper keeps the map in it."
                raise Halt(Code.UNLOCALISED, text)
            scene.refresh()

    def costmap(self) -> Grid | None:
        return self._links.costmap.grid(self._scene.frame, self._leash)

    def drive(self, goal: Pose2, go_on: Callable[[], bool]) -> None:
        self._aim(0.0, self._settings.resting_tilt)
        self._links.nav2.drive(convert.stamped(goal, self._scene.frame), go_on, self._leash)

    def look_at(self, point: Floats) -> bool:
        settings, stance = self._settings, self.stance()
        eye = (stance.z or 0.0) - settings.base_height + settings.camera_height
        x, y, z = (point - [*stance.pose.position, eye]).tolist()
        pan = math.remainder(math.atan2(y, x) - stance.pose.yaw, math.tau)
        if not self._aim(pan, math.atan2(z, math.hypot(x, y))) and abs(pan) > 2 * settings.yaw_tolerance:
            with suppress(DriveFailure):  # It has arrived all the same.
                self._turn_to(math.atan2(y, x), lambda: True)
        # A still camera gives a keyframe only so often, and it takes two to remove an object.
        began = self.now()
        self._wait_for_mapper(2 * self._links.node.settings.mapping.revisit_seconds + 1, lambda: True)
        return self._links.mapper.mapped_until > began + self._links.node.settings.mapping.revisit_seconds

    def look_around(self, go_on: Callable[[], bool]) -> None:
        self.require_mapper()
        settings, yaw = self._settings, self.stance().pose.yaw
        if self._stops(go_on, (self._aim(*view) for view in sweep(settings))):
            return
        if self._head is None:
            # Nav2 does not move for a turn that is within its tolerance.
            count = math.ceil(math.tau / max(settings.sweep_step, 3 * settings.yaw_tolerance))
            headings = yaw + math.tau * np.arange(1, count) / count
            if self._stops(go_on, (self._turn_to(heading, go_on) for heading in headings.tolist())):
                return
        self._wait_for_mapper(0, go_on)

    def require_mapper(self) -> None:
        if not self._links.mapper.wait_until_ready(self._leash):
            raise Halt(Code.NO_MAP, "I cannot look around: no mapper runs, or no frames reach it.")

    def _stops(self, go_on: Callable[[], bool], moves: Iterator[bool]) -> bool:
        """Make the moves until one fails, with a pause after each. True if `go_on` ended them."""
        while go_on():
            if not next(moves, False):
                return not go_on()
            self._dwell()
        return True

    def _dwell(self) -> None:
        """Stretch reports success before its head is still, and the mapper skips frames until it is."""
        mapper, since = self._links.mapper, self.now()
        self._leash.sleep(_DWELL)
        if self._head and self._settings.swing_limit:
            self._leash.wait(lambda: mapper.posed_until >= since, _SETTLING)

    def _aim(self, pan: float, tilt: float) -> bool:
        """A head that fails is not asked again on this errand: the whole robot turns instead."""
        if self._head and not self._head.aim(*within_reach(self._settings, pan, tilt), self._leash):
            self._head = None
        return self._head is not None

    def _turn_to(self, yaw: float, go_on: Callable[[], bool]) -> bool:
        goal = self.stance().pose._replace(yaw=yaw)
        return Driver(self, self._settings, lambda _: None).drive(
            goal, go_on, Progress("looking", None, goal)
        )

    def _wait_for_mapper(self, seconds: float, go_on: Callable[[], bool]) -> None:
        """Until the map has all that the camera sees in the next `seconds`."""
        mapper, until = self._links.mapper, self.now() + seconds
        end = time.monotonic() + seconds + self._settings.look_seconds
        while not self._leash.wait(lambda: mapper.mapped_until >= until or not mapper.is_seeing(), 0.25):
            if time.monotonic() > end or not go_on():
                return
