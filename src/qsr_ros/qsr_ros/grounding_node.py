"""The `grounding` node: answers questions from the map on disk, so that mapping never delays an answer."""

import os
import threading
from concurrent.futures import Future as Job
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from qsr_interfaces.msg import Match
from qsr_interfaces.srv import Query
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future

from qsr.errors import InputError, QsrError
from qsr.grounding.answer import Answer
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import open_map
from qsr_ros import convert
from qsr_ros.node import QsrNode, run
from qsr_ros.robot_pose import RobotPose

_QUESTIONS_AT_ONCE = 4


class GroundingNode(QsrNode):
    """Questions are answered on other threads, so that TF and Ctrl-C are heard while an LLM thinks."""

    def __init__(self) -> None:
        super().__init__("grounding")
        self._grounder = self.settings.grounder()
        self._robot = RobotPose(self, str(self.parameter("robot_frame", "")))
        self._scene: SceneMap | None = None
        self._opening = threading.Lock()
        self._stopping = threading.Event()
        self._workers = ThreadPoolExecutor(_QUESTIONS_AT_ONCE)
        self._waiting: dict[Job[Query.Response], Future] = {}
        self._wake = self.create_guard_condition(self._hand_over)
        self.create_service(Query, "qsr/query", self._on_query, callback_group=ReentrantCallbackGroup())
        threading.Thread(target=self._keep_up, daemon=True).start()
        self.get_logger().info(f"answering questions about {self.map_folder}")

    def finish(self) -> bool:
        """Tell those who still wait, since a service call has no other way to fail."""
        self._stopping.set()
        self._hand_over()
        return not self._waiting

    def _current_scene(self) -> SceneMap:
        with self._opening:
            if self._scene is None:
                self._scene = open_map(self.map_folder)
        self._scene.refresh()
        return self._scene

    def _keep_up(self) -> None:
        """Load the sentence model and index the map between questions, and not while someone waits."""
        scene = SceneMap()  # The model is fetched even before there is a map.
        while not self._stopping.is_set():
            with suppress(QsrError, OSError):
                scene = self._current_scene()
            with suppress(QsrError):
                self._grounder.warm(scene)
            self._stopping.wait(1.0)

    async def _on_query(self, request: Query.Request, _: Query.Response) -> Query.Response:
        job = self._workers.submit(self._answer, request)
        reply = self._waiting[job] = Future()
        job.add_done_callback(lambda _: self._stopping.is_set() or self._wake.trigger())
        await reply
        del self._waiting[job]
        return job.result() if job.done() else _failure(Query.Response.STOPPED, "The node is shutting down.")

    def _hand_over(self) -> None:
        """On the executor's thread, where rclpy's futures are safe to complete."""
        for job, reply in self._waiting.items():
            if not reply.done() and (job.done() or self._stopping.is_set()):
                reply.set_result(None)

    def _answer(self, request: Query.Request) -> Query.Response:
        try:
            scene = self._current_scene()
        except QsrError as error:
            text = str(error) if self.map_folder.exists() else f"Nothing is mapped yet in {self.map_folder}."
            return _failure(Query.Response.NO_MAP, text)
        try:
            viewpoint = _viewpoint(request) or self._robot.viewpoint(scene)
            answer = self._grounder.ask(scene, request.text, viewpoint=viewpoint, among=request.among or None)
        except QsrError as error:
            return _failure(Query.Response.BAD_REQUEST, str(error))
        return _response(answer)


def _viewpoint(request: Query.Request) -> tuple[float, ...]:
    if request.heading and not request.viewpoint:
        raise InputError("a heading needs a viewpoint")
    return (*convert.xyz(request.viewpoint[0]), *request.heading) if request.viewpoint else ()


def _failure(code: int, text: str) -> Query.Response:
    return Query.Response(status=Query.Response.NOT_FOUND, text=text, error_code=code)


def _response(answer: Answer) -> Query.Response:
    matches = [
        Match(
            id=str(match.id),
            label=match.label,
            center=convert.point(match.center),
            size=convert.vector(match.size),
            score=float(match.score),
            reason=match.reason,
        )
        for match in answer.matches
    ]
    return Query.Response(
        status=answer.status, text=answer.text, frame=answer.frame, revision=answer.revision, matches=matches
    )


def main() -> None:
    run(GroundingNode)
    # Nothing is left to save, and Python's own exit would wait for an LLM or a download.
    os._exit(0)
