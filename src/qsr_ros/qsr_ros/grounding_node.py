"""The `grounding` node: answers questions from the map on disk, so that no model ever delays an answer."""

from contextlib import suppress

from qsr_interfaces.msg import Match
from qsr_interfaces.srv import Query

from qsr.errors import InputError, QsrError
from qsr.grounding.answer import Answer
from qsr.grounding.grounder import Grounder
from qsr.scene.scene_map import SceneMap
from qsr.scene.store import open_map
from qsr.scene.vocabulary import load_vocabulary
from qsr_ros import convert
from qsr_ros.node import QsrNode, every, run


class GroundingNode(QsrNode):
    def __init__(self) -> None:
        super().__init__("grounding")
        self._grounder = Grounder(load_vocabulary(self.settings.mapping.vocabulary))
        self._scene: SceneMap | None = None
        self.create_service(Query, "qsr/query", self._on_query)
        every(self, 1.0, self._keep_up)
        self.get_logger().info(f"answering questions about {self.map_folder}")

    def _current_scene(self) -> SceneMap:
        if self._scene is None:
            self._scene = open_map(self.map_folder)
        self._scene.refresh()
        return self._scene

    def _keep_up(self) -> None:
        """Load and index between questions, and not while someone waits."""
        with suppress(QsrError):
            self._grounder.ask(self._current_scene(), "")

    def _on_query(self, request: Query.Request, response: Query.Response) -> Query.Response:
        try:
            scene = self._current_scene()
        except QsrError as error:
            text = str(error) if self.map_folder.exists() else f"Nothing is mapped yet in {self.map_folder}."
            return Query.Response(status=response.NOT_FOUND, text=text, error_code=response.NO_MAP)
        viewpoint = convert.xyz(request.viewpoint[0]) if request.viewpoint else None
        try:
            answer = self._grounder.ask(scene, request.text, viewpoint=viewpoint, among=request.among or None)
        except InputError as error:
            return Query.Response(status=response.NOT_FOUND, text=str(error), error_code=response.BAD_REQUEST)
        return _response(answer)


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
