"""Plans, judges and plans again: what other code calls."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from qsr.acting.robot import Code, Halt
from qsr.acting.settings import RobotSettings
from qsr.acting.tasks.critic import criticise
from qsr.acting.tasks.limits import lies_too_flat
from qsr.acting.tasks.phrases import Phrases
from qsr.acting.tasks.physique import Physique
from qsr.acting.tasks.planner import Planner
from qsr.acting.tasks.referents import Referents
from qsr.acting.tasks.resuming import agendas_left
from qsr.acting.tasks.site import Site
from qsr.acting.tasks.steps import Blocked, Objection, Plan, Refusal, Step, Task
from qsr.acting.tasks.world import World
from qsr.errors import InputError, LlmError
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.grounding.grounder import LONGEST_QUESTION, Grounder
from qsr.grounding.settings import GroundingSettings
from qsr.scene.records import Axes, ObjectId
from qsr.scene.scene_map import SceneMap
from qsr.scene.surfaces import read_surfaces
from qsr.scene.vocabulary import Vocabulary, load_vocabulary

ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Situation:
    """The map and the robot before a first step. Make a new one when either has changed."""

    scene: SceneMap
    start: Sequence[float] | None = None
    """The robot's x, y and yaw."""
    costmap: Grid | None = None
    robot: RobotSettings | None = None
    viewpoint: Sequence[float] | None = None
    """The asker's x, y and z, and optionally their yaw."""
    vocabulary: Vocabulary | None = None
    origin: Sequence[float] | None = None
    """Where the robot stood when it was asked, if that is not `start`."""
    banned: Sequence[tuple[ObjectId | None, Floats]] = ()
    """Spots that did not work for these objects."""
    shunned: Sequence[Pose2] = ()
    """Where the robot stood, or was to stand, and could not do its work."""

    def __post_init__(self) -> None:
        for name, values, lengths in (("start", self.start, (3,)), ("viewpoint", self.viewpoint, (3, 4))):
            if values is not None and not (len(values) in lengths and all(abs(v) < 1e9 for v in values)):
                raise InputError(f"a {name} is three finite numbers, not {list(values)}")

    @cached_property
    def world(self) -> World:
        own_terms = self.vocabulary.own_terms if self.vocabulary else []
        return World(self.scene, Physique(load_vocabulary(extra_terms=[*self.scene.terms, *own_terms])))

    @cached_property
    def site(self) -> Site:
        """Raises `Halt` if the robot is not on its free floor."""
        if self.scene.problem:
            raise Halt(Code.UNLOCALISED, f"I cannot go anywhere: {self.scene.problem}.")
        start = None if self.start is None else Pose2(*map(float, self.start))
        asker = None if self.viewpoint is None else self.world.from_map(self.viewpoint[:3])
        robot = self.robot or RobotSettings()
        origin = None if self.origin is None else Pose2(*map(float, self.origin))
        return Site(
            self.world, read_surfaces(self.scene), robot, start, self.costmap, asker, origin, self.shunned
        )

    def judge(self, steps: Sequence[Step], tasks: Sequence[Task] = ()) -> list[Objection]:
        """The critic's objections to anyone's steps. With `tasks`, also to how they end."""
        return criticise(self.site, steps, tasks)

    def plan(
        self,
        text: str,
        *,
        among: Iterable[ObjectId] = (),
        grounder: Grounder | None = None,
        llm: GroundingSettings | None = None,
    ) -> Plan:
        """`among` settles an ambiguous phrase. With an endpoint in `llm`, its model proposes the steps."""
        frame, viewpoint = self.scene.frame, self.viewpoint
        if len(text) > LONGEST_QUESTION:
            return Plan(
                "not_understood", f"Please say it in {LONGEST_QUESTION:,} characters or fewer.", frame
            )
        if viewpoint is None and self.start is not None:
            viewpoint = (*self.world.to_map((*self.start[:2], self.world.floor + 1)), self.start[2])
        grounder, robot = grounder or Grounder(self.vocabulary), self.robot or RobotSettings()
        phrases = Phrases(self.scene, self.world, grounder, robot, viewpoint, list(among))
        try:
            tasks = Referents(phrases, self.world, robot).tasks(text)
        except Refusal as refusal:
            return Plan(refusal.status, str(refusal), frame, candidates=refusal.candidates)
        plan = self.achieve(tasks, llm=llm)
        words = [f"the words {note}" for note in dict.fromkeys(phrases.notes)]
        return replace(plan, unchecked=(*words, *plan.unchecked))

    def resume(self, plan: Plan, done: int, heirs: Mapping[ObjectId, ObjectId] | None = None) -> Plan:
        """Plans anew what is left after `done` steps of `plan`, with all that must still be put back.

        `heirs` are the ids that its objects have now, where those have changed.
        """
        viewpoint = plan.viewpoint if self.viewpoint is None else self.viewpoint
        now = replace(self, viewpoint=viewpoint, origin=plan.origin)
        agenda = plan.steps[done].agenda if done < len(plan.steps) else ()
        for tasks in agendas_left(self.world, agenda, heirs or {}):
            if (plan := now.achieve(tasks)).status == "found":
                break
        return plan

    def achieve(self, tasks: Sequence[Task], *, llm: GroundingSettings | None = None) -> Plan:
        viewpoint, origin = (
            None if values is None else tuple(values)
            for values in (self.viewpoint, self.origin or self.start)
        )
        plan = Plan("found", "", self.scene.frame, tasks=tuple(tasks), viewpoint=viewpoint, origin=origin)
        try:
            if all(task.kind == "say" for task in tasks):  # Answers need no floor.
                said = (
                    Step("report", t.object, t.text, agenda=plan.tasks[at:]) for at, t in enumerate(tasks)
                )
                return replace(plan, text=_count(len(tasks)), steps=tuple(said))
            steps, note = self._proposed(tasks, llm) if llm and llm.llm_url else ([], "")
            plan = replace(plan, author="llm" if steps else "planner")
            steps, objections = (steps, []) if steps else self._revised(tasks)
        except Halt as halt:
            return replace(plan, status=halt.code.name.lower(), text=str(halt))
        if objections:
            return replace(plan, status="infeasible", text=objections[0].text, objections=tuple(objections))
        return replace(
            plan, text=_count(len(steps)) + note, steps=tuple(steps), unchecked=self._unchecked(steps)
        )

    def _revised(self, tasks: Sequence[Task]) -> tuple[list[Step], list[Objection]]:
        site, first = self.site, list[Objection]()
        banned = list(self.banned)
        for _ in range(ROUNDS):
            planner = Planner(site, banned)
            steps, objections = self._attempt(planner, tasks, tasks, literally=False)
            if not objections:
                return steps, []
            first = first or objections
            # The spot that was objected to is to blame, or else the last one chosen before.
            last = len(steps) if objections[0].step is None else objections[0].step + 1
            chosen = [step for step in steps[:last] if step.position and step.agenda[0].where != "back"]
            if not chosen:
                break
            banned.append((chosen[-1].object, site.world.from_map(chosen[-1].position or ())))
        return [], first

    def _attempt(
        self, planner: Planner, agenda: Sequence[Task], asked: Sequence[Task], *, literally: bool
    ) -> tuple[list[Step], list[Objection]]:
        try:
            return planner.run(agenda, literally=literally), self.judge(planner.steps, asked)
        except Blocked as blocked:
            return planner.steps, [blocked.objection]
        except Halt:
            return planner.steps, [Objection("no_path", None, "The robot would be shut in.")]

    def _proposed(self, tasks: Sequence[Task], llm: GroundingSettings) -> tuple[list[Step], str]:
        """An LLM's steps that the critic passes, or else why there are none."""
        from qsr.acting.tasks.proposals import Proposer  # Without an endpoint, no HTTP client is loaded.

        proposer, objections = Proposer(llm, self.site, tasks), list[Objection]()
        try:
            for _ in range(ROUNDS):
                agenda = proposer.propose(objections)
                steps, objections = self._attempt(Planner(self.site), agenda, tasks, literally=True)
                if not objections:
                    return steps, ""
        except LlmError as error:
            return [], f" (This is the built-in plan: {error}.)"
        return [], f" (This is the built-in plan. The critic refused the LLM's: {objections[0].text})"

    def _unchecked(self, steps: Sequence[Step]) -> tuple[str, ...]:
        site, world = self.site, self.world
        handled = {world.row(step.object): None for step in steps if step.action in ("pick", "move")}
        supports = {world.row(step.target): None for step in steps if step.where == "on"}
        notes = ["walls and free floor: there is no floor or costmap, so ways and poses avoid only boxes"] * (
            not site.has_floor
        )
        notes += ["the way from the robot: no start was given"] * (not site.has_start)
        if site.asker is None and any(step.where == "asker" for step in steps):
            notes.append("where you are: with no viewpoint, I come back to where I started")
        if guessed := [row for row in handled if world.physique.stated_mass(world.items[row]) is None]:
            notes.append(f"the weight of {', '.join(map(world.name, guessed))}: estimated from kind and size")
        notes += [f"the size of {world.name(row)}" for row in handled if world.items[row].size is None]
        picked = {world.row(step.object): None for step in steps if step.action == "pick"}
        notes += [
            f"a grasp for {world.name(row)}: the fingers would have to get under it"
            for row in picked
            if lies_too_flat(world, row, site.robot)
        ]
        seats = [row for row in supports if not math.isclose(world.levels(row)[0], world.high[row])]
        return (*notes, *(f"the height of the seat of {world.name(row)}" for row in seats))


def plan_task(
    scene: SceneMap,
    text: str,
    start: Sequence[float] | None = None,
    costmap: Grid | None = None,
    *,
    robot: RobotSettings | None = None,
    viewpoint: Sequence[float] | None = None,
    among: Iterable[ObjectId] = (),
    grounder: Grounder | None = None,
) -> Plan:
    """Steps for an instruction, or why there are none. Neither the map nor a robot changes."""
    return Situation(scene, start, costmap, robot, viewpoint).plan(text, among=among, grounder=grounder)


def after(scene: SceneMap, steps: Iterable[Step]) -> SceneMap:
    """A copy of the map's objects, with the effects of these steps."""
    objects = {str(item.id): item for item in scene}
    for edit in (edit for step in steps for edit in step.effects):
        objects[str(edit.id)] = objects[str(edit.id)].model_copy(update=edit.changes)
    copy = SceneMap(objects.values(), Axes(frame=scene.frame, up=scene.up, scale=scene.scale))
    copy.terms = scene.terms
    return copy


def _count(steps: int) -> str:
    return f"{steps} step{'s' * (steps != 1)}. Nothing has moved."
