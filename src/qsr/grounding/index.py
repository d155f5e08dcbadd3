"""A map's objects as arrays, by label and by room, kept current at the cost of what changed."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from qsr.geometry.arrays import Floats, Ints
from qsr.geometry.boxes import hull
from qsr.grounding.labels import LabelIndex
from qsr.scene.extents import object_corners
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap
from qsr.scene.vocabulary import Vocabulary
from qsr.scene.words import split_words

_LEAST_RUNNER_UP = 0.05
_ROW = np.dtype(
    [
        ("box", float, (2, 3)),
        ("color", np.float32, 3),
        ("room", np.intp),
        ("confidence", float),
        ("used", bool),
    ]
)


class SceneIndex:
    """Each object has a row. Boxes are low and high corners on axes with z up and x along most furniture."""

    def __init__(self, scene: SceneMap, vocabulary: Vocabulary) -> None:
        self.scene, self.vocabulary = scene, vocabulary
        self.labels = LabelIndex(vocabulary)
        # Read before the objects, so that a change made meanwhile by another thread is indexed next time.
        self.revision = scene.revision
        objects = list(scene)
        self.axes = _axes(scene.up, objects[:2000])
        """Rows of the rotation from the map's frame."""
        self.objects: dict[int, SceneObject] = {}
        self.row_of: dict[ObjectId, int] = {}
        self.rooms = {"": 0}
        """A number for each room's name; 0 stands for none."""
        self._table = np.zeros(len(objects), _ROW)
        self._free = list(range(len(objects)))[::-1]
        self._chances: defaultdict[str, dict[int, float]] = defaultdict(dict)
        self._labelled: dict[str, tuple[Ints, Floats]] = {}
        self._members: defaultdict[int, set[int]] = defaultdict(set)
        self._room_boxes, self._stale_rooms = np.zeros((0, 2, 3)), set[int]()
        self._room_names: defaultdict[str, set[int]] = defaultdict(set)
        self._add(objects)

    def catch_up(self) -> bool:
        """Index what changed. False when the map cannot tell, and a new index is needed."""
        revision = self.scene.revision
        changed = self.scene.changed_since(self.revision)
        if changed is None:
            return False
        current = {item.id: item for id in changed if (item := self.scene.objects.get(id))}
        for id in changed | current.keys():
            self._remove(id)
        self._add(list(current.values()))
        self.revision = revision
        return True

    def boxes(self, rows: Ints) -> Floats:
        """(..., 2, 3)."""
        boxes: Floats = self._table["box"][rows]
        return boxes

    def colors(self, rows: Ints) -> Floats:
        """(N, 3) sRGB, NaN where unknown."""
        colors: Floats = self._table["color"][rows]
        return colors

    def room_of(self, rows: Ints) -> Ints:
        rooms: Ints = self._table["room"][rows]
        return rooms

    def confidences(self, rows: Ints) -> Floats:
        confidences: Floats = self._table["confidence"][rows]
        return confidences

    def within(self, row: int, reach: float) -> Ints:
        """The rows whose boxes come this near to that row's, along every axis."""
        boxes = self._table["box"]
        low, high = boxes[row] + [[-reach], [reach]]
        near = np.flatnonzero((boxes[:, 0, 0] < high[0]) & (boxes[:, 1, 0] > low[0]) & self._table["used"])
        return np.extract(np.all((boxes[near, 0] < high) & (boxes[near, 1] > low), axis=1), near)

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(self._table["used"])

    @property
    def label_names(self) -> list[str]:
        return list(self._chances)

    def labelled(self, label: str) -> tuple[Ints, Floats]:
        """The rows that may have this label, and how likely each is to."""
        if label not in self._labelled:
            chances = self._chances.get(label, {})
            self._labelled[label] = np.fromiter(chances, np.intp), np.fromiter(chances.values(), float)
        return self._labelled[label]

    def rooms_called(self, name: str) -> list[int]:
        """The name "bedroom" fits "bedroom 2" and "master bedroom" too."""
        return sorted(room for room in self._room_names.get(name.replace(" ", ""), ()) if self._members[room])

    def room_boxes(self, rooms: Ints) -> Floats:
        """The hull of each room's objects."""
        if len(self._room_boxes) < len(self.rooms):
            self._room_boxes = np.resize(self._room_boxes, (2 * len(self.rooms), 2, 3))
        for room in self._stale_rooms:
            if members := self._members[room]:
                self._room_boxes[room] = hull(self.boxes(np.fromiter(members, np.intp)).reshape(-1, 3))
        self._stale_rooms.clear()
        return self._room_boxes[rooms]

    def _add(self, objects: Sequence[SceneObject]) -> None:
        if not objects:
            return
        if len(objects) > len(self._free):
            size = len(self._table)
            self._table = np.concatenate([self._table, np.zeros(size + len(objects), _ROW)])
            self._free += range(len(self._table) - 1, size - 1, -1)
        rows = [self._free.pop() for _ in objects]
        self._table["box"][rows] = hull(object_corners(objects) @ self.axes.T)
        self._table["color"][rows] = [item.color or (np.nan,) * 3 for item in objects]
        self._table["room"][rows] = rooms = [self._room_number(item.room or "") for item in objects]
        self._table["confidence"][rows] = [_counted_labels(item)[item.label] for item in objects]
        self._table["used"][rows] = True
        self._stale_rooms.update(rooms)
        for row, room, item in zip(rows, rooms, objects, strict=True):
            self.objects[row], self.row_of[item.id] = item, row
            self._members[room].add(row)
            for label, chance in _counted_labels(item).items():
                self.labels.add(label)
                self._chances[label][row] = chance
                self._labelled.pop(label, None)

    def _remove(self, id: ObjectId) -> None:
        if (row := self.row_of.pop(id, None)) is None:
            return
        room = int(self._table["room"][row])
        self._table["used"][row] = False
        self._free.append(row)
        self._members[room].discard(row)
        self._stale_rooms.add(room)
        for label in _counted_labels(self.objects.pop(row)):
            del self._chances[label][row]
            self._labelled.pop(label, None)
            if not self._chances[label]:
                del self._chances[label]
                self.labels.discard(label)

    def _room_number(self, name: str) -> int:
        if name not in self.rooms:
            self.rooms[name] = len(self.rooms)
            for alternative in (name, *name.split("/")):
                words = split_words(alternative)
                kind = [word for word in words if not word.isdigit()]
                ends = [kind[-1:]] if kind[-1:] not in (["room"], ["area"]) else []
                # "Room 2" must not claim the word in "the middle of the room".
                for spelling in (words, kind, *ends) if kind != ["room"] else (words,):
                    self._room_names["".join(spelling)].add(self.rooms[name])
        return self.rooms[name]


