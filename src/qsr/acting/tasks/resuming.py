"""What is left of an agenda, in a map that has changed since it was drawn up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from qsr.acting.tasks.steps import Task
from qsr.acting.tasks.world import World
from qsr.scene.records import ObjectId


def agendas_left(
    world: World, agenda: Sequence[Task], heirs: Mapping[ObjectId, ObjectId]
) -> Iterator[list[Task]]:
    """First with furniture bound for the end of the way that was cleared for it, and then for any."""

    def today(id: ObjectId | None) -> ObjectId | None:
        return None if id is None else heirs.get(id, id)

    tasks = [replace(task, object=today(task.object), target=today(task.target)) for task in agenda]
    held = None if world.held is None else world.items[world.held].id
    # Clearing that has not begun is planned afresh, and its undoing with it.
    untouched = {t.object for t in tasks if t.is_incidental and t.where == "aside" and t.object != held}
    tasks = [
        task
        for task in tasks
        if task.where != "partway"
        and not (task.is_incidental and (task.object in untouched or task.object not in world))
    ]
    yield tasks
    if any(task.way and not task.is_incidental for task in tasks):
        yield [task if task.is_incidental else replace(task, way=()) for task in tasks]
