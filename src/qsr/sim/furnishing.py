"""What goes into each room, and where."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from qsr.geometry.arrays import Floats
from qsr.sim.floorplan import Doorway, Room, grown, overlaps, walls
from qsr.sim.objects import HomeObject, upright
from qsr.sim.space import ROBOT_RADIUS, distances, floor_grid
from qsr.sim.things.catalog import make_thing


@dataclass(frozen=True)
class _Contents:
    always: tuple[str, ...]
    maybe: tuple[str, ...]
    hung: tuple[str, ...]


_ROOMS = {
    "living room": _Contents(
        ("sofa", "tv stand", "plant"),
        ("armchair", "bookshelf", "floor lamp", "ball"),
        ("picture", "picture", "clock"),
    ),
    "kitchen": _Contents(("table", "counter", "refrigerator"), ("trash can", "plant"), ("clock", "picture")),
    "bedroom": _Contents(
        ("bed",), ("dresser", "chair", "plant", "floor lamp", "ball"), ("picture", "picture")
    ),
    "bathroom": _Contents(("toilet", "sink"), ("bathtub", "trash can", "plant"), ()),
    "office": _Contents(
        ("desk", "bookshelf"), ("armchair", "trash can", "plant", "floor lamp"), ("picture", "clock")
    ),
}
# A piece's companions: their kind, the side that they stand on, the gap in metres and their turn in degrees.
_COMPANIONS = {
    "sofa": [("coffee table", (0, -1), 0.45, 0)],
    "table": [("chair", (-1, 0), 0.04, 90), ("chair", (1, 0), 0.04, -90), ("chair", (0, 1), 0.04, 0)],
    "counter": [("stove", (1, 0), 0.03, 0)],
    "bed": [("nightstand", (-1, 0), 0.08, 0), ("nightstand", (1, 0), 0.08, 0)],
    "desk": [("chair", (0, -1), 0.1, 160)],
}
# What stands on a piece, and how often. The first is placed on an empty surface, so it always fits.
_ON_TOP = {
    "sofa": {"cushion": 0.9},
    "tv stand": {"tv": 1.0},
    "coffee table": {"book": 0.8, "mug": 0.8, "vase": 0.4},
    "table": {"bowl": 0.9, "mug": 1.0, "bottle": 0.7, "vase": 0.3},
    "kitchen counter": {"microwave": 1.0, "bottle": 0.7, "mug": 0.6, "bowl": 0.4},
    "nightstand": {"table lamp": 0.7, "book": 0.4},
    "dresser": {"vase": 0.8, "book": 0.4},
    "desk": {"laptop": 1.0, "table lamp": 0.6, "mug": 0.8, "book": 0.6},
}
_SQUARE_ON = {"tv", "microwave", "cushion"}
_TRIES = 40


def furnish(rng: Generator, room: Room, doorways: Sequence[Doorway], first_id: int) -> list[HomeObject]:
    """The room's objects, numbered from `first_id`."""
    contents = _ROOMS[room.name]
    while True:  # An unlucky first piece can leave no place for the rest; the rooms are big enough for most.
        plan = _Arrangement(rng, room, doorways, first_id)
        if all(plan.stand(kind) for kind in contents.always):
            break
    for kind in contents.maybe:
        if rng.random() < 0.8:
            plan.stand(kind)
    for support in list(plan.objects):
        for kind, chance in _ON_TOP.get(support.label, {}).items():
            if rng.random() < chance:
                plan.put(kind, support)
    for kind in contents.hung:
        plan.hang(kind)
    return plan.objects


