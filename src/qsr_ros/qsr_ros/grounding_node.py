"""The `grounding` node: answers questions from the map on disk, so that mapping never delays an answer."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

from qsr_interfaces.srv import Query
from rclpy.callback_groups import ReentrantCallbackGroup
from visualization_msgs.msg import MarkerArray

from qsr.errors import QsrError
from qsr.grounding.answer import Answer
from qsr_ros import convert, visuals
from qsr_ros.node import QsrNode, run
from qsr_ros.robot_pose import RobotPose
from qsr_ros.threads import Handover

_QUESTIONS_AT_ONCE = 4


class GroundingNode(QsrNode):
    """Questions are answered on other threads, so that TF and Ctrl-C are heard while an LLM thinks."""

    def __init__(self) -> None:
        super().__init__("grounding")
        self._grounder = self.settings.grounder()
        self._robot = RobotPose(self, self.robot_frame)
        self._stopping = threading.Event()
        self._workers = ThreadPoolExecutor(_QUESTIONS_AT_ONCE)
        self._handover = Handover(self)
        self._markers = self.create_publisher(MarkerArray, "qsr/answer", 1)
        self.create_service(Query, "qsr/query", self._on_query, callback_group=ReentrantCallbackGroup())
        self.keep_warm(self._grounder, self._stopping)
        self.get_logger().info(f"answering questions about {self.map_folder}")

    def finish(self) -> bool:
        """Tell those who still wait, since a service call has no other way to fail."""
        self._stopping.set()
        return self._handover.release()

    async def _on_query(self, request: Query.Request, _: Query.Response) -> Query.Response:
        response = await self._handover.result(self._workers.submit(self._answer, request))
        return response or _failure(Query.Response.STOPPED, "The node is shutting down.")

    def _answer(self, request: Query.Request) -> Query.Response:
        try:
            scene = self.current_scene()
        except QsrError as error:
            return _failure(Query.Response.NO_MAP, str(error))
        try:
            viewpoint = convert.viewpoint(request) or self._robot.viewpoint(scene)
            photo, among = bytes(request.photo) or None, request.among or None
            answer = self._grounder.ask(scene, request.text, photo=photo, viewpoint=viewpoint, among=among)
        except QsrError as error:
            return _failure(Query.Response.BAD_REQUEST, str(error))
        if self._markers.get_subscription_count():
            shown = map(scene.get, answer.sure or [match.id for match in answer.matches])
            self._markers.publish(visuals.plan(scene.frame, shown, sure=bool(answer.sure)))
        return _response(answer)


def _failure(code: int, text: str) -> Query.Response:
    return Query.Response(status=Query.Response.NOT_FOUND, text=text, error_code=code)


def _response(answer: Answer) -> Query.Response:
    matches = convert.match_messages(answer.matches)
    return Query.Response(
        status=answer.status, text=answer.text, frame=answer.frame, revision=answer.revision, matches=matches
    )


def main() -> None:
    run(GroundingNode)
    # Nothing is left to save, and Python's own exit would wait for an LLM or a download.
    os._exit(0)
