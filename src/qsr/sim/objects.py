"""A thing at its place in a home."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import make_pose, transform
from qsr.sim.shapes import hull
from qsr.sim.things.model import Model


@dataclass(frozen=True, eq=False)
class HomeObject:
    id: int
    """From 1 up; 0 in an instance image is a wall, a floor or a ceiling."""
    label: str
    color: str
    pose: Floats
    """4x4 object-to-world. The object stands on its own z = 0 and faces its own -y."""
    room: str
    model: Model
    support: int | None = None
    """The id of the object that it stands on; None on the floor or a wall."""

    @cached_property
    def bounds(self) -> Floats:
        """(2, 3) least and greatest world coordinates."""
        return hull(self.model.parts, self.pose)

    @cached_property
    def triangles(self) -> Floats:
        """(N, 3, 3) world corners."""
        return transform(self.pose, np.concatenate([part.corners for part in self.model.parts]))


def upright(position: ArrayLike, yaw: float = 0.0) -> Floats:
    """The pose at `position`, turned by `yaw` radians about z."""
    return make_pose(position, (0, 0, np.sin(yaw / 2), np.cos(yaw / 2)))
