"""The `navigator` node: from words to goal poses, grasps and plans, and to drives and tasks."""

import math
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from qsr_interfaces.srv import Approach, Grasps
from rclpy.callback_groups import ReentrantCallbackGroup
from visualization_msgs.msg import MarkerArray

from qsr.acting.errand import Outcome
from qsr.acting.goals import find_goal
from qsr.acting.grasps import find_grasps
from qsr.errors import QsrError
from qsr_ros import convert, grasp_messages, visuals
from qsr_ros.chores import Chores
from qsr_ros.costmaps import SolidsOutput
from qsr_ros.errands import SHUTTING_DOWN, Errands, failure, read_request, result_fields
from qsr_ros.nav2 import STOP_SECONDS
from qsr_ros.node import QsrNode, run
from qsr_ros.ros_robot import Links, RosRobot
from qsr_ros.threads import Handover
from qsr_ros.topics import LATCHED
from qsr_ros.waiting import Leash

_SOLIDS_PERIOD = 1.0
_LINGER = 0.3
"""Seconds for the last results to leave."""


class NavigatorNode(QsrNode):
    def __init__(self) -> None:
        super().__init__("navigator")
        self._grounder = self.settings.grounder()
        self._handover = Handover(self)
        self._links = Links(self, self._handover)
        self._errands = Errands(self._links, self._handover, self._grounder)
        self._chores = Chores(self._links, self._handover, self._grounder, self._errands)
        self._solids = SolidsOutput(self, self.settings.robot, self._links.costmap)
        self._workers = ThreadPoolExecutor(2)
        self._stopping = threading.Event()
        self._give_up_at = self._leave_at = math.inf
        group = ReentrantCallbackGroup()
        self.create_service(Approach, "qsr/approach", self._on_approach, callback_group=group)
        self.create_service(Grasps, "qsr/grasps", self._on_grasps, callback_group=group)
        self._grasp_markers = self.create_publisher(MarkerArray, "qsr/grasp_markers", LATCHED)
        self.keep_warm(self._grounder, self._stopping)
        threading.Thread(target=self._publish_solids, daemon=True).start()
        self.get_logger().info(
            f"taking goals in {self.map_folder}, as the robot '{self.settings.robot.profile}'"
        )

    def finish(self) -> bool:
        """Stop the robot, and then tell those who still wait."""
        now = time.monotonic()
        self._stopping.set()
        self._give_up_at = min(self._give_up_at, now + STOP_SECONDS + 1)
        still = self._errands.close() and not self._links.unconfirmed
        if (still or now > self._give_up_at) and self._handover.release():
            self._leave_at = min(self._leave_at, now + _LINGER)
        return now > self._leave_at

    async def _on_approach(self, request: Approach.Request, _: Approach.Response) -> Approach.Response:
        response = await self._handover.result(self._workers.submit(self._approach, request))
        return response or Approach.Response(**result_fields(failure(SHUTTING_DOWN), ""))

    def _approach(self, request: Approach.Request) -> Approach.Response:
        try:
            wanted, scene = read_request(request), self.current_scene()
            robot = RosRobot(self._links, scene, Leash())
            stance = convert.given_start(request) or robot.stance()
            goal = find_goal(
                scene, wanted, stance, robot.costmap(), robot=self.settings.robot, grounder=self._grounder
            )
        except Exception as error:
            return Approach.Response(**result_fields(failure(error), ""))
        shown = [scene.get(match.id) for match in goal.matches[: 1 if goal.pose else None]]
        markers = visuals.plan(
            scene.frame, shown, goal.pose, goal.path, sure=bool(goal.pose), z=stance.z or 0
        )
        self._handover.soon(lambda: self._errands.draw(markers))
        return Approach.Response(
            **result_fields(Outcome(goal.code, goal.text), "found"),
            id="" if goal.id is None else str(goal.id),
            poses=[convert.stamped(one.pose, goal.frame) for one in goal.approaches],
            path_lengths=[float(one.path_length) for one in goal.approaches],
            matches=convert.match_messages(goal.matches),
        )

    async def _on_grasps(self, request: Grasps.Request, _: Grasps.Response) -> Grasps.Response:
        response = await self._handover.result(self._workers.submit(self._grasps, request))
        return response or grasp_messages.refusal(failure(SHUTTING_DOWN))

    def _grasps(self, request: Grasps.Request) -> Grasps.Response:
        body = self.settings.robot
        try:
            wanted, scene = read_request(request), self.current_scene()
            robot = RosRobot(self._links, scene, Leash())
            stance = convert.given_start(request) or robot.stance()
            found = find_grasps(scene, wanted, stance, robot.costmap(), robot=body, grounder=self._grounder)
            response, markers = grasp_messages.response(found), grasp_messages.markers(found, body)
        except Exception as error:
            response, markers = grasp_messages.refusal(failure(error)), grasp_messages.cleared("")
        self._handover.soon(lambda: self._grasp_markers.publish(markers))
        return response

    def _publish_solids(self) -> None:
        pause, base_z = _SOLIDS_PERIOD, None
        while not self._stopping.wait(pause):
            if not (self._solids.is_wanted and self.map_folder.exists()):
                continue
            started = time.monotonic()
            try:
                scene = self.current_scene()
                if viewpoint := self._links.poses.viewpoint(scene):
                    base_z = viewpoint[2]
                self._solids.update(scene, base_z)
            except (QsrError, OSError) as error:
                self.get_logger().warning(f"no solids for Nav2: {error}", throttle_duration_sec=60)
            # A large map must not take more than a tenth of a core.
            pause = max(_SOLIDS_PERIOD, 10 * (time.monotonic() - started))


def main() -> None:
    run(NavigatorNode)
    # Nothing is left to save, and Python's own exit would wait for an LLM or a download.
    os._exit(0)
