"""Go and Stop. These routes exist only on a server that was given a robot."""

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from qsr.errors import MapError
from qsr.scene.records import ObjectId, Record
from qsr.serve import messages
from qsr.serve.driving import Driving
from qsr.serve.service import MapService


class Destination(Record):
    id: messages.Id
    text: messages.Words | None = Field(None, description="The question, unless a person picked the object.")
    among: messages.Among = None


def drive_routes(service: MapService, driving: Driving) -> APIRouter:
    routes = APIRouter(prefix="/drive", responses={"4XX": {"model": messages.Problem}})
    orders = 0

    @routes.post("/go", status_code=204)
    async def drive_to(destination: Destination) -> None:
        """Send the robot to an object. With `text`, only if that question finds this object for sure."""
        nonlocal orders
        mine = orders = orders + 1
        id = await run_in_threadpool(_checked, service, destination)
        if orders != mine:  # A Stop that came while the question was answered must stand.
            raise MapError("a later Go or Stop took the place of this one")
        driving.go(id)

    @routes.post("/stop", status_code=204)
    async def stop_driving() -> None:
        """End the errand, if there is one."""
        nonlocal orders
        orders += 1
        driving.stop()  # Not in the thread pool, where it could wait behind slow questions.

    return routes


def _checked(service: MapService, destination: Destination) -> ObjectId:
    item = service.object(destination.id)
    if destination.text is not None:
        # Asked again, since the map may have changed while the answer was on the screen.
        answer = service.ask(destination.text, among=destination.among or None)
        if answer.status != "found" or item.id not in answer.sure:
            raise MapError(f"{answer.text} That is not sure enough to drive on; pick the object itself.")
    return item.id
