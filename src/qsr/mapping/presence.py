"""Whether the map's objects are still there. Only depth that goes through an object's place says no."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from qsr.geometry.arrays import Floats, Ints
from qsr.geometry.boxes import corners, hull
from qsr.geometry.poses import transform
from qsr.mapping.nearby import Nearby
from qsr.mapping.pieces import to_lab
from qsr.mapping.reframing import level_to_map
from qsr.mapping.view import CONTRAST_WEIGHTS, View, depth_tolerance
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import Vocabulary

_LEAST_VIEWS = 2
_PROBES = 200
_MOST_WATCHED = 5000


@dataclass
class _Watch:
    item: SceneObject
    points: Floats
    """Of its surface, in level coordinates; none for an object known as a box or a point."""
    misses: Ints
    """For each point: views in a row that went through it, or -1 if the last one found it."""
    empty_views: int = 0
    recolored_views: int = 0


class Presence:
    def __init__(self, store: MapStore, nearby: Nearby, vocabulary: Vocabulary) -> None:
        self._store, self._nearby, self._vocabulary = store, nearby, vocabulary
        self._watches: dict[ObjectId, _Watch] = {}
        self._seen: dict[ObjectId, float] = {}
        self.suspects = False
        """Whether the last view was the first to go through some object."""

    @property
    def _world_to_level(self) -> Floats:
        return np.linalg.inv(level_to_map(self._store))

    def check(self, view: View) -> tuple[list[SceneObject], list[SceneObject]]:
        """The objects that this view shows to have gone, and those whose surface now has another colour."""
        if view.estimated:
            return [], []
        gone, recolored, self.suspects = [], [], False
        for item in self._nearby.within(*view.reach):
            watch = self._watch(item)
            if self._surface_has_gone(watch, view) if len(watch.points) else self._box_is_empty(watch, view):
                gone.append(self._watches.pop(item.id).item)
            elif watch.recolored_views == _LEAST_VIEWS:
                watch.recolored_views += 1
                recolored.append(item)
        return gone, recolored

    def take_sightings(self) -> dict[ObjectId, float]:
        """The stamp at which each object's surface was last found, of those found since the last call."""
        seen, self._seen = self._seen, {}
        return seen

    def occupied_boxes(self, view: View) -> dict[ObjectId, bool]:
        """Whether something is in the place of each object without points that the view shows."""
        return {
            item.id: not empty
            for item in self._nearby.within(*view.reach)
            if not len(self._watch(item).points)
            and (empty := _looks_through(view, *self._core(item))) is not None
        }

    def _watch(self, item: SceneObject) -> _Watch:
        watch = self._watches.pop(item.id, None)
        if watch is None or watch.item != item:
            evidence = self._store.evidence(item.id)
            points = transform(self._world_to_level, evidence.points if evidence else np.empty((0, 3)))
            if len(points) and np.ptp(points[:, 2]) > 0.06:
                # The foot of a thing that has gone still matches what it stood on.
                points = points[points[:, 2] > points[:, 2].min() + 0.03]
            points = points[:: len(points) // _PROBES + 1]
            watch = _Watch(item, points, np.zeros(len(points), np.intp))
        self._watches[item.id] = watch
        if len(self._watches) > _MOST_WATCHED:
            del self._watches[next(iter(self._watches))]
        return watch

    def _surface_has_gone(self, watch: _Watch, view: View) -> bool:
        sighting = view.sight(watch.points)
        if not len(sighting.index):
            return False
        through = view.sees_through(sighting)
        found = (np.abs(sighting.gap) < 1) & ~through
        # Near what it stood on or against, the background alone would pass for the object.
        touched = found & (sighting.gap < 0.4)
        missed = sighting.index[through]
        watch.misses[missed] = np.maximum(watch.misses[missed], 0) + 1
        watch.misses[sighting.index[touched]] = -1
        if touched.sum() > max(5, 0.25 * len(watch.points), 3 * through.sum()):
            self._seen[watch.item.id] = view.stamp
        if found.sum() > max(10, 0.4 * len(watch.points)) and watch.item.color and not view.is_grey:
            colors = view.small_color.reshape(-1, 3)[sighting.pixel[found]].astype(np.float32)
            differences = (to_lab(colors) - to_lab(np.array(watch.item.color))) * CONTRAST_WEIGHTS
            alike = np.mean(np.linalg.norm(differences, axis=1) < 25)
            watch.recolored_views = watch.recolored_views + 1 if alike < 0.05 else 0
        self.suspects |= bool(np.count_nonzero(watch.misses[missed] == 1) > 0.5 * len(watch.points))
        lost = np.count_nonzero(watch.misses >= _LEAST_VIEWS)
        return bool(lost >= max(3, 0.25 * len(watch.points), 1.2 * np.count_nonzero(watch.misses < 0)))

    def _box_is_empty(self, watch: _Watch, view: View) -> bool:
        box_to_level, half = self._core(watch.item)
        verdict = _looks_through(view, box_to_level, half)
        if verdict is not None:
            watch.empty_views = watch.empty_views + 1 if verdict else 0
            self.suspects |= watch.empty_views == 1
        return watch.empty_views >= _LEAST_VIEWS

    def _core(self, item: SceneObject) -> tuple[Floats, Floats]:
        """The pose and half sides of a box that the object must show in, and its neighbours should not."""
        pose = np.eye(4)
        pose[:3, 3] = transform(self._world_to_level, np.array(item.center))
        if item.size is None or not any(item.size):
            # The middle of a table is air, so the box reaches up to where such a thing has its top.
            term = self._vocabulary.find_head(item.label)
            height = float(np.clip(0.6 * term.height[1], 0.2, 0.8)) if term else 0.5
            pose[2, 3] += height / 2
            return pose, np.array([0.15, 0.15, height / 2])
        pose[:3, :3] = self._world_to_level[:3, :3] @ Rotation.from_quat(item.orientation).as_matrix()
        size, upward = np.array(item.size), np.abs(pose[2, :3]).argmax()
        half = np.maximum(0.3 * size, 0.06)
        half[upward] = 0.35 * size[upward] + 0.02
        pose[2, 3] += 0.15 * size[upward] + 0.02
        return pose, half


def _looks_through(view: View, box_to_level: Floats, half: Floats) -> bool | None:
    """Whether the view finds this box empty; None if too much of it is hidden, unseen or unmeasured."""
    local = view.to_camera(transform(box_to_level, corners((0, 0, 0), 2 * half)))
    if local[:, 2].min() < 0.2:
        return None
    wanted = hull(view.camera.project(local))
    low, high = wanted.clip(0, [view.camera.width - 1, view.camera.height - 1])
    if np.prod(high - low) < 0.8 * np.prod(wanted[1] - wanted[0]):
        return None
    step = max(1, int(np.sqrt(np.prod(high - low) / 2500)))
    u, v = np.mgrid[int(low[0]) : int(high[0]) + 1 : step, int(low[1]) : int(high[1]) + 1 : step].reshape(
        2, -1
    )
    camera_to_box = np.linalg.inv(box_to_level) @ view.camera_to_level
    rays = (
        np.column_stack([u, v, np.ones(len(u))])
        @ (camera_to_box[:3, :3] @ np.linalg.inv(view.camera.matrix)).T
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        faces = (np.array([-half, half])[:, None] - camera_to_box[:3, 3]) / rays
    enters, leaves = faces.min(axis=0).max(axis=1), faces.max(axis=0).min(axis=1)
    crossing = enters < leaves
    if crossing.sum() < 12:
        return None
    depth, enters, leaves = view.depth[v, u][crossing], enters[crossing], leaves[crossing]
    through = depth > leaves + depth_tolerance(leaves)
    inside = ~through & (depth > enters - half.max() - depth_tolerance(enters)) & (depth > 0)
    if inside.mean() > 0.3:
        return False
    return True if through.mean() > 0.85 and inside.mean() < 0.03 else None
