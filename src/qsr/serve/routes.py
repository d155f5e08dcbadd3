"""The map over HTTP. An id may hold slashes, so it always ends its path."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sse_starlette import EventSourceResponse, ServerSentEvent

from qsr.acting import goals
from qsr.serve import messages
from qsr.serve.driving import Driving
from qsr.serve.service import MapService, NotFoundError

_POLL_SECONDS = 0.2
_REFUSED: dict[int | str, dict[str, Any]] = {"4XX": {"model": messages.Problem, "description": "Refused"}}
Since = Annotated[
    int | None, Query(ge=0, description="The revision that you have. Without it, the whole map.")
]


def map_routes(service: MapService) -> APIRouter:
    routes = APIRouter(responses=_REFUSED)
    for add in (_add_questions, _add_objects, _add_edits, _add_updates):
        add(routes, service)
    return routes


def _add_questions(routes: APIRouter, service: MapService) -> None:
    @routes.post("/query")
    async def query(question: messages.Question) -> messages.Answer:
        """Ask in plain English. Every status is a 200; only `found` should move a robot."""
        # A plain function would go to the pool twice, the second time to have its result checked.
        return await run_in_threadpool(messages.Answer.to, question, service)

    @routes.post("/approach")
    def approach(wanted: messages.ApproachRequest) -> messages.Goal:
        """Where a robot should stand for an object. Nothing moves."""
        goal = service.approach(
            goals.Request(wanted.text, wanted.id, tuple(wanted.among or ())), wanted.start
        )
        return messages.Goal(**goal.to_dict(), path=[] if goal.path is None else goal.path.tolist())

    @routes.get("/health")
    def health() -> messages.Health:
        scene = service.scene
        return messages.Health(
            frame=scene.frame,
            revision=scene.revision,
            objects=len(scene),
            editable=service.why_read_only is None,
            problem=scene.problem,
        )


def _add_objects(routes: APIRouter, service: MapService) -> None:
    @routes.get("/objects")
    def list_objects(
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=messages.MOST_LISTED)] = 100,
        label: str | None = None,
        room: str | None = None,
    ) -> messages.Page:
        """In the order of their ids. `label` and `room` must match whole, in any case."""
        return messages.Page.of(service, offset, limit, label, room)

    @routes.get("/objects/{id:path}")
    def inspect_object(id: str) -> messages.Inspection:
        """The id of a merged object leads to the one that remains."""
        return messages.Inspection.of(service.details(id))

    @routes.get("/thumbnails/{id:path}", response_class=Response, responses=_content("image/jpeg"))
    def thumbnail(id: str) -> Response:
        if (jpeg := service.thumbnail(id)) is None:
            raise NotFoundError(f"the map has no picture of object {id!r:.60}")
        return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "no-cache"})

    @routes.get("/scene.md", response_class=Response, responses=_content("text/plain"))
    def scene_text() -> Response:
        return Response(service.text(), media_type="text/plain")


def _add_edits(routes: APIRouter, service: MapService) -> None:
    @routes.post("/objects", status_code=201)
    def add_object(addition: messages.Addition) -> messages.Edited:
        return messages.Edited.of(service.add(addition.fields(), place=addition.place), service)

    @routes.patch("/objects/{id:path}")
    def edit_object(id: str, correction: messages.Correction) -> messages.Edited:
        return messages.Edited.of(service.edit(id, correction.fields()), service)

    @routes.delete("/objects/{id:path}")
    def remove_object(id: str) -> messages.Edited:
        """`qsr undo` takes it back."""
        return messages.Edited.of(service.remove(id), service)


def _add_updates(routes: APIRouter, service: MapService) -> None:
    @routes.get("/changes")
    def changes(since: Since = None) -> messages.Update:
        """What brings a copy of the map up to date."""
        return messages.Update.of(service.changes_since(since))

    @routes.get("/updates", response_class=Response, responses=_content("text/event-stream"))
    async def updates(
        request: Request, since: Since = None, last_event_id: Annotated[int | None, Header(ge=0)] = None
    ) -> Response:
        """Server-sent events: what `/changes` gives, at once and then whenever the map changes."""
        first = await run_in_threadpool(changes, since if last_event_id is None else last_event_id)

        async def stream() -> AsyncIterator[ServerSentEvent]:
            update, sent = first, None
            while not request.app.state.closing:
                if update.revision != sent or update.reset:
                    yield ServerSentEvent(update.model_dump_json(), id=str(sent := update.revision))
                await anyio.sleep(_POLL_SECONDS)
                update = await run_in_threadpool(changes, sent)

        return EventSourceResponse(stream())


def robot_routes(service: MapService, driving: Driving) -> APIRouter:
    routes = APIRouter(responses=_REFUSED)

    @routes.get("/robot")
    async def robot_state() -> messages.RobotState:
        return messages.RobotState.model_validate(driving.state(), from_attributes=True)

    @routes.post("/robot/go", status_code=202)
    async def go(errand: messages.Errand) -> messages.RobotState:
        """Drives the robot to an object."""
        # Nothing is awaited, so that a later stop cannot overtake it.
        driving.go(service.object(errand.id).id)
        return await robot_state()

    @routes.post("/robot/stop")
    async def stop() -> messages.RobotState:
        driving.stop()  # Not in the thread pool, where it could queue behind questions.
        return await robot_state()

    return routes


def _content(media_type: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {}}}}
