"""What boxes say about a room: what is near, where its walls are, and which way things face."""

from functools import cached_property

import numpy as np

from qsr.geometry.arrays import Floats, Ints, Mask
from qsr.grounding.index import SceneIndex

_MOST_PAIRS = 20_000
_HEADINGS = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])
_DEEPER_THAN_WIDE = ("bed", "toilet")


def centers(boxes: Floats) -> Floats:
    middle: Floats = (boxes[..., 0, :] + boxes[..., 1, :]) / 2
    return middle


def sizes(boxes: Floats) -> Floats:
    size: Floats = boxes[..., 1, :] - boxes[..., 0, :]
    return size


def gaps(first: Floats, second: Floats) -> Floats:
    """Along each axis, the space between two boxes; negative where they overlap."""
    return np.maximum(first[..., 0, :] - second[..., 1, :], second[..., 0, :] - first[..., 1, :])


def length(vectors: Floats) -> Floats:
    norms: Floats = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return norms


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / (length(vectors)[..., None] + 1e-9)
    return scaled


def partners(boxes: Floats, others: Floats, least: int = 3) -> Ints:
    """(N, K) indices of the `others` to compare each box with: all of them or, of many, the nearest."""
    if len(boxes) * len(others) <= _MOST_PAIRS or len(others) <= least:
        return np.broadcast_to(np.arange(len(others)), (len(boxes), len(others)))
    from scipy.spatial import KDTree  # Slow to import, and only large maps need it.

    count = min(max(least, _MOST_PAIRS // len(boxes)), len(others), 32)
    tree = KDTree(centers(others), balanced_tree=False, compact_nodes=False)
    nearest: Ints = tree.query(centers(boxes), count)[1].reshape(len(boxes), count)
    return nearest


def about(boxes: Floats, hosts: Floats) -> Mask:
    """Quickly, a superset of the boxes whose middles are over or under a host."""
    cell = max(float(sizes(hosts)[:, :2].max()), 0.5) + 0.2
    reach = hosts[:, :, :2] + [[-0.1], [0.1]]
    corners = np.stack([reach[:, [0, 0, 1, 1], 0], reach[:, [0, 1, 0, 1], 1]], axis=-1).reshape(-1, 2)
    keys, covered = (
        (points // cell).astype(np.int64) @ [1 << 32, 1] for points in (centers(boxes)[:, :2], corners)
    )
    return np.isin(keys, covered)


class Layout:
    """Walls come from objects labelled so; a map that has none has them at the bounds of each room."""

    def __init__(self, index: SceneIndex) -> None:
        self._index = index

    def room_boxes(self, rows: Ints) -> Floats:
        return self._index.room_boxes(self._index.room_of(rows))

    @cached_property
    def _walls(self) -> Floats:
        rows = [self._index.labelled(label)[0] for label in self._index.labels.answering("wall")]
        return self._index.boxes(np.concatenate([np.zeros(0, np.intp), *rows]))

    def clearances(self, rows: Ints) -> Floats:
        """(N, 4): how far from each box the next wall is, towards +x, -x, +y and -y."""
        boxes, room = self._index.boxes(rows), self.room_boxes(rows)
        clear = np.stack(
            [room[:, 1, :2] - boxes[:, 1, :2], boxes[:, 0, :2] - room[:, 0, :2]], axis=2
        ).reshape(-1, 4)
        if not len(self._walls):
            return clear
        walls = self._walls[partners(boxes, self._walls, least=6)]
        between, offsets = gaps(boxes[:, None], walls), centers(walls) - centers(boxes)[:, None]
        for side, (axis, sign) in enumerate([(0, 1), (0, -1), (1, 1), (1, -1)]):
            across = sizes(walls)[..., axis] < sizes(walls)[..., 1 - axis]
            faces = across & (sign * offsets[..., axis] > 0) & (between[..., 1 - axis] < 0.1)
            clear[:, side] = np.minimum(
                clear[:, side], np.where(faces, between[..., axis].clip(0), np.inf).min(axis=1)
            )
        return clear

    def backs(self, rows: Ints) -> Floats:
        """(N, 2): the way that one looks to face each object's front: towards the wall behind it."""
        boxes = self._index.boxes(rows)
        size = sizes(boxes)[:, :2] + 0.05
        thinness = np.tanh(1.5 * np.log(size[:, ::-1] / size))
        is_a, objects = self._index.vocabulary.is_a, self._index.objects
        labels = [objects[row].label for row in rows.tolist()]
        lengthwise = {label for label in set(labels) if any(is_a(label, name) for name in _DEEPER_THAN_WIDE)}
        thinness[[label in lengthwise for label in labels]] *= -1
        outward = unit((centers(boxes) - centers(self.room_boxes(rows)))[:, :2])
        evidence = (
            1.5 * np.exp(-self.clearances(rows) / 0.5)
            + 0.8 * thinness.repeat(2, axis=1)
            + 0.5 * outward @ _HEADINGS.T
        )
        return unit(np.exp(4 * evidence) @ _HEADINGS)

    def facing_group(self, rows: Ints) -> Floats:
        """(2,): the way that a person looks at these objects from the room, to see them side by side."""
        points = centers(self._index.boxes(rows))[:, :2]
        outward = points.mean(axis=0) - centers(self.room_boxes(rows[:1]))[0, :2]
        look = unit(self.backs(rows).mean(axis=0) + 0.7 * outward / (length(outward) + 0.5))
        if len(rows) > 1:
            spreads, directions = np.linalg.eigh(np.cov(points.T))
            if spreads[1] > max(4 * spreads[0], 0.004):
                across: Floats = directions[:, 0] * np.sign(directions[:, 0] @ look + 1e-9)
                return across
        return look
