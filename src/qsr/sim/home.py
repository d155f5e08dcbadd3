"""A seeded home and the exact truth about it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.sim.floorplan import ROOM_SIDES, Doorway, Room, lay_out, shell, walls
from qsr.sim.furnishing import furnish
from qsr.sim.objects import HomeObject
from qsr.sim.shapes import Part, hull
from qsr.sim.space import distances

MIN_SIGHTINGS = 3


@dataclass(frozen=True, eq=False)
class Home:
    """Metres, z up, the floor at 0. To change a home, `dataclasses.replace` its `objects`."""

    seed: int
    rooms: tuple[Room, ...]
    doorways: tuple[Doorway, ...]
    objects: tuple[HomeObject, ...]
    structure: tuple[Part, ...]
    """Walls, floors and ceilings."""

    def clearance(self, points: Floats) -> Floats:
        """The distance, seen from above, from (..., 2) points to the nearest wall or object; 0 outdoors."""
        boxes = [wall for room in self.rooms for wall in walls(room, self.doorways) if wall[0, 2] == 0]
        nearest = distances(points, boxes + [thing.bounds for thing in self.objects]).min(axis=-1)
        floors = [room.bounds for room in self.rooms] + [doorway.bounds for doorway in self.doorways]
        return np.where(distances(points, floors).min(axis=-1) < 1e-9, nearest, 0)

    def truth(self, frames_seen: Mapping[int, int] | None = None) -> dict[str, Any]:
        """The contents of a `truth.json`, given the number of frames that showed each id (default: list all).

        Things that were only glimpsed are `unlabelled`: finding one is neither demanded nor wrong.
        """
        objects, unlabelled = [], []
        for thing in self.objects:
            seen = None if frames_seen is None else frames_seen.get(thing.id, 0)
            entry = {"id": thing.id, "label": thing.label, **_extent(thing.bounds), "frames_seen": seen}
            if seen is None or seen >= MIN_SIGHTINGS:
                objects.append(entry | {"color_name": thing.color, "room": thing.room})
            elif seen:
                unlabelled.append(entry | {"label": "undefined"})
            if seen != 0:
                extras = [_extent(hull(extra, thing.pose)) for extra in thing.model.extras]
                unlabelled += [entry | {"label": "undefined"} | extent for extent in extras]
        spare_id = max((thing.id for thing in self.objects), default=0) + 1
        unlabelled = [entry | {"id": number} for number, entry in enumerate(unlabelled, spare_id)]
        return {"complete": True, "objects": objects, "unlabelled": unlabelled}


def make_home(seed: int, rooms: int = 3) -> Home:
    """The first `rooms` of: living room, kitchen, bedroom, bathroom, office."""
    if seed < 0:
        raise InputError(f"a home's seed must be 0 or more, not {seed}")
    if not 1 <= rooms <= len(ROOM_SIDES):
        raise InputError(f"a home has 1 to {len(ROOM_SIDES)} rooms, not {rooms}")
    rng = np.random.default_rng(seed)
    plan, doorways = lay_out(rng, rooms)
    objects: list[HomeObject] = []
    for room in plan:
        objects += furnish(rng, room, doorways, first_id=len(objects) + 1)
    structure = [part for room in plan for part in shell(rng, room, doorways)]
    return Home(seed, tuple(plan), tuple(doorways), tuple(objects), tuple(structure))


def _extent(bounds: Floats) -> dict[str, list[float]]:
    return {
        "center": bounds.mean(axis=0).round(4).tolist(),
        "size": (bounds[1] - bounds[0]).round(4).tolist(),
    }
