"""Rooms, the doorways between them and their walls. Boxes are (2, 3) arrays: least and greatest corner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from qsr.geometry.arrays import Floats
from qsr.sim.materials import Material
from qsr.sim.shapes import Part, box

ROOM_SIDES = {
    "living room": (4.6, 5.6),
    "kitchen": (4.2, 5.0),
    "bedroom": (4.0, 4.8),
    "bathroom": (3.0, 3.5),
    "office": (3.5, 4.2),
}
"""The shortest and longest side of each room, in the order in which a home gains rooms."""
CEILING = 2.5
WALL = 0.12
DOOR_WIDTH, DOOR_HEIGHT = 1.0, 2.05
_PAINTS = [(0.9, 0.87, 0.8), (0.78, 0.84, 0.88), (0.8, 0.85, 0.77), (0.9, 0.82, 0.75), (0.84, 0.83, 0.83)]


@dataclass(frozen=True, eq=False)
class Room:
    name: str
    bounds: Floats
    """The space inside its walls."""


@dataclass(frozen=True, eq=False)
class Doorway:
    rooms: tuple[str, str]
    bounds: Floats
    """The opening in the wall."""


def lay_out(rng: Generator, count: int) -> tuple[list[Room], list[Doorway]]:
    """Each room after the first opens off an earlier one, so all are connected."""
    names = list(ROOM_SIDES)[:count]
    rooms = [Room(names[0], np.array([(0, 0, 0), _room_size(rng, names[0])]))]
    doorways: list[Doorway] = []
    while len(rooms) < count:
        parent = rooms[rng.integers(len(rooms))]
        room, doorway = _annex(rng, parent, names[len(rooms)])
        if parent.name != "bathroom" and not overlaps(room.bounds, [r.bounds for r in rooms], WALL - 1e-6):
            rooms.append(room)
            doorways.append(doorway)
    return rooms, doorways


def _room_size(rng: Generator, name: str) -> Floats:
    return np.append(rng.uniform(*ROOM_SIDES[name], 2).round(1), CEILING)


def _annex(rng: Generator, parent: Room, name: str) -> tuple[Room, Doorway]:
    size = _room_size(rng, name)
    across, beyond, flush_with_end = rng.integers(2, size=3)
    along = 1 - across
    start, end = parent.bounds
    low = np.zeros(3)
    low[across] = end[across] + WALL if beyond else start[across] - WALL - size[across]
    low[along] = end[along] - size[along] if flush_with_end else start[along]
    opening = np.array([(0, 0, 0), (0, 0, DOOR_HEIGHT)])
    opening[:, across] = (end[across] if beyond else start[across] - WALL) + np.array([0, WALL])
    shared = max(low[along], start[along]), min(low[along] + size[along], end[along])
    opening[:, along] = rng.uniform(shared[0] + 0.3, shared[1] - 0.3 - DOOR_WIDTH) + np.array([0, DOOR_WIDTH])
    return Room(name, np.array([low, low + size])), Doorway((parent.name, name), opening)


def walls(room: Room, doorways: Sequence[Doorway]) -> list[Floats]:
    """The room's own half of each of its walls, as boxes that leave the doorways open."""
    boxes = []
    for across, side in np.ndindex(2, 2):
        along = 1 - across
        wall = grown(room.bounds, WALL / 2)
        wall[1 - side, across] = room.bounds[side, across]
        openings = [door.bounds for door in doorways if overlaps(door.bounds, [wall], -1e-6)]
        for opening in sorted(openings, key=lambda bounds: float(bounds[0, along])):
            before, lintel = wall.copy(), wall.copy()
            before[1, along], wall[0, along] = opening[:, along]
            lintel[:, along], lintel[0, 2] = opening[:, along], DOOR_HEIGHT
            boxes += [before, lintel]
        boxes.append(wall)
    return boxes


def shell(rng: Generator, room: Room, doorways: Sequence[Doorway]) -> list[Part]:
    """The room's floor, ceiling and painted walls."""
    tiled = room.name in ("kitchen", "bathroom")
    red, green, blue = np.multiply((0.74, 0.72, 0.68) if tiled else (0.72, 0.57, 0.4), rng.uniform(0.8, 1.1))
    paint = Material(_PAINTS[rng.integers(len(_PAINTS))], "tiles" if room.name == "bathroom" else "plain")
    floor, ceiling = grown(room.bounds, WALL / 2), grown(room.bounds, WALL / 2)
    floor[:, 2], ceiling[:, 2] = (-WALL, 0), (CEILING, CEILING + WALL)
    slabs = [(Material((red, green, blue), "tiles" if tiled else "planks"), floor)]
    slabs += [(Material((0.9, 0.9, 0.88), glows=True), ceiling), *((paint, w) for w in walls(room, doorways))]
    return [box(m, tuple(high - low), (*(low + high)[:2] / 2, low[2])) for m, (low, high) in slabs]


def grown(bounds: Floats, margin: float) -> Floats:
    """A box widened by `margin` on its four sides."""
    return bounds + np.outer((-margin, margin), (1, 1, 0))


def overlaps(bounds: Floats, others: Sequence[Floats], margin: float = 0.0) -> bool:
    """Whether a box, widened by `margin`, cuts into any of `others`. Resting on one does not count."""
    low, high = grown(bounds, margin)
    boxes = np.reshape(others, (-1, 2, 3))
    return bool(((low < boxes[:, 1] - 1e-9) & (boxes[:, 0] < high - 1e-9)).all(axis=1).any())