def _counted_labels(item: SceneObject) -> dict[str, float]:
    if "label" in item.pinned:  # A person's word outweighs what the mapper thought.
        kinds = (label for label, chance in item.alternatives.items() if chance >= 1)  # "Bob" is a chair
        return dict.fromkeys((*kinds, item.label), 1.0)
    runners_up = {label: chance for label, chance in item.alternatives.items() if chance >= _LEAST_RUNNER_UP}
    return {**runners_up, item.label: min(max(item.confidence, 0.01), 1.0)}


def _axes(up: Sequence[float], sample: Sequence[SceneObject]) -> Floats:
    """Level axes along which most boxes lie, so that their hulls stay tight."""
    z = np.array(up) / np.linalg.norm(up)
    x = np.cross(np.eye(3)[1 if abs(z[1]) < 0.9 else 2], z)
    level = np.array([x := x / np.linalg.norm(x), np.cross(z, x), z])
    corners = object_corners(sample) @ level.T
    edges = corners[:, [1, 2, 4], :2] - corners[:, :1, :2]
    sides = edges[..., 0] + 1j * edges[..., 1]
    turn = np.angle(np.sum(np.abs(sides) * np.exp(4j * np.angle(sides)))) / 4
    cosine, sine = np.cos(turn), np.sin(turn)
    axes: Floats = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]]) @ level
    return axes
