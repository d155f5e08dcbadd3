"""What the map knows about an object."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from qsr.errors import InputError
from qsr.geometry.arrays import Floats, Quaternion
from qsr.scene.glimpses import Glimpse

ObjectId = int | str
"""The mapper counts its ids; imported ones are kept as they were written. 7 and "7" are the same id."""


def _rotation(quaternion: Quaternion) -> Quaternion:
    if not 1e-6 < math.hypot(*quaternion) < 1e6:
        raise ValueError("should be an xyzw quaternion of length 1")
    return quaternion


def _direction(vector: tuple[float, float, float]) -> tuple[float, float, float]:
    if math.hypot(*vector) < 1e-6:
        raise ValueError("should be a direction, such as 0, 0, 1")
    return vector


def _field_names(names: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := set(names).difference(PINNABLE):
        raise ValueError(f"{min(unknown)!r} is not one of {', '.join(PINNABLE)}")
    return names


Channel = Annotated[int, Field(ge=0, le=255)]
Coordinate = Annotated[float, Field(ge=-1e9, le=1e9)]
Length = Annotated[float, Field(ge=0, le=1e9)]
Name = Annotated[str, Field(min_length=1, max_length=1000)]
Text = Annotated[str, Field(max_length=10_000)]
Point = tuple[Coordinate, Coordinate, Coordinate]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


Scale = Literal["measured", "guessed", "set"]
"""How lengths are known to be metres: by a sensor, not at all, or from a length that a person gave."""


class Axes(Record):
    """What a map's coordinates mean."""

    frame: Name = "map"
    up: Annotated[Point, AfterValidator(_direction)] = (0.0, 0.0, 1.0)
    scale: Scale = "measured"


class SceneObject(Record):
    """One entry of the map. Positions are metres in the map's frame."""

    id: Annotated[int, Field(gt=-(2**64), lt=2**64)] | Name
    label: Name
    description: Text = ""
    center: Point
    size: tuple[Length, Length, Length] | None = None
    """Along the box's own axes; None for an object known only as a point."""
    orientation: Annotated[Quaternion, AfterValidator(_rotation)] = (0.0, 0.0, 0.0, 1.0)
    """xyzw, box to map."""
    color: tuple[Channel, Channel, Channel] | None = None
    """The dominant colour, in sRGB."""
    room: Text | None = None
    confidence: float = 1.0
    """How likely `label` is right."""
    alternatives: dict[Name, float] = Field(default_factory=dict)
    """Runner-up labels and how likely each is."""
    attributes: dict[Name, Text] = Field(default_factory=dict)
    pinned: Annotated[tuple[str, ...], AfterValidator(_field_names)] = ()
    """Fields that a person set, which only a person may change."""


FIELDS = tuple(SceneObject.model_fields)
PINNABLE = tuple(name for name in FIELDS if name not in ("id", "pinned"))


def first_problem(error: ValidationError) -> tuple[str, str]:
    """The first field at fault, and a phrase that says what is wrong with it."""
    problem = error.errors()[0]
    field = str(problem["loc"][0])
    if problem["type"] == "missing":
        return field, f"{field} is missing" if len(problem["loc"]) == 1 else f"{field} has too few numbers"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return field, f"{field}: {message} (found {problem['input']!r:.60})"


def checked_object(fields: Mapping[str, Any], where: str) -> SceneObject:
    try:
        return SceneObject.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{where}: {first_problem(error)[1]}") from None


def checked_axes(frame: object, up: object, scale: object = "measured") -> Axes:
    try:
        return Axes.model_validate({"frame": frame, "up": up, "scale": scale})
    except ValidationError as error:
        raise InputError(first_problem(error)[1]) from None


def differing_fields(before: SceneObject, after: SceneObject) -> dict[str, Any]:
    """The values of `after` that are not those of `before`, ids aside."""
    return {name: value for name, value in after if name != "id" and value != getattr(before, name)}


def id_number(id: ObjectId) -> int | None:
    """The place of an id in the mapper's count, if it could ever be counted to."""
    key = str(id)
    return int(key) if key.isdecimal() and len(key) <= 15 else None


@dataclass(frozen=True)
class Evidence:
    """What was sensed of an object; kept in `map.db` and not in the text."""

    points: Floats
    """(N, 3) surface points in the map's frame, one to a voxel."""
    voxel_size: float
    keyframe: int
    """The keyframe that the object is anchored to."""
    last_seen: float
    """Stamp of the last frame that showed it."""
    embedding: Floats | None = None
    """(D,), or (views, D); stored as float16."""
    embedding_model: str = ""
    thumbnail: bytes = b""
    """JPEG."""
    views: tuple[Glimpse, ...] = ()
    """The best first."""


@dataclass(frozen=True)
class Keyframe:
    id: int
    stamp: float
    camera_to_world: Floats
    source: str
