"""The mapper's memory to and from a stored map, a neighbourhood at a time."""

from collections.abc import Callable

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.cells import cells_covering
from qsr.geometry.poses import transform
from qsr.mapping import leftovers
from qsr.mapping import parts as column
from qsr.mapping.instances import Instances
from qsr.mapping.nearby import Nearby
from qsr.mapping.ownership import Ownership
from qsr.mapping.parts import TILE, Parts
from qsr.mapping.reframing import level_to_map
from qsr.mapping.segments import Kind
from qsr.scene.holding import holder
from qsr.scene.records import Evidence, SceneObject
from qsr.scene.sensed import Cell
from qsr.scene.store import MapStore

_STRUCTURE = (Kind.FLOOR, Kind.WALL, Kind.CEILING)


class Stored:
    def __init__(
        self,
        store: MapStore,
        nearby: Nearby,
        parts: Parts,
        instances: Instances,
        ownership: Ownership,
        on_recall: Callable[[int, Evidence], None],
    ) -> None:
        self._store, self._nearby, self._parts = store, nearby, parts
        self._instances, self._ownership, self._on_recall = instances, ownership, on_recall
        self.leftovers = leftovers.Leftovers()
        self._unread = set(store.scene.objects)
        self._read_cells: set[Cell] = set()

    def recall(self, bounds: Floats) -> list[Cell]:
        """Load what is stored in and around (2, 3) bounds, and return those cells."""
        low, high = bounds[0] - 1, bounds[1] + 1
        cells = cells_covering(low, high, TILE)
        if unread := [cell for cell in cells if cell not in self._read_cells]:
            to_level = np.linalg.inv(level_to_map(self._store))
            for cell in unread:
                self._read_cell(cell, to_level)
            for item in self._nearby.within(
                np.min(unread, axis=0) * TILE, (np.max(unread, axis=0) + 1) * TILE
            ):
                if item.id in self._unread:
                    self.read_object(item, to_level)
        return cells

    def chunks(self, cells: set[Cell]) -> dict[tuple[str, Cell], Floats]:
        """What to store for these cells."""
        parts, chunks = self._parts, {}
        for cell in cells:
            low = np.array(cell) * TILE
            self.recall(np.array([low + 1, low + 1]))
            surfels = parts.gather([tile] if (tile := parts.tile_of(cell)) in parts else [])[0]
            for kind in _STRUCTURE:
                chunks[kind.name.lower(), cell] = surfels[surfels[:, column.KIND] == kind, column.POSITION]
            near = parts.near(low, low + TILE)
            loose = parts.gather(part for part in near if part > 0 and part not in self._ownership.owner)[0]
            points = loose[:, column.POSITION]
            points = points[(points // TILE == cell).all(axis=1)]
            chunks[leftovers.KIND, cell] = np.concatenate(
                [points, self.leftovers.chunks.get(cell, points[:0])]
            )
        to_map = level_to_map(self._store)
        return {key: transform(to_map, points.astype(float)) for key, points in chunks.items()}

    def _read_cell(self, cell: Cell, to_level: Floats) -> None:
        self._read_cells.add(cell)
        structure = [
            _surfels(transform(to_level, self._store.structure(kind.name.lower(), cell)), kind)
            for kind in _STRUCTURE
        ]
        if any(map(len, structure)):
            self._parts.put(self._parts.tile_of(cell), np.concatenate(structure))
        if len(points := self._store.structure(leftovers.KIND, cell)):
            self.leftovers.chunks[cell] = transform(to_level, points).astype(np.float32)

    def read_object(self, item: SceneObject, to_level: Floats) -> None:
        """It becomes one part that the detector has seen."""
        self._unread.discard(item.id)
        evidence, parts, instances = self._store.evidence(item.id), self._parts, self._instances
        if holder(item) or evidence is None or not len(evidence.points):
            return
        part, surfels = parts.new_id(), _surfels(transform(to_level, evidence.points), Kind.SOLID)
        surfels[:, column.COLOR] = item.color or (128, 128, 128)
        surfels[:, column.INSTANCE] = instance = instances.new()
        instances.votes[instance][item.label] = round(200 * item.confidence)
        parts.put(part, surfels)
        self._ownership.bind(item.id, (part,))
        self._on_recall(part, evidence)


def _surfels(points: Floats, kind: Kind) -> Floats:
    surfels = np.zeros((len(points), column.COLUMNS), np.float32)
    surfels[:, column.POSITION] = points
    surfels[:, column.KIND] = kind
    # So that the first sighting brings back the normal and the colour, which are not stored.
    surfels[:, column.RANGE] = column.UNKNOWN_RANGE
    surfels[:, [column.SIGHTINGS, column.BELIEF, column.INSTANCE_BELIEF, column.EXAMINED]] = 3
    return surfels
