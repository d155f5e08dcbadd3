"""The seam between the mapper and whatever turns keyframes into operations."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from qsr.geometry.arrays import Floats
from qsr.mapping.agreement import Agreement
from qsr.mapping.parts import STRUCTURE_SPACING
from qsr.mapping.trail import Bend
from qsr.mapping.view import View
from qsr.scene.operations import Change, Operation
from qsr.scene.records import Evidence, Keyframe, ObjectId
from qsr.scene.sensed import Cell
from qsr.scene.store import MapStore


@dataclass
class Proposal:
    """What to commit, in the map's frame."""

    operations: list[Operation] = field(default_factory=list)
    evidence: dict[ObjectId, Evidence] = field(default_factory=dict)
    structure: dict[tuple[str, Cell], Floats] = field(default_factory=dict)

    def commit(self, store: MapStore, author: str, keyframes: Iterable[Keyframe] = ()) -> list[Change]:
        return store.commit(
            self.operations,
            author=author,
            evidence=self.evidence,
            keyframes=keyframes,
            structure=self.structure,
            structure_voxel_size=STRUCTURE_SPACING,
        )


class Updater(Protocol):
    author: str

    def propose(self, keyframe: int, view: View) -> Proposal:
        """Take in a keyframe. Work that needs a model may be put off."""

    @property
    def wants_another_view(self) -> bool:
        """Whether the next frame is worth mapping though it shows little that is new."""

    def agreement(self, view: View, before: int | None = None) -> Agreement:
        """Compare a view with the map, or with the surfaces from `before` a keyframe, and change nothing."""

    def surface(self, view: View) -> Floats:
        """The mapped surfels that the view may show."""

    def bend(self, bend: Bend) -> Iterator[Proposal]:
        """Move what keyframes saw along with them. Commit each proposal before taking the next."""

    def follow(self, carried: ObjectId) -> None:
        """Forget where this object was, and take its surface from the map: the robot has handled it."""

    @property
    def pending(self) -> bool:
        """Whether work has been put off."""

    def catch_up(self, *, completely: bool) -> Proposal:
        """Do a fraction of a second of that work, or all of it."""
