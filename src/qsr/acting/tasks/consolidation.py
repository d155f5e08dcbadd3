"""Keeps a plan true to the map, as the camera changes that map."""

import math
from collections.abc import Iterable

from qsr.acting.robot import Code, Halt, Robot
from qsr.acting.settings import RobotSettings
from qsr.acting.tasks.planning import Situation
from qsr.acting.tasks.steps import Plan, Task
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Pose2
from qsr.mapping.moves import Appearance, Moves
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore
from qsr.scene.vocabulary import load_vocabulary

_SHIFTED = 0.3


class Consolidation:
    """For one run of one plan."""

    def __init__(self, store: MapStore, robot: Robot, settings: RobotSettings, plan: Plan) -> None:
        self._store, self._robot, self._settings, self._first = store, robot, settings, plan
        self.banned: list[tuple[ObjectId | None, Floats]] = []
        self.shunned: list[Pose2] = []
        self._there_at_first = set(store.scene.objects)
        history = store.scene.history
        self._last_seen_at_first: dict[ObjectId | None, float | None] = {
            id: history.last_seen(id) if history else None for id in _named(plan.tasks)
        }
        self._remembered: dict[ObjectId, Appearance] = {}
        self._moves = Moves(load_vocabulary(extra_terms=store.scene.terms))

    def situation(self) -> Situation:
        self.require_localised()
        pose, plan = self._robot.stance().pose, self._first
        return Situation(
            self._store.scene,
            pose,
            self._robot.costmap(),
            self._settings,
            plan.viewpoint,
            origin=plan.origin,
            banned=tuple(self.banned),
            shunned=tuple(self.shunned),
        )

    def require_localised(self) -> None:
        self._store.scene.refresh()
        if problem := self._store.scene.problem:
            raise Halt(Code.UNLOCALISED, f"I stopped: {problem}.")

    def remember(self, plan: Plan) -> None:
        """How the plan's objects look and where they are, to know them again if they leave the map."""
        for id in _named([*plan.tasks, *(task for step in plan.steps for task in step.agenda)]):
            if item := self._store.scene.objects.get(id):
                self._remembered[id] = self._appearance(item)

    def has_shifted(self, id: ObjectId | None) -> bool:
        if id is None or (then := self._remembered.get(id)) is None:
            return False
        now = self._store.scene.objects.get(id)
        return now is None or math.dist(now.center, then.item.center) > _SHIFTED

    def objection(self, plan: Plan, at: int) -> str | None:
        """Why the steps from `at` on will not do in the map as it is now."""
        situation, agenda = self.situation(), plan.steps[at].agenda
        for id in _named(agenda):
            if id not in situation.world:
                return f"{self.name(id).capitalize()} is no longer where it was."
        objections = situation.judge(plan.steps[at:], agenda)
        return objections[0].text if objections else None

    def name(self, id: ObjectId) -> str:
        then = self._remembered.get(id)
        return f"the {then.item.label if then else 'object'} (id {id})"

    def missing(self, plan: Plan, at: int) -> list[SceneObject]:
        """What the rest cannot do without. A thing that was only in the way is not missed."""
        needed = (task for task in plan.steps[at].agenda if not task.is_incidental)
        return [self._remembered[id].item for id in _named(needed) if self.heir(id) is None]

    def heir(self, id: ObjectId) -> ObjectId | None:
        """The same thing in today's map: under its id, merged, or come anew with the same looks."""
        if item := self._store.scene.get(id):
            return item.id
        if (then := self._remembered.get(id)) is None:
            return None
        newcomers = [
            i for i in self._store.scene if i.id not in self._there_at_first | self._remembered.keys()
        ]
        alike = [item for item in newcomers if self._moves.likeness(then, self._appearance(item)) > 0]
        return alike[0].id if len(alike) == 1 else None

    def unconfirmed(self, handled: set[ObjectId | None]) -> tuple[Task, ...]:
        """A look at each thing that needed no step by the map, and that has not been seen there since."""
        history, tasks = self._store.scene.history, list[Task]()
        for task in self._first.tasks:
            id = self.heir(task.object) if task.kind == "put" and task.object is not None else None
            if task.kind != "put" or {id, task.object} & handled - {None} or history is None:
                continue
            before = self._last_seen_at_first[task.object]
            is_unseen = id is not None and before is not None and history.last_seen(id) == before
            if id is None or is_unseen or self.has_shifted(task.object):
                tasks += [Task("show", task.object), task]
        return tuple(tasks)

    def replan(self, plan: Plan, at: int) -> Plan:
        situation = self.situation()
        heirs = {id: self.heir(id) for id in _named(plan.steps[at].agenda)}
        return situation.resume(plan, at, {id: heir for id, heir in heirs.items() if heir is not None})

    def _appearance(self, item: SceneObject) -> Appearance:
        evidence = self._store.evidence(item.id)
        return Appearance(item, evidence.embedding if evidence else None, 0)


def _named(tasks: Iterable[Task]) -> list[ObjectId]:
    ids = (id for task in tasks if task.kind != "say" for id in (task.object, task.target))
    return [id for id in dict.fromkeys(ids) if id is not None]
