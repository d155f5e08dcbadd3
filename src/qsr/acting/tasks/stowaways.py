"""Things on a table's top that the mapper has taken for a part of it, or for no object at all."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fclusterdata

from qsr.acting.tasks.effects import AUTHOR
from qsr.acting.tasks.world import World
from qsr.geometry.arrays import Floats
from qsr.geometry.cells import one_per_cell
from qsr.geometry.fitting import UprightBox
from qsr.mapping.entries import box_fields
from qsr.scene.operations import Add, Edit, Operation
from qsr.scene.reasons import CARRIED
from qsr.scene.records import SceneObject
from qsr.scene.store import MapStore

_FLAT_TOPPED = ("table", "desk", "nightstand", "dresser", "cabinet", "stand", "stool", "ottoman", "box")
_COLUMN, _RISE, _APART = 0.05, 0.04, 0.06
_FEWEST_POINTS = 8
_HIGHEST = 0.5


def add_stowaways(store: MapStore, world: World, row: int) -> None:
    """Make each an object of its own, so that it is cleared away like any load. The map's z must be up."""
    item = world.items[row]
    if (evidence := store.evidence(item.id)) is None or not world.physique.is_a(item, *_FLAT_TOPPED):
        return
    if not len(own := evidence.points):
        return
    top = _top(own)
    points = np.vstack([own, store.structure("clutter")])
    points = points[(points[:, 2] > top + _RISE) & (points[:, 2] < top + _HIGHEST)]
    local = np.abs((points[:, :2] - world.xy[row]) @ world.sides[row].T)
    points = points[(local < world.half[row] - 0.03).all(axis=1)]
    others = [other for other in world.around(row, world.xy[[row]], top) if world.high[other] > top]
    points = points[(world.distances(points[:, :2], others) > 0.04).all(axis=1)]
    if len(points) < _FEWEST_POINTS:
        return
    groups = fclusterdata(points, _APART, "distance")
    clumps = [points[groups == group] for group in np.unique(groups)]
    clumps = [one for one in clumps if len(one) >= _FEWEST_POINTS and one[:, 2].min() < top + 3 * _RISE]
    if not clumps:
        return
    rest = own[own[:, 2] <= top + _RISE]
    height = top - world.low[row]
    lowered = {
        "center": (*item.center[:2], top - height / 2),
        "size": (*(item.size or (0, 0))[:2], height),
    }
    operations: list[Operation] = [Edit(item.id, lowered, CARRIED)]
    surfaces = {item.id: replace(evidence, points=rest)}
    for clump in clumps:
        whole = np.vstack([clump, np.column_stack([clump[:, :2], np.full(len(clump), top)])])
        fields = box_fields(UprightBox.around(whole), np.eye(4))
        new = SceneObject(id=store.new_id(), label="object", confidence=0.1, room=item.room, **fields)
        operations.append(Add(new, CARRIED))
        surfaces[new.id] = replace(evidence, points=clump, embedding=None, thumbnail=b"", views=())
    store.commit(operations, author=AUTHOR, evidence=surfaces)


def _top(points: Floats) -> float:
    """The height that most of its columns end at."""
    highest_first = points[np.argsort(-points[:, 2])]
    return float(np.median(highest_first[one_per_cell(highest_first * (1, 1, 0), _COLUMN), 2]))
