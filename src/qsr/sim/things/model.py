"""The shape of one thing, in its own frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from qsr.geometry.arrays import Floats
from qsr.sim.shapes import Part, hull


@dataclass(frozen=True)
class Surface:
    """A level rectangle on which other things can stand."""

    height: float
    width: float
    depth: float
    x: float = 0.0
    y: float = 0.0


@dataclass(frozen=True, eq=False)
class Model:
    body: Sequence[Part]
    surface: Surface | None = None
    extras: Sequence[Sequence[Part]] = ()
    """Built-in pieces that could pass for objects, such as a row of books: unlabelled in the truth."""

    @property
    def parts(self) -> list[Part]:
        return [*self.body, *(part for extra in self.extras for part in extra)]

    @cached_property
    def bounds(self) -> Floats:
        """(2, 3) least and greatest coordinates."""
        return hull(self.parts)
