"""How a door or a drawer moves, as an attribute of the object that it belongs to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import transform

_NAME = re.compile(r"joint(?: \d+)?")
_NUMBER = r"(-?\d{1,9}(?:\.\d+)?)"
_THREE = " ".join([_NUMBER] * 3)
_VALUE = re.compile(rf"(hinge|slide), axis {_THREE}, through {_THREE}, by {_NUMBER} (?:degrees|m)")
_SAME_PLACE = 0.1


@dataclass(frozen=True, eq=False)
class Joint:
    kind: Literal["hinge", "slide"]
    axis: Floats
    """A unit vector. The part opens along it, or anticlockwise about it."""
    point: Floats
    """On the hinge, or amid the front that slides."""
    travel: float
    """Between the two states that were seen: degrees, or metres."""

    def __str__(self) -> str:
        axis, point = (" ".join(f"{n:.3f}" for n in v.round(3) + 0.0) for v in (self.axis, self.point))
        travel = f"{self.travel:.0f} degrees" if self.kind == "hinge" else f"{self.travel:.2f} m"
        return f"{self.kind}, axis {axis}, through {point}, by {travel}"

    def to_dict(self) -> dict[str, Any]:
        axis, point = ((vector.round(3) + 0.0).tolist() for vector in (self.axis, self.point))
        return {"kind": self.kind, "axis": axis, "point": point, "travel": round(self.travel, 2)}

    def moved(self, motion: Floats) -> "Joint":
        return replace(self, axis=motion[:3, :3] @ self.axis, point=transform(motion, self.point))


def joints_in(attributes: Mapping[str, str]) -> dict[str, Joint]:
    """By the attributes' names. One that a person has reworded is only text."""
    joints = {}
    for name, value in attributes.items():
        if _NAME.fullmatch(name) and (match := _VALUE.fullmatch(value)):
            numbers = np.array(match.groups()[1:], float)
            kind: Literal["hinge", "slide"] = "hinge" if match[1] == "hinge" else "slide"
            joints[name] = Joint(kind, numbers[:3], numbers[3:6], float(numbers[6]))
    return joints


def with_joint(attributes: Mapping[str, str], joint: Joint) -> dict[str, str]:
    """It takes the place of an earlier estimate of the same one."""
    same = (
        name
        for name, old in joints_in(attributes).items()
        if old.kind == joint.kind and np.linalg.norm(old.point - joint.point) < _SAME_PLACE
    )
    names = ("joint", *(f"joint {number}" for number in range(2, len(attributes) + 2)))
    return {**attributes, next(same, None) or next(n for n in names if n not in attributes): str(joint)}
