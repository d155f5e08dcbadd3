"""Whether a task's asked state holds, and how it is said."""

import numpy as np

from qsr.acting.tasks.steps import Task
from qsr.acting.tasks.world import BESIDE, World
from qsr.geometry.arrays import Floats
from qsr.scene.holding import ASKER, HELD_BY

_SAME_PLACE = 0.1


def is_achieved(world: World, task: Task) -> bool:
    """For `hold` and `put`. Anywhere counts as aside."""
    row = world.row(task.object)
    holder = world.items[row].attributes.get(HELD_BY)
    if task.kind == "hold":
        return world.held == row
    if task.where == "asker" or holder:
        return task.where == "asker" and holder == ASKER
    if task.where == "room":
        return world.items[row].room == task.text
    if task.where == "floor":
        return world.is_on_floor(row)
    if task.where == "aside":
        return True
    if task.where == "partway":
        return bool(np.linalg.norm(world.xy[row] - world.from_map(task.way[-1])[:2]) < _SAME_PLACE)
    if task.target is None:
        return bool(np.linalg.norm(world.center(row) - world.from_map(task.spot or (0, 0, 0))) < _SAME_PLACE)
    target = world.row(task.target)
    if task.where == "next_to":
        support = world.support(target)
        is_level = world.is_on_floor(row) or (support is not None and world.support(row) == support)
        return is_level and world.gap(row, target) <= BESIDE
    if not world.solid[target] or world.physique.is_open(world.items[target]):  # A rug, or a bin.
        is_over = world.distances(world.xy[[row]], [target])[0, 0] == 0
        return bool(is_over and world.low[target] - 0.1 < world.low[row] < world.high[target] + 0.06)
    return row in world.loads(target)


def release_point(world: World, center: Floats, container: int | None) -> Floats:
    """Where the hand lets go of a thing that ends at `center`."""
    if container is None or not world.physique.is_open(world.items[container]):
        return center
    return np.append(center[:2], max(center[2], world.high[container]))


def wording(world: World, task: Task) -> str:
    """Such as "on the table (id 3)"."""
    if task.where in ("on", "in", "next_to"):
        return f"{task.where.replace('_', ' ')} {world.name(world.row(task.target))}"
    words = {"room": f"in the {task.text}", "floor": "on the floor", "asker": "in your hands"}
    return words.get(task.where or "", task.where or "in my hand")
