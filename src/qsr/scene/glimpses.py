"""The few pictures that a map keeps of an object, and their form in `map.db`."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

_HEAD = struct.Struct("<Iqf3e4e")


@dataclass(frozen=True)
class Glimpse:
    """One upright view of an object, with some of its surroundings."""

    jpeg: bytes
    box: tuple[float, ...] = (0.0, 0.0, 1.0, 1.0)
    """The object's left, top, right and bottom, as shares of the picture."""
    keyframe: int = 0
    quality: float = 0.0
    """About the sharp pixels across the object."""
    direction: tuple[float, ...] = (0.0, 0.0, 0.0)
    """A unit vector from the object to the camera, only for telling its views apart."""


def pack(glimpses: Iterable[Glimpse]) -> bytes:
    return b"".join(
        _HEAD.pack(len(g.jpeg), g.keyframe, g.quality, *g.direction, *g.box) + g.jpeg for g in glimpses
    )


def unpack(blob: bytes) -> tuple[Glimpse, ...]:
    glimpses, end = [], 0
    while end < len(blob):
        length, keyframe, quality, *numbers = _HEAD.unpack_from(blob, end)
        start, end = end + _HEAD.size, end + _HEAD.size + length
        glimpses.append(Glimpse(blob[start:end], tuple(numbers[3:]), keyframe, quality, tuple(numbers[:3])))
    return tuple(glimpses)
