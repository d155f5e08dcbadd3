"""What HTTP and MCP take and give. The field names are those of the commands' `--json`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictInt

from qsr.errors import InputError
from qsr.grounding.answer import Status
from qsr.scene.events import Event, Kind
from qsr.scene.records import Coordinate, Length, Name, ObjectId, Point, Record, SceneObject, Text
from qsr.serve.service import Changes, Details, MapService

MOST_LISTED = 1000


def _unicode(text: str) -> str:
    """JSON can spell half of a character, which no reply could then quote."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("should be valid Unicode") from None
    return text


Words = Annotated[str, AfterValidator(_unicode)]
Id = Annotated[StrictInt, Field(gt=-(2**64), lt=2**64)] | Name
Among = Annotated[
    list[Id] | None,
    Field(max_length=10_000, description="Consider only these ids, as after an ambiguous answer."),
]
Viewpoint = Annotated[
    list[Coordinate] | None,
    Field(min_length=3, max_length=4, description="The asker's x, y, z and, optionally, yaw in radians."),
]
Size = tuple[Length, Length, Length]
Vector = tuple[float, float, float]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Question(Record):
    model_config = _example(text="the mug next to the sink")

    text: Words
    viewpoint: Viewpoint = None
    among: Among = None


class Errand(Record):
    id: Id


class ApproachRequest(Record):
    """Give either `text` or `id`."""

    model_config = _example(text="the sofa", start=[0, 0, 0])

    start: Point = Field(description="The robot's x, y and yaw.")
    text: Words = ""
    id: Id | None = None
    among: Among = None


class Correction(Record):
    """What is given is set and pinned, so that the mapper leaves it alone."""

    model_config = _example(label="Ada's mug")

    label: Name | None = None
    description: Text | None = None
    center: Point | None = None
    size: Size | None = None
    room: Text | None = Field(None, description="An empty text for no room.")

    def fields(self) -> dict[str, Any]:
        given = {
            name: value for name in Correction.model_fields if (value := getattr(self, name)) is not None
        }
        if not given:
            raise InputError(f"give what to set: {', '.join(Correction.model_fields)}")
        return given | ({"room": None} if self.room == "" else {})


class Addition(Correction):
    model_config = _example(label="charger", center=[1, 2, 0], place=True)

    label: Name
    center: Point
    place: bool = Field(False, description="It is a named spot, not a thing.")


class Problem(BaseModel):
    detail: str


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    frame: str
    revision: int
    objects: int
    editable: bool
    problem: str | None = Field(description="Why positions do not hold in the robot's frame, if they do not.")


class Match(BaseModel):
    id: ObjectId
    label: str
    center: Vector
    size: Vector | None
    score: float
    reason: str


class Answer(BaseModel):
    status: Status
    text: str
    frame: str
    revision: int
    matches: list[Match]

    @classmethod
    def to(cls, question: Question, service: MapService) -> "Answer":
        answer = service.ask(question.text, viewpoint=question.viewpoint, among=question.among or None)
        return cls.model_validate(answer.to_dict())


class Page(BaseModel):
    frame: str
    up: Vector
    revision: int
    total: int
    next_offset: int | None = Field(description="Null on the last page.")
    objects: list[SceneObject]

    @classmethod
    def of(cls, service: MapService, offset: int, limit: int, label: str | None, room: str | None) -> "Page":
        scene = service.scene
        revision = scene.revision  # Read first, so that updates from it miss nothing.
        items, end = service.objects(label=label, room=room), offset + limit
        return cls(
            frame=scene.frame,
            up=scene.up,
            revision=revision,
            total=len(items),
            next_offset=end if end < len(items) else None,
            objects=items[offset:end],
        )


class LogEntry(BaseModel):
    id: ObjectId
    kind: Kind
    revision: int
    time: float
    author: str
    reason: str
    before: SceneObject | None
    after: SceneObject | None
    merged_into: ObjectId | None
    old_frame: bool


def _log(events: list[Event]) -> list[LogEntry]:
    return [LogEntry(id=event.object.id, **vars(event)) for event in events]


class Inspection(BaseModel):
    object: SceneObject
    has_thumbnail: bool
    last_seen: float | None = Field(description="Seconds since 1970.")
    history: list[LogEntry]

    @classmethod
    def of(cls, details: Details) -> "Inspection":
        return cls(
            object=details.object,
            has_thumbnail=details.thumbnail is not None,
            last_seen=details.last_seen,
            history=_log(details.history),
        )


class Edited(BaseModel):
    revision: int
    object: SceneObject

    @classmethod
    def of(cls, item: SceneObject, service: MapService) -> "Edited":
        return cls(revision=service.scene.revision, object=item)


class Update(BaseModel):
    revision: int
    reset: bool = Field(description="`objects` is the whole map: forget all others.")
    objects: list[SceneObject]
    removed: list[ObjectId]
    events: list[LogEntry]

    @classmethod
    def of(cls, changes: Changes) -> "Update":
        return cls.model_validate(vars(changes) | {"events": _log(changes.events)})


class Pose(BaseModel):
    x: float
    y: float
    yaw: float


class Approach(BaseModel):
    pose: Pose
    gap: float
    path_length: float


class Candidate(BaseModel):
    id: ObjectId
    label: str
    center: Vector


class Goal(BaseModel):
    status: Status | Literal["unreachable", "unlocalised"]
    id: ObjectId | None
    pose: Pose | None
    text: str
    frame: str
    approaches: list[Approach]
    matches: list[Candidate]
    path: list[tuple[float, float]]


class RobotState(BaseModel):
    pose: Pose | None
    goal: Pose | None
    path: list[tuple[float, float]]
    stage: str
    result: str
    target: ObjectId | None
    enabled: bool
