"""What a question gets back, on every interface."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from qsr.geometry.arrays import Vector
from qsr.scene.records import ObjectId

Status = Literal["found", "ambiguous", "partial", "not_found"]


class Match(NamedTuple):
    id: ObjectId
    label: str
    center: Vector
    size: Vector | None
    score: float
    """From 0 to 1; it orders the matches of one answer."""
    reason: str


@dataclass(frozen=True)
class Answer:
    status: Status
    """`ambiguous`: one object was meant and several fit equally. `partial`: part of the description fails."""
    text: str
    frame: str
    revision: int
    """Of the map that was asked."""
    matches: tuple[Match, ...] = ()
    """Best first, and empty only for `not_found`."""
    sure: tuple[ObjectId, ...] = ()
    """With `found`: those that would do, as any chair for "a chair", and whose names are no guess.
    With `ambiguous`: the rivals."""

    def to_dict(self) -> dict[str, Any]:
        """The answer in JSON's types."""
        matches = [
            {**match._asdict(), "center": list(match.center), "size": match.size and list(match.size)}
            for match in self.matches
        ]
        return {name: value for name, value in vars(self).items() if name != "sure"} | {"matches": matches}