class _Arrangement:
    """A room being filled by trying random places."""

    def __init__(self, rng: Generator, room: Room, doorways: Sequence[Doorway], first_id: int) -> None:
        self.objects: list[HomeObject] = []
        self._rng, self._room, self._first_id = rng, room, first_id
        self._doors = [door.bounds for door in doorways if room.name in door.rooms]
        self._kept_clear = [grown(door, 0.3) for door in self._doors]
        self._grid = floor_grid(room.bounds)
        self._open = distances(self._grid, [w for w in walls(room, doorways) if w[0, 2] == 0]).min(axis=-1)

    def stand(self, kind: str) -> bool:
        """Stand a piece and its companions on the floor, with their backs to a wall."""
        group = self._group(kind)
        outline = _outline(group)
        for _ in range(_TRIES):
            gap = self._rng.uniform(0.15, 0.8) if kind in ("table", "ball") else 0.04
            pose = self._by_a_wall(outline, gap, 0)
            placed = [replace(thing, pose=pose @ thing.pose) for thing in group]
            # The strip in front stays empty, so that drawers open and nothing hides behind something else.
            front = np.array([outline[0] - (0, 0.5, 0), outline[1]]) @ pose[:3, :3].T + pose[:3, 3]
            front = np.sort(front, axis=0)
            taken = [thing.bounds for thing in self.objects] + self._kept_clear
            if not overlaps(front, taken, 0.15) and self._walkable(self.objects + placed):
                self.objects += placed
                self._kept_clear.append(front)
                return True
        return False

    def put(self, kind: str, support: HomeObject) -> None:
        """Put a small thing on top of `support`, if there is room."""
        thing, surface = self._new(kind), support.model.surface
        assert surface is not None
        others = [other.bounds for other in self.objects if other is not support]
        for _ in range(_TRIES):
            yaw = 0.0 if kind in _SQUARE_ON else self._rng.uniform(-0.5, 0.5)
            low, high = replace(thing, pose=upright((0, 0, 0), yaw)).bounds[:, :2]
            half = np.array([surface.width, surface.depth]) / 2
            if (high - low > 2 * half).any():
                continue
            x, y = np.add((surface.x, surface.y), self._rng.uniform(-half - low, half - high))
            placed = replace(
                thing, pose=support.pose @ upright((x, y, surface.height), yaw), support=support.id
            )
            if not overlaps(placed.bounds, others, 0.02 if kind == "tv" else 0.07):
                self.objects.append(placed)
                return

    def hang(self, kind: str) -> None:
        thing = self._new(kind)
        taken = [grown(other.bounds, 0.15) for other in self.objects] + self._doors
        for _ in range(_TRIES):
            placed = replace(thing, pose=self._by_a_wall(thing.bounds, 0, self._rng.uniform(1.15, 1.3)))
            if not overlaps(placed.bounds, taken, 0.15):
                self.objects.append(placed)
                return

    def _new(self, kind: str, offset: int = 0) -> HomeObject:
        label, color, model = make_thing(kind, self._rng)
        number = self._first_id + len(self.objects) + offset
        return HomeObject(number, label, color, np.eye(4), self._room.name, model)

    def _group(self, kind: str) -> list[HomeObject]:
        group = [self._new(kind)]
        lead = group[0].bounds
        for companion, (right, back), gap, degrees in _COMPANIONS.get(kind, []):
            thing = self._new(companion, len(group))
            yaw = np.radians(degrees + (self._rng.uniform(-15, 15) if companion == "chair" else 0))
            own = replace(thing, pose=upright((0, 0, 0), yaw)).bounds
            position = np.zeros(3)
            if right and companion != "chair":
                position[1] = lead[1, 1] - own[1, 1]
            axis, side = (0, right) if right else (1, back)
            position[axis] = lead[int(side > 0), axis] - own[int(side < 0), axis] + side * gap
            group.append(replace(thing, pose=upright(position, yaw)))
        return group

    def _by_a_wall(self, outline: Floats, gap: float, height: float) -> Floats:
        """A random pose that puts the back of `outline` at `gap` from a wall."""
        quarter = int(self._rng.integers(4))
        low, high = self._room.bounds[:, :2]
        half_along, half_across = np.roll(high - low, quarter) / 2
        x = self._rng.uniform(0.1 - half_along - outline[0, 0], half_along - 0.1 - outline[1, 0])
        middle = upright((*(low + high) / 2, 0), quarter * np.pi / 2)
        return middle @ upright((x, half_across - gap - outline[1, 1], height))

    def _walkable(self, objects: list[HomeObject]) -> bool:
        """Whether one stretch of free floor reaches every doorway and comes near every piece."""
        gaps = distances(self._grid, [thing.bounds for thing in objects])
        regions, count = ndimage.label(np.minimum(self._open, gaps.min(axis=-1)) > ROBOT_RADIUS + 0.02)
        if not count:
            return False
        main = regions == np.bincount(regions[regions > 0]).argmax()
        doors_open = (distances(self._grid[main], self._doors).min(axis=0) < 0.1).all()
        return bool(doors_open and (gaps[main].min(axis=0) < 0.9).all())


def _outline(things: list[HomeObject]) -> Floats:
    corners = np.concatenate([thing.bounds for thing in things])
    return np.array([corners.min(axis=0), corners.max(axis=0)])
