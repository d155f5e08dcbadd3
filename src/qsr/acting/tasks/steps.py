"""Tasks, steps, objections and plans. Positions are in the map's frame."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from qsr.errors import QsrError
from qsr.geometry.arrays import Vector
from qsr.geometry.grids import Pose2
from qsr.scene.operations import Edit
from qsr.scene.records import ObjectId

Action = Literal["go_to", "look_at", "pick", "place", "move", "report"]
Where = Literal["on", "in", "next_to", "room", "floor", "asker", "aside", "back", "partway"]


class Fact(NamedTuple):
    """`hand_empty`, or of an object: `holding`, `at` (where the map has it), `clear` (of loads), `in_reach`,
    `room_for` and `way_clear`."""

    name: str
    object: ObjectId | None = None


@dataclass(frozen=True)
class Task:
    """What should come about, whatever the steps."""

    kind: Literal["go", "show", "say", "hold", "put"]
    object: ObjectId | None = None
    where: Where | None = None
    target: ObjectId | None = None
    text: str = ""
    """What to say, or the name of a room."""
    spot: Vector | None = None
    """For `back`: the object's centre as it was, or with a `target`, its offset from that one's centre."""
    way: tuple[Vector, ...] = ()
    """The way that is being cleared: of the object, or for `aside`, of the `target`."""
    pose: Pose2 | None = None
    """For `aside`: where the robot will take hold of the `target`."""

    @property
    def is_incidental(self) -> bool:
        """Whether it only clears a way, restores what was cleared, or is a stage of another."""
        return self.where in ("back", "partway") or (self.where == "aside" and self.pose is not None)


@dataclass(frozen=True)
class Step:
    action: Action
    object: ObjectId | None
    text: str
    where: Where | None = None
    target: ObjectId | None = None
    """What the object ends on, in or next to."""
    position: Vector | None = None
    """Where the object's centre ends."""
    pose: Pose2 | None = None
    """Where the robot ends, about the map's up."""
    way: tuple[Vector, ...] = ()
    """For `move`: the corners of the way of the object's centre, from where it is."""
    preconditions: tuple[Fact, ...] = ()
    effects: tuple[Edit, ...] = ()
    agenda: tuple[Task, ...] = field(default=(), repr=False)
    """All that is still to do before this step, with what must be put back."""

    def to_dict(self) -> dict[str, Any]:
        optional = {
            "where": self.where,
            "target": self.target,
            "position": self.position and list(self.position),
            "pose": self.pose and self.pose._asdict(),
            "way": [list(corner) for corner in self.way] or None,
        }
        return {
            "action": self.action,
            "object": self.object,
            **{name: value for name, value in optional.items() if value is not None},
            "text": self.text,
            "preconditions": [fact._asdict() for fact in self.preconditions],
            "effects": [{"op": "EDIT", "id": edit.id, "changes": edit.changes} for edit in self.effects],
        }


@dataclass(frozen=True)
class Objection:
    kind: str
    object: ObjectId | None
    text: str
    step: int | None = None
    """An index into the steps that were judged; None if it is about the task as a whole."""


@dataclass(frozen=True)
class Plan:
    status: str
    text: str
    frame: str
    steps: tuple[Step, ...] = ()
    """There are none unless the status is `found`."""
    objections: tuple[Objection, ...] = ()
    """Why it is `infeasible`."""
    unchecked: tuple[str, ...] = ()
    tasks: tuple[Task, ...] = ()
    candidates: tuple[ObjectId, ...] = ()
    """The rivals, if it is `ambiguous`."""
    author: Literal["planner", "llm"] = "planner"
    viewpoint: tuple[float, ...] | None = None
    origin: tuple[float, ...] | None = None
    """Where the asker and the robot were when it was first planned."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "text": self.text,
            "steps": [step.to_dict() for step in self.steps],
            "objections": [asdict(objection) for objection in self.objections],
            "unchecked": list(self.unchecked),
            "candidates": list(self.candidates),
            "frame": self.frame,
            "author": self.author,
        }


class Refusal(QsrError):
    """The instruction gives no task."""

    def __init__(self, status: str, text: str, candidates: tuple[ObjectId, ...] = ()) -> None:
        super().__init__(text)
        self.status, self.candidates = status, candidates


class Blocked(QsrError):
    """The planner has no steps for a task."""

    def __init__(self, kind: str, id: ObjectId | None, text: str) -> None:
        super().__init__(text)
        self.objection = Objection(kind, id, text)
