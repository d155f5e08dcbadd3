"""What a map says about any point in space: whose surface is there."""

import numpy as np
from scipy.spatial import KDTree

from qsr.export.cloud import Points, joined, slices
from qsr.export.legend import NOTHING, STRUCTURE, numbered
from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.geometry.poses import make_pose, transform
from qsr.scene import sensed
from qsr.scene.records import Keyframe, SceneObject
from qsr.scene.scene_map import SceneMap

REACH = 0.06
"""Metres from a stored voxel's centre that are still its surface."""
_BOX_MARGIN = 0.02


def _in_box(positions: Floats, item: SceneObject, margin: float) -> Mask:
    local = transform(np.linalg.inv(make_pose(item.center, item.orientation)), positions)
    return np.asarray((np.abs(local) <= np.divide(item.size or 0, 2) + margin).all(axis=1))


def smallest_box(positions: Floats, boxes: dict[int, SceneObject], margin: float) -> Ints:
    """The key of the smallest box around each point, so that a book wins over its shelf; else `NOTHING`."""
    ids = np.full(len(positions), NOTHING, np.int32)
    if not boxes:
        return ids
    order = np.argsort(positions[:, 0])
    xs = positions[order, 0]
    sizes = {number: np.add(item.size or (0, 0, 0), 2 * margin) for number, item in boxes.items()}
    for number in sorted(boxes, key=lambda number: -sizes[number].prod()):
        item, radius = boxes[number], np.linalg.norm(sizes[number]) / 2
        rows = order[slice(*np.searchsorted(xs, [item.center[0] - radius, item.center[0] + radius]))]
        ids[rows[_in_box(positions[rows], item, margin)]] = number
    return ids


class MapPoints:
    """A map's voxels and keyframes as of one moment, in its present frame. A map that is text has none."""

    def __init__(self, scene: SceneMap) -> None:
        self.objects = numbered(scene)
        self.sensed_to_map: Floats = np.eye(4)
        self.scale_factor = 1.0
        self.keyframes: list[Keyframe] = []
        voxels: dict[int, Floats] = {}
        if scene.history is not None:
            with scene.history.reading() as database:
                self.sensed_to_map = sensed.sensed_to_map(database)
                self.scale_factor = sensed.scale_factor(database)
                self.keyframes = sensed.read_keyframes(database)
                stored = sensed.read_all_points(database)
                for kind, number in (STRUCTURE | {"clutter": NOTHING}).items():
                    voxels[number] = sensed.read_structure(database, kind, None)
            voxels |= {n: stored[key] for n, item in self.objects.items() if (key := str(item.id)) in stored}
        self.points = joined(
            [Points(each, ids=np.full(len(each), n, np.int32)) for n, each in voxels.items()]
        )
        self._boxes = {n: item for n, item in self.objects.items() if n not in voxels and item.size}
        self._tree = KDTree(self.points.positions)
        # The tree answers with one past its end where nothing is in reach.
        self._ids = np.append([] if self.points.ids is None else self.points.ids, NOTHING).astype(np.int32)

    def ids_at(self, positions: Floats) -> Ints:
        """The id of the nearest voxel in reach or, for an object that has none, of the box around."""
        ids = self._ids[self._nearest(positions)]
        boxed = smallest_box(positions, self._boxes, _BOX_MARGIN)
        return np.where((boxed != NOTHING) & (ids <= NOTHING), boxed, ids)

    def agreement(self, positions: Floats) -> float:
        """The share of points, by a sample, that lie on a mapped surface; 1 for a map without any."""
        sample = positions[:: len(positions) // 2000 + 1]
        if not len(sample) or not self._tree.n:
            return float(bool(len(sample)))
        return float(np.mean(self._nearest(sample) < self._tree.n))

    def _nearest(self, positions: Floats) -> Ints:
        rows = np.empty(len(positions), np.intp)
        for part in slices(len(positions)):
            rows[part] = self._tree.query(positions[part], distance_upper_bound=REACH)[1]
        return rows
