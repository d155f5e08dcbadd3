"""Works through an agenda. A task whose preconditions fail puts others before it, and their undoing after."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from qsr.acting.approach import NoApproach, approaches
from qsr.acting.reach import OutOfReach, every_base_pose, span
from qsr.acting.tasks.limits import against_lifting, against_moving
from qsr.acting.tasks.outcomes import is_achieved, release_point, wording
from qsr.acting.tasks.pushing import Push, best_push, holds, in_two_stages
from qsr.acting.tasks.site import Site
from qsr.acting.tasks.spots import far_apart, find_spots
from qsr.acting.tasks.steps import Action, Blocked, Fact, Objection, Step, Task
from qsr.acting.tasks.world import World
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Pose2
from qsr.scene.holding import ASKER
from qsr.scene.records import ObjectId, SceneObject

MOST_STEPS = 400
_TRIES = 8
"""Of spots on one support."""
_APART = 0.15


class Planner:
    """One attempt. It keeps away from `banned`: an object's id and a spot that did not work for it."""

    def __init__(self, site: Site, banned: Sequence[tuple[ObjectId | None, Floats]] = ()) -> None:
        self.site, self.world, self.pose = site, site.world.copy(), site.start
        self.steps: list[Step] = []
        self._banned, self._agenda = banned, list[Task]()

    def run(self, tasks: Iterable[Task], *, literally: bool = False) -> list[Step]:
        """Raises `Blocked`. `literally` finds poses and spots only, and mends no precondition."""
        self._agenda = list(tasks)
        for _ in range(MOST_STEPS):
            if not self._agenda:
                return self.steps
            task = self._agenda[0]
            for id in (task.object, task.target):
                if id is not None and id not in self.world:
                    raise Blocked("missing", id, f"The map has no object {id!r:.60}.")
            self._agenda[:1] = self._do(task, literally)
        raise Blocked("too_long", None, "The task does not end within the steps that I plan.")

    def _do(self, task: Task, literally: bool) -> list[Task]:
        """Adds the task's steps, or gives the tasks that take its place."""
        if task.kind == "say":
            self._add("report", task.object, task.text)
        elif task.kind in ("go", "show"):
            self._visit(task)
        else:
            return self._handle(task, self.world.row(task.object), literally)
        return []

    def _handle(self, task: Task, row: int, literally: bool) -> list[Task]:
        world, robot = self.world, self.site.robot
        if not literally and task.where not in ("aside", "asker") and is_achieved(world, task):
            if not self.steps and task.where != "back":
                self._add("report", task.object, f"{world.name(row).capitalize()} is there already.")
            return []
        if not literally and (held := world.held) not in (None, row):
            return [Task("put", world.items[held or 0].id, "aside"), task]
        must_lift = task.kind == "hold" or task.where in ("asker", "on", "in")
        if objection := (against_lifting if must_lift else against_moving)(world, row, robot):
            raise _blocked(objection)
        if against_lifting(world, row, robot):
            return self._push(task, row, literally)
        if not literally and (loads := world.loads(row)):
            return [*(Task("put", world.items[load].id, "aside", task.object) for load in loads), task]
        if world.held != row:
            self._pick(row)
        if task.kind == "put":
            self._hand_over(row) if task.where == "asker" else self._place(task, row)
        return []

    def _visit(self, task: Task) -> None:
        world = self.world
        if task.object is None:
            self._go_to_asker()
            return
        row = world.row(task.object)
        yaw = math.atan2(*world.sides[row, 0, ::-1])
        level = {
            "center": tuple(world.center(row).tolist()),
            "size": (*(2 * world.half[row]).tolist(), world.height(row)),
            "orientation": (0, 0, math.sin(yaw / 2), math.cos(yaw / 2)),
        }
        is_level = np.allclose(world.axes, np.eye(3))
        self._approach(world.items[row].model_copy(update={} if is_level else level), world.name(row))
        if task.kind == "show":
            self._add("look_at", task.object, f"Look at {world.name(row)}.", Fact("at", task.object))

    def _approach(self, item: SceneObject, name: str, *, is_mapped: bool = True) -> None:
        id = item.id if is_mapped else None
        try:
            found = approaches(self.site.terrain(self.world, self.pose), item)
        except NoApproach as reason:
            raise Blocked("no_path", id, f"I cannot get to {name}: {reason}.") from None
        self._go(found[0].pose, id, name)

    def _go_to_asker(self) -> None:
        if self.site.asker is not None:
            x, y = self.site.asker[:2].tolist()
            person = SceneObject(
                id=0, label="you", center=(x, y, self.world.floor + 0.9), size=(0.3, 0.3, 1.6)
            )
            self._approach(person, "you", is_mapped=False)
        elif self.site.has_start:
            self._go(self.site.origin, None, "where I started")
        else:
            self._add("go_to", None, "Go back to where I started.")
            self.pose = self.site.start

    def _pick(self, row: int) -> None:
        world, id = self.world, self.world.items[row].id
        try:
            pose = self._stand(world.center(row), world.corners([row])[0])
        except OutOfReach as reason:
            raise Blocked("out_of_reach", id, f"I cannot reach {world.name(row)}: {reason}.") from None
        self._go(pose, id, world.name(row))
        self._add("look_at", id, f"Look at {world.name(row)}.", Fact("at", id))
        needs = Fact("hand_empty"), Fact("at", id), Fact("clear", id), Fact("in_reach", id)
        self._add("pick", id, f"Pick up {world.name(row)}.", *needs, effects=(world.lifted(row),))

    def _hand_over(self, row: int) -> None:
        world, id = self.world, self.world.items[row].id
        self._go_to_asker()
        known = self.site.asker is not None or self.site.has_start
        spot = self.pose.position if self.site.asker is None else self.site.asker[:2]
        effect = world.set_at(row, np.append(spot, world.floor + 1) if known else None, ASKER)
        text = f"Hand {world.name(row)} to you."
        self._add("place", id, text, Fact("holding", id), where="asker", effects=(effect,))

    def _place(self, task: Task, row: int) -> None:
        world, id = self.world, self.world.items[row].id
        kind, reason = "no_room", "there is no room"
        for centers, support in find_spots(self.site, world, row, task, carried=True):
            if len(centers):
                kind, reason = "out_of_reach", "no free spot is within the arm's reach"
            inside = support if task.where == "in" else None
            allowed = self._allowed(id, self._near_enough(centers, inside), 2 * _APART)
            for center in islice(far_apart(allowed, _APART), _TRIES):
                body = world.corners([row])[0] + center - world.center(row)
                try:
                    pose = self._stand(release_point(world, center, inside), body)
                except OutOfReach:
                    continue
                self._set_down(task, row, center, pose)
                return
        raise Blocked(kind, id, f"I cannot put {world.name(row)} {wording(world, task)}: {reason}.")

    def _set_down(self, task: Task, row: int, center: Floats, pose: Pose2) -> None:
        world, id, effect = self.world.copy(), self.world.items[row].id, self.world.set_at(row, center)
        world.apply([effect])
        if task.where not in ("next_to", "in", "on"):
            under = _id(world, world.support(row))
            said = replace(task, where="floor" if under is None else "on", target=under)
        else:
            said = task
        place = "the spot on the floor" if said.target is None else world.name(world.row(said.target))
        self._go(pose, said.target, place)
        self._add(
            "place",
            id,
            f"Put {world.name(row)} {'back ' * (task.where == 'back')}{wording(world, said)}.",
            *(Fact(name, id) for name in ("holding", "room_for", "in_reach")),
            where=said.where,
            target=said.target,
            position=world.to_map(center),
            effects=(effect,),
        )

    def _push(self, task: Task, row: int, literally: bool) -> list[Task]:
        world, id = self.world, self.world.items[row].id
        stages = self._find_pushes(task, row, literally)
        push, height = stages[0], world.center(row)[2]
        way, *onward = (tuple(world.to_map((*corner, height)) for corner in one.way) for one in stages)
        away = [*world.loads(row), *push.blockers]
        if not literally and (away or onward):
            whole = way + (onward[0] if onward else ())
            aside = [Task("put", world.items[one].id, "aside", id, way=whole, pose=push.pose) for one in away]
            back = [return_task(world, one, None if one in push.blockers else row) for one in away[::-1]]
            first = [Task("put", id, "partway", way=way)] * len(onward)
            return [*aside, *first, replace(task, way=task.way if task.where == "aside" else whole), *back]
        self._go(push.pose, id, world.name(row))
        x, y = (push.pose.position + push.way[-1] - push.way[0]).round(3).tolist()
        self.pose = Pose2(x, y, push.pose.yaw)
        self._add(
            "move",
            id,
            f"Move {world.name(row)} {wording(world, task)}.",
            Fact("hand_empty"),
            *(Fact(name, id) for name in ("at", "clear", "in_reach", "way_clear")),
            where=task.where,
            target=task.target if task.where == "next_to" else None,
            position=way[-1],
            pose=self.pose,
            way=way,
            effects=(world.set_at(row, world.from_map(way[-1])),),
        )
        return []

    def _find_pushes(self, task: Task, row: int, literally: bool) -> Sequence[Push]:
        site, world, id = self.site, self.world, self.world.items[row].id
        if not (poses := holds(site, world, row, self.pose)):
            raise Blocked("out_of_reach", id, f"I cannot get near enough to take hold of {world.name(row)}.")
        if task.way and task.where != "aside":
            ends = world.from_map(task.way[-1:])
        else:
            groups = find_spots(site, world, row, task, carried=False)
            ends = np.concatenate([np.zeros((0, 3)), *(group.centers for group in groups)])
        ends = self._allowed(id, ends, 0.6)
        is_asked = task.where not in ("aside", "back", "partway")
        anchor = world.row(task.target) if task.where == "next_to" else None
        push = best_push(site, world, row, ends, poses, may_clear=literally or is_asked, anchor=anchor)
        # A box is too rough a guide for putting much furniture back where it was.
        is_poor = push is None or (push.blockers and site.seen)
        if (
            is_poor
            and is_asked
            and not literally
            and (stages := in_two_stages(site, world, row, ends, poses))
        ):
            return stages
        if push is None:
            kind, reason = (
                ("no_path", "I find no way for it") if len(ends) else ("no_room", "there is no room")
            )
            raise Blocked(kind, id, f"I cannot move {world.name(row)} {wording(world, task)}: {reason}.")
        return [push]

    def _near_enough(self, centers: Floats, inside: int | None) -> Floats:
        """Quickly, those that the arm may reach from some place that the robot can get to."""
        site, world = self.site, self.world
        if not len(centers):
            return centers
        if (limits := span(site.robot, release_point(world, centers[0], inside)[2] - world.floor)) is None:
            return centers[:0]
        terrain = site.terrain(world, self.pose)
        window = terrain.grid.window(centers[:, :2], limits[1])
        if not window.cells.size:
            return centers[:0]
        cells = window.points(np.ones(window.cells.shape, bool))
        reached = terrain.grid.sample(terrain.routes.reachable, cells).reshape(window.cells.shape)
        distances = window.sample(window.distance_to(reached), centers[:, :2], math.inf)
        return np.compress(distances < limits[1] - site.robot.goal_tolerance - 0.03, centers, axis=0)

    def _allowed(self, id: ObjectId, centers: Floats, gap: float) -> Floats:
        for spot in (spot for other, spot in self._banned if other == id and len(centers) > 1):
            centers = centers[np.linalg.norm(centers[:, :2] - spot[:2], axis=1) > gap]
        return centers

    def _stand(self, point: Floats, body: Floats) -> Pose2:
        found = every_base_pose(self.site.terrain(self.world, self.pose), point, body=body)
        # The terrain measures its paths from where the robot was when it was made.
        found.sort(key=lambda one: one.cost - one.path_length + self.pose.offset(one.pose)[0])
        return next((one for one in found if not self.site.is_shunned(one.pose)), found[0]).pose

    def _go(self, pose: Pose2, id: ObjectId | None, name: str) -> None:
        self._add("go_to", id, f"Go to {name}.", *([] if id is None else [Fact("at", id)]), pose=pose)
        self.pose = pose

    def _add(self, action: Action, id: ObjectId | None, text: str, *needs: Fact, **fields: Any) -> None:
        step = Step(action, id, text, preconditions=needs, agenda=tuple(self._agenda), **fields)
        self.steps.append(step)
        self.world.apply(step.effects)


def return_task(world: World, row: int, support: int | None) -> Task:
    """To put a thing where it is now, or on the same part of a support that is going to move."""
    origin = 0 if support is None else world.center(support)
    spot = world.to_map(world.center(row) - origin)
    return Task("put", world.items[row].id, "back", _id(world, support), spot=spot)


def _id(world: World, row: int | None) -> ObjectId | None:
    return None if row is None else world.items[row].id


def _blocked(objection: Objection) -> Blocked:
    return Blocked(objection.kind, objection.object, objection.text)
