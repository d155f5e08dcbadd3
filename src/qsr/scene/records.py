"""What the map knows about an object."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from qsr.geometry.arrays import Floats, Quaternion, Vector

ObjectId = int | str
"""The mapper counts its ids; imported ones are kept as they were written."""

Channel = Annotated[int, Field(ge=0, le=255)]


class SceneObject(BaseModel):
    """One entry of the map. Positions are metres in the map's frame."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    id: ObjectId
    label: str
    description: str = ""
    center: Vector
    size: Vector | None = None
    """Along the box's own axes; None for an object known only as a point."""
    orientation: Quaternion = (0.0, 0.0, 0.0, 1.0)
    """xyzw, box to map."""
    color: tuple[Channel, Channel, Channel] | None = None
    """The dominant colour, in sRGB."""
    room: str | None = None
    confidence: float = 1.0
    """How likely `label` is right."""
    alternatives: dict[str, float] = {}
    """Runner-up labels and how likely each is."""
    attributes: dict[str, str] = {}
    pinned: tuple[str, ...] = ()
    """Fields that a person set, which only a person may change."""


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
    embedding_model: str = ""
    thumbnail: bytes = b""
    """JPEG."""


@dataclass(frozen=True)
class Keyframe:
    id: int
    stamp: float
    camera_to_world: Floats
    source: str
