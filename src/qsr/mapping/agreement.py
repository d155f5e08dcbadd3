"""How well views agree with the map, which tells whether their poses are in its frame."""

from dataclasses import dataclass, field

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.mapping import parts as column
from qsr.mapping.parts import SPACING, STRUCTURE_SPACING
from qsr.mapping.segments import Kind
from qsr.mapping.view import View
from qsr.scene.records import ObjectId


@dataclass
class Agreement:
    """Square metres of mapped surface that depth found, and that it went through."""

    things_found: float = 0.0
    things_missed: float = 0.0
    walls_found: float = 0.0
    walls_missed: float = 0.0
    boxes: dict[ObjectId, bool] = field(default_factory=dict)
    """Of objects known only as a box or a point: whether something is there."""

    @classmethod
    def of(cls, surfels: Floats, view: View, boxes: dict[ObjectId, bool]) -> "Agreement":
        sighting = view.sight(surfels[:, column.POSITION])
        kind, missed = surfels[sighting.index, column.KIND], view.sees_through(sighting)
        found, thing = np.abs(sighting.gap) < 1, kind < Kind.FLOOR
        return cls(
            (found & thing).sum() * SPACING**2,
            (missed & thing).sum() * SPACING**2,
            # A floor is found from any place on it.
            (found & (kind == Kind.WALL)).sum() * STRUCTURE_SPACING**2,
            (missed & ~thing).sum() * STRUCTURE_SPACING**2,
            boxes,
        )

    def __add__(self, other: "Agreement") -> "Agreement":
        return Agreement(
            self.things_found + other.things_found,
            self.things_missed + other.things_missed,
            self.walls_found + other.walls_found,
            self.walls_missed + other.walls_missed,
            self.boxes | other.boxes,
        )

    @property
    def confirms(self) -> bool:
        if self._surface < 1:
            return sum(self.boxes.values()) >= max(4, 0.8 * len(self.boxes))
        return self.things_found > max(0.5, 5 * self.things_missed) and not self._walls_conflict

    @property
    def conflicts(self) -> bool:
        if self._surface < 1:
            return list(self.boxes.values()).count(False) >= max(4, 0.6 * len(self.boxes))
        # Where the walls are right, it is the furniture that has changed.
        things = self.things_missed > max(0.5, 0.5 * self.things_found) and self.walls_found < 3
        return things or self._walls_conflict

    @property
    def is_elsewhere(self) -> bool:
        """More than moved furniture or an opened door would explain."""
        return self.walls_missed > max(3, self.walls_found + self.things_found)

    @property
    def _walls_conflict(self) -> bool:
        return self.walls_missed > max(1, 0.15 * (self.walls_found + self.things_found))

    @property
    def _surface(self) -> float:
        return self.things_found + self.things_missed + self.walls_found + self.walls_missed
