"""Carries a plan out. Before each step the mapper corrects the map, and the critic judges what is left."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from qsr.acting.arm import Arm
from qsr.acting.driving import Driver, Progress
from qsr.acting.errand import Errand
from qsr.acting.robot import Code, Halt, Robot
from qsr.acting.settings import RobotSettings
from qsr.acting.tasks.consolidation import Consolidation
from qsr.acting.tasks.effects import Effect
from qsr.acting.tasks.handling import Handling, Setback
from qsr.acting.tasks.limits import lies_too_flat
from qsr.acting.tasks.planning import Situation
from qsr.acting.tasks.steps import Objection, Plan, Step
from qsr.grounding.grounder import Grounder
from qsr.scene.holding import ROBOT, holder
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore

MOST_REPLANS = 8
"""Between one pick, place or move and the next."""
_HANDLING = ("pick", "place", "move")


@dataclass(frozen=True)
class Headway:
    plan: Plan
    step: int
    """The one that runs."""
    why: str = ""
    """The reason for the last new plan."""
    drive: Progress | None = None


@dataclass(frozen=True)
class Result:
    code: Code
    """NONE means that all was done."""
    text: str
    done: tuple[Step, ...] = ()
    replans: int = 0
    holding: ObjectId | None = None


class Chore:
    """One instruction. The robot's camera must feed a mapper of the same map for changes to be noticed."""

    def __init__(
        self,
        store: MapStore,
        robot: Robot,
        arm: Arm,
        settings: RobotSettings,
        grounder: Grounder | None = None,
        on_progress: Callable[[Headway], object] = lambda _: None,
    ) -> None:
        self._store, self._robot, self._arm, self._settings = store, robot, arm, settings
        self._grounder, self._on_progress = grounder or Grounder(), on_progress
        self._headway = Headway(Plan("found", "", store.scene.frame), 0)
        self._done: list[Step] = []
        self._replans = 0

    def plan(
        self, text: str, *, among: Iterable[ObjectId] = (), viewpoint: Sequence[float] | None = None
    ) -> Plan:
        """Nothing moves, and the map stays as it is."""
        scene = self._store.scene
        scene.refresh()
        situation = Situation(
            scene, self._robot.stance().pose, self._robot.costmap(), self._settings, viewpoint
        )
        plan = situation.plan(text, among=among, grounder=self._grounder)
        world = situation.world
        for row in (world.row(step.object) for step in plan.steps if step.action == "pick"):
            if lies_too_flat(world, row, self._settings):
                text = f"I cannot grasp {world.name(row)}: as it lies, it is wider than the gripper opens."
                objections = (Objection("too_wide", world.items[row].id, text),)
                return replace(plan, status="infeasible", text=text, steps=(), objections=objections)
        return plan

    def run(self, plan: Plan) -> Result:
        """The effects of steps go into the map as they happen. After a failure the robot stays as it is."""
        if plan.status != "found":
            return Result(Code[plan.status.upper()], plan.text, holding=self._held_id())
        self._done, self._replans = [], 0
        try:
            self._run(plan)
        except Halt as halt:
            code, text = halt.code, f"{halt}{self._left_undone()}"
        else:
            handled = {step.object for step in self._done if step.effects}
            reports = (step for step in self._done if step.action == "report")
            said = [s.text for s in reports if s.agenda[0].kind == "say" or s.object not in handled]
            has_worked = not said or any(step.action in _HANDLING for step in self._done)
            code, text = Code.NONE, " ".join(said + ["Done."] * has_worked)
        return Result(code, text, tuple(self._done), self._replans, self._held_id())

    def _run(self, plan: Plan) -> None:
        self._headway = Headway(plan, 0)
        consolidation = Consolidation(self._store, self._robot, self._settings, plan)
        consolidation.remember(plan)
        driver = Driver(self._robot, self._settings, self._report)
        handling = Handling(self._store, self._robot, self._arm, self._settings, consolidation, driver)
        if any(step.action in _HANDLING for step in plan.steps) and not self._hand_is_as_mapped():
            self._adopt(consolidation, consolidation.situation().achieve(plan.tasks), "The hand is empty.")
        self._follow(consolidation, handling)
        if checks := consolidation.unconfirmed({step.object for step in self._done if step.effects}):
            self._headway = Headway(replace(plan, steps=(Step("report", None, "", agenda=checks),)), 0)
            self._replan(consolidation, "I have only the map's word for what is in its place already.")
            self._follow(consolidation, handling)

    def _follow(self, consolidation: Consolidation, handling: Handling) -> None:
        fruitless = 0
        while (at := self._headway.step) < len((plan := self._headway.plan).steps):
            self._report()
            step = plan.steps[at]
            try:
                if step.action != "report":
                    handling.look_before(step)
                    if objection := consolidation.objection(plan, at):
                        raise Setback(Code.INFEASIBLE, objection)
                    handling.do(step)
            except Setback as setback:
                if (fruitless := fruitless + 1) > MOST_REPLANS:
                    raise Halt(setback.code, f"I gave up after {fruitless} tries. {setback}") from None
                self._replan(consolidation, str(setback))
            else:
                fruitless *= step.action not in _HANDLING
                self._done.append(step)
                self._headway = replace(self._headway, step=at + 1)
                handling.look_after(step)

    def _replan(self, consolidation: Consolidation, why: str) -> None:
        old, at = self._headway.plan, self._headway.step
        self._headway = replace(self._headway, why=why)
        while missing := consolidation.missing(old, at):
            self._search(consolidation, missing[0])
        self._adopt(consolidation, consolidation.replan(old, at), why)

    def _adopt(self, consolidation: Consolidation, plan: Plan, why: str) -> None:
        if plan.status != "found":
            raise Halt(Code[plan.status.upper()], " ".join(dict.fromkeys([why, plan.text])))
        consolidation.remember(plan)
        self._headway, self._replans = Headway(plan, 0, why), self._replans + 1

    def _search(self, consolidation: Consolidation, item: SceneObject) -> None:
        errand = Errand(self._store.scene, self._robot, self._settings, self._grounder, self._report)
        if not errand.search(item.label, lambda: consolidation.heir(item.id) is not None):
            name = consolidation.name(item.id).capitalize()
            raise Halt(Code.GONE, f"{name} has gone, and I have searched all that I can reach.")

    def _hand_is_as_mapped(self) -> bool:
        """If it is not, the map is corrected."""
        held, is_full = self._held_id(), self._arm.holding()
        if is_full and held is None:
            raise Halt(Code.ARM_FAILED, "The hand holds something that I do not know. Take it out.")
        if held is not None and not is_full:
            Effect(self._store, held).let_go()
        return is_full == (held is not None)

    def _held_id(self) -> ObjectId | None:
        return next((item.id for item in self._store.scene if holder(item) == ROBOT), None)

    def _left_undone(self) -> str:
        scene, steps, at = self._store.scene, self._headway.plan.steps, self._headway.step
        handled = {step.object for step in self._done if step.action in _HANDLING}
        agenda = steps[at].agenda if at < len(steps) else ()
        astray = [t.object for t in agenda if t.where == "back" and t.object in handled]
        notes = [(self._held_id(), "I still hold {}."), *((id, "I have not put {} back.") for id in astray)]
        return "".join(
            " " + note.format(f"the {item.label} (id {item.id})")
            for id, note in notes
            if id is not None and (item := scene.get(id))
        )

    def _report(self, drive: Progress | None = None) -> None:
        self._on_progress(replace(self._headway, drive=drive))
