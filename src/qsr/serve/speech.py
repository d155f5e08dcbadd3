"""Spoken questions over HTTP."""

from typing import Annotated, Any

import anyio
from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import Field

from qsr.errors import InputError
from qsr.grounding.spoken import Listener
from qsr.models.speech_audio import MOST_BYTES, MOST_SECONDS, TooMuchAudioError
from qsr.serve import messages
from qsr.serve.service import MapService

_AUDIO_BODY = {
    "required": True,
    "description": f"WAV, FLAC, MP3, M4A, Ogg or WebM, up to {MOST_SECONDS} s and {MOST_BYTES:,} bytes.",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}
_MOST_WAITING = 8


class HeardAnswer(messages.Answer):
    heard: str = Field(description="Empty if nobody spoke; nothing was asked then.")


def speech_routes(service: MapService) -> APIRouter:
    routes, listener = APIRouter(), Listener(service.grounder)
    # Its own thread, so that a queue of recordings leaves the others to typed questions.
    turns = anyio.CapacityLimiter(1)
    refused: dict[int | str, dict[str, Any]] = {"4XX": {"model": messages.Problem, "description": "Refused"}}

    @routes.post("/query/audio", responses=refused, openapi_extra={"requestBody": _AUDIO_BODY})
    async def query_audio(
        request: Request,
        viewpoint: Annotated[
            list[str] | None, Query(description="x,y,z and optionally a yaw; or repeat it for each.")
        ] = None,
        among: Annotated[list[str] | None, Query(description="An id to consider; repeat it.")] = None,
    ) -> HeardAnswer:
        """Ask aloud. The reply is that of `/query`, with `heard`."""
        audio, pose = await request.body(), _numbers(viewpoint) if viewpoint else None
        if turns.statistics().tasks_waiting >= _MOST_WAITING:
            raise HTTPException(429, "too many spoken questions are waiting; ask again in a moment")
        try:
            spoken = await anyio.to_thread.run_sync(
                lambda: listener.ask(service.scene, audio, viewpoint=pose, among=among),
                limiter=turns,
            )
        except TooMuchAudioError as error:
            raise HTTPException(413, str(error)) from None
        return HeardAnswer.model_validate(spoken.to_dict())

    return routes


def _numbers(values: list[str]) -> list[float]:
    try:
        return [float(number) for value in values for number in value.split(",")]
    except ValueError:
        raise InputError("viewpoint: give numbers, as in viewpoint=1,2,0") from None
