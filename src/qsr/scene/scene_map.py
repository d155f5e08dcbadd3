"""A map in memory."""

import threading
from collections import deque
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, ValuesView
from typing import Any

from qsr.scene.history import History
from qsr.scene.object_list import objects_from_dicts
from qsr.scene.records import Axes, ObjectId, Scale, SceneObject, checked_axes

Terms = tuple[dict[str, Any], ...]

REMEMBERED_UPDATES = 4096
UNSCALED = "the map's scale is a guess, until 'qsr scale' sets it from one known length"


class SceneMap:
    """The objects of a map at one revision. Any thread may read it while another refreshes it."""

    def __init__(self, objects: Iterable[SceneObject] = (), axes: Axes | None = None) -> None:
        self.terms: Terms = ()
        """The user's own vocabulary entries that the map was built with."""
        self.pose_problem: str | None = None
        """Set while the map's positions are known not to hold in the robot's present frame."""
        self.revision = 0
        """Grows whenever an object changes, even when the map on disk is replaced by a younger one."""
        self.history: History | None = None
        """None unless the map comes from a `map.db`."""
        self._axes = axes or Axes()
        self._objects = {str(item.id): item for item in objects}
        self._aliases: dict[str, str] = {}
        self._updates: deque[tuple[int, set[ObjectId]]] = deque(maxlen=REMEMBERED_UPDATES)
        self._lock = threading.Lock()
        self._follow: Callable[[SceneMap], bool] | None = None

    @classmethod
    def from_objects(
        cls, objects: Iterable[Mapping[str, Any]], frame: str = "map", up: Iterable[float] = (0, 0, 1)
    ) -> "SceneMap":
        """A map from dicts with the fields of `SceneObject`; other keys are ignored."""
        return cls(objects_from_dicts(objects), checked_axes(frame, up))

    @property
    def frame(self) -> str:
        return self._axes.frame

    @property
    def up(self) -> tuple[float, float, float]:
        return self._axes.up

    @property
    def scale(self) -> Scale:
        return self._axes.scale

    @property
    def problem(self) -> str | None:
        """Why no robot may act on the map's positions. All that gives goals, grasps or plans asks this."""
        return UNSCALED if self.scale == "guessed" else self.pose_problem

    @problem.setter
    def problem(self, problem: str | None) -> None:
        self.pose_problem = problem

    @property
    def objects(self) -> Mapping[ObjectId, SceneObject]:
        return _ObjectsById(self)

    def __len__(self) -> int:
        return len(self._objects)

    def __iter__(self) -> Iterator[SceneObject]:
        with self._lock:
            return iter(list(self._objects.values()))

    def __repr__(self) -> str:
        return f"<SceneMap of {len(self)} objects in {self.frame!r}, revision {self.revision}>"

    def get(self, id: ObjectId) -> SceneObject | None:
        """The object with this id, or the one it was merged into."""
        key = str(id)
        with self._lock:
            while key in self._aliases:
                key = self._aliases[key]
            return self._objects.get(key)

    def refresh(self) -> bool:
        """Follow the map on disk to its newest revision, and say whether anything changed."""
        return self._follow is not None and self._follow(self)

    def changed_since(self, revision: int) -> set[ObjectId] | None:
        """Ids added, edited or removed after `revision`; None when that is too far back to tell."""
        changed: set[ObjectId] = set()
        with self._lock:
            reached = self.revision
            for start, ids in reversed(self._updates):
                if reached <= revision:
                    break
                changed |= ids
                reached = start
            return changed if reached <= revision <= self.revision else None

    def _update(self, objects: Mapping[str, SceneObject | None], aliases: Mapping[str, str], by: int) -> None:
        """For followers: replace some objects (None removes one) and advance the revision."""
        with self._lock:
            ids: set[ObjectId] = set()
            for key, new in objects.items():
                ids.update(item.id for item in (self._objects.get(key), new) if item is not None)
                self._aliases.pop(key, None)
                if new is None:
                    self._objects.pop(key, None)
                else:
                    self._objects[key] = new
            self._aliases.update(aliases)
            self._updates.append((self.revision, ids))
            self.revision += by

    def _reset(
        self, objects: dict[str, SceneObject], aliases: dict[str, str], axes: Axes, revision: int
    ) -> None:
        """For followers: become another map."""
        with self._lock:
            self._objects, self._aliases, self._axes, self.revision = objects, aliases, axes, revision
            self._updates.clear()


class _ObjectsById(Mapping[ObjectId, SceneObject]):
    """A live view whose loops run over a copy, so that a commit need not copy the map to protect them."""

    def __init__(self, scene: SceneMap) -> None:
        self._scene = scene

    def __getitem__(self, id: ObjectId) -> SceneObject:
        return self._scene._objects[str(id)]

    def __len__(self) -> int:
        return len(self._scene)

    def __iter__(self) -> Iterator[ObjectId]:
        return (item.id for item in self._scene)

    def items(self) -> ItemsView[ObjectId, SceneObject]:
        return {item.id: item for item in self._scene}.items()

    def values(self) -> ValuesView[SceneObject]:
        return {item.id: item for item in self._scene}.values()
