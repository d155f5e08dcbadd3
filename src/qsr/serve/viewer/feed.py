"""What the page draws. These routes change with the page; programs should use the documented ones."""

import json
import threading
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Response

from qsr.export.graph import scene_graph
from qsr.geometry.poses import levelling
from qsr.scene.events import Event
from qsr.scene.records import SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.serve import messages
from qsr.serve.driving import DriveState, Driving
from qsr.serve.service import MapService
from qsr.serve.viewer.cloud import packed_cloud

MOST_REPLAYED = 20_000


def feed_routes(service: MapService, driving: Driving | None) -> APIRouter:
    routes = APIRouter(prefix="/viewer", include_in_schema=False)
    cloud, relations = _Kept(packed_cloud), _Kept(_relations)

    # Polled: a browser allows a host six connections, and a stream for each tab could leave none for Stop.
    @routes.get("/state")
    def state(since: int | None = None) -> Response:
        changes, scene = service.changes_since(since), service.scene
        return _json(
            {
                "name": service.path.name,
                "frame": scene.frame,
                "level": levelling(scene.up).ravel().tolist(),
                "problem": scene.problem,
                "read_only": service.why_read_only,
                "has_history": scene.history is not None,
                "previews": service.previewer is not None,
                "version": _version(scene),
                "revision": changes.revision,
                "reset": changes.reset,
                "objects": list(map(_drawn, changes.objects)),
                "removed": list(map(str, changes.removed)),
                "events": list(map(_logged, changes.events)),
                "drive": driving and _drive(driving.state()),
            }
        )

    @routes.get("/cloud")
    def points() -> Response:
        return Response(cloud.of(service.scene), media_type="application/octet-stream")

    @routes.get("/relations")
    def edges() -> Response:
        return Response(relations.of(service.scene), media_type="application/json")

    @routes.get("/replay")
    def replay() -> Response:
        if (history := service.scene.history) is None:
            return _json([])
        with history.reading() as database:
            first = max(database.get("revision") - MOST_REPLAYED, 0)
        return _json([_logged(event) for event in history.log(first) if event.kind != "frame moved"])

    @routes.post("/sure")
    def sure(question: messages.Question) -> list[str]:
        """The objects that a robot may be sent to on the strength of a question."""
        answer = service.ask(question.text, viewpoint=question.viewpoint, among=question.among or None)
        return list(map(str, answer.sure)) if answer.status == "found" else []

    return routes


class _Kept:
    """Made once for each state of the map, however many pages are open."""

    def __init__(self, make: Callable[[SceneMap], bytes]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._version, self._made = "", b""

    def of(self, scene: SceneMap) -> bytes:
        with self._lock:
            if (version := _version(scene)) != self._version:
                self._made, self._version = self._make(scene), version
            return self._made


def _version(scene: SceneMap) -> str:
    """Unlike the revision, it also changes when a commit holds only walls or keyframes."""
    if scene.history is None:
        return str(scene.revision)
    with scene.history.reading() as database:
        return f"{scene.revision} {database.stamp()}"


def _relations(scene: SceneMap) -> bytes:
    edges = [
        [edge["source"].removeprefix("object:"), edge["relation"], edge["target"].removeprefix("object:")]
        for edge in scene_graph(scene)["edges"]
        if edge["relation"] != "in_room"
    ]
    return json.dumps(edges).encode()


def _drawn(item: SceneObject) -> dict[str, Any]:
    """Ids go as text, since JavaScript rounds large numbers."""
    fields = ("label", "center", "size", "orientation", "color", "room")
    return {"id": str(item.id)} | {name: getattr(item, name) for name in fields}


def _logged(event: Event) -> dict[str, Any]:
    fields = ("kind", "revision", "time", "author", "reason")
    sides = {"before": event.before and _drawn(event.before), "after": event.after and _drawn(event.after)}
    return {name: getattr(event, name) for name in fields} | sides


def _drive(state: DriveState) -> dict[str, Any]:
    poses = {"pose": state.pose and state.pose._asdict(), "goal": state.goal and state.goal._asdict()}
    return vars(state) | poses | {"target": None if state.target is None else str(state.target)}


def _json(content: object) -> Response:
    # FastAPI's own encoder visits every number, which takes half a second for 5,000 objects.
    return Response(json.dumps(content), media_type="application/json", headers={"Cache-Control": "no-store"})
