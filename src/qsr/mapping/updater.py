"""The seam between the mapper and whatever turns keyframes into operations."""

from dataclasses import dataclass, field
from typing import Protocol

from qsr.geometry.arrays import Floats
from qsr.mapping.view import View
from qsr.scene.operations import Operation
from qsr.scene.records import Evidence, ObjectId
from qsr.scene.sensed import Cell


@dataclass
class Proposal:
    """What to commit, in the map's frame."""

    operations: list[Operation] = field(default_factory=list)
    evidence: dict[ObjectId, Evidence] = field(default_factory=dict)
    structure: dict[tuple[str, Cell], Floats] = field(default_factory=dict)


class Updater(Protocol):
    def propose(self, keyframe: int, view: View) -> Proposal:
        """Take in a keyframe. Work that needs a model may be put off."""

    @property
    def pending(self) -> bool:
        """Whether work has been put off."""

    def catch_up(self, *, completely: bool) -> Proposal:
        """Do a fraction of a second of that work, or all of it."""
