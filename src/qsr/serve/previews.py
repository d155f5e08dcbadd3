"""Previews from a radiance field over HTTP. Only a server that has a field imports this."""

import base64
from typing import Any, Literal

import anyio
from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from qsr.field.pictures import LEAST_WIDTH, MOST_WIDTH, WIDTH, Preview
from qsr.field.previews import MOST_EDITS, PreviewRequest
from qsr.scene.records import Coordinate, ObjectId, Point, Record
from qsr.serve import messages
from qsr.serve.service import MapService

MOST_WAITING = 4
Row = tuple[Coordinate, Coordinate, Coordinate, Coordinate]


class Move(Record):
    id: messages.Id
    center: Point


class Wanted(Record):
    """Without `text`, `id` or `pose`, it looks at what is moved or removed."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"text": "the sofa"}]})

    text: messages.Words = Field("", description="What to look at from its goal pose.")
    id: messages.Id | None = None
    among: messages.Among = None
    start: Point | None = Field(None, description="The robot's x, y and yaw; else where the camera last was.")
    pose: tuple[Row, Row, Row, Row] | None = Field(None, description="Camera to map: z forward, y down.")
    remove: list[messages.Id] = Field([], max_length=MOST_EDITS)
    move: list[Move] = Field([], max_length=MOST_EDITS)
    instruction: messages.Words = Field("", description="Show the scene as its plan would leave it.")
    width: int = Field(WIDTH, ge=LEAST_WIDTH, le=MOST_WIDTH)

    def request(self) -> PreviewRequest:
        moves = {one.id: one.center for one in self.move}
        given: dict[str, Any] = dict(self, among=self.among or (), move=moves)
        return PreviewRequest(**given)


class Rendered(BaseModel):
    status: str = Field(description="`found`, or that of the goal or the plan that failed.")
    text: str
    frame: str
    id: ObjectId | None
    view: Literal["goal", "recorded", "given"] | None
    pose: list[list[float]] | None = Field(description="Camera to map.")
    intrinsics: dict[str, float] | None
    unknown: float | None = Field(description="The share of the picture that is hatched.")
    stale: list[ObjectId] = Field(description="In view, and changed in the map since the field was trained.")
    notes: list[str] = Field(description="Show them with the picture.")
    matches: list[messages.Candidate]
    png: str | None = Field(description="Base64. Null if there is nothing to show.")


def preview_routes(service: MapService) -> APIRouter:
    refused: dict[int | str, dict[str, Any]] = {"4XX": {"model": messages.Problem, "description": "Refused"}}
    routes = APIRouter(responses=refused)
    # Its own thread, so that a queue of pictures leaves the others to questions.
    turns = anyio.CapacityLimiter(1)

    async def in_turn(wanted: Wanted, captioned: bool) -> tuple[Preview, bytes | None]:
        def make() -> tuple[Preview, bytes | None]:
            result = service.preview(wanted.request())
            return result, result.captioned_png() if captioned else result.png()

        if turns.statistics().tasks_waiting >= MOST_WAITING:
            raise HTTPException(429, "too many previews are waiting; ask again in a moment")
        return await anyio.to_thread.run_sync(make, limiter=turns)

    @routes.post("/preview")
    async def preview(wanted: Wanted) -> Rendered:
        """What the robot would see. Nothing moves, and the map does not change."""
        result, png = await in_turn(wanted, False)
        return Rendered(**result.to_dict(), png=base64.b64encode(png).decode() if png else None)

    @routes.post("/preview.png", response_class=Response, responses={200: {"content": {"image/png": {}}}})
    async def preview_picture(wanted: Wanted) -> Response:
        """The picture alone, with its status and notes written below it."""
        return Response((await in_turn(wanted, True))[1], media_type="image/png")

    return routes
