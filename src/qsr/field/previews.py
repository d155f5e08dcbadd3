"""What the robot would see from a goal pose, and the scene with objects moved or taken away."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from qsr.acting.goals import Goal, Request, checked_start, find_goal, ground
from qsr.acting.robot import Code, Halt, Stance
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import Solids, is_level
from qsr.acting.tasks.planning import after, plan_task
from qsr.acting.tasks.steps import Plan
from qsr.errors import InputError
from qsr.field import vantage
from qsr.field.currency import compare, instance_points
from qsr.field.model import Field
from qsr.field.pictures import WIDTH, Preview
from qsr.field.staging import Shifts, Stage
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.grounding.grounder import Grounder
from qsr.scene.holding import holder
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap

MOST_EDITS = 16
"""Of moves, and of removals. Each moved object costs a rendering and a copy of the field's geometry."""
_NOT_THE_ROBOTS = "This is the view from where a camera once was, not the robot's."


@dataclass(frozen=True, eq=False)
class PreviewRequest:
    """It looks from `pose`, else from the goal for `text` or `id`, else from that for what is changed."""

    text: str = ""
    id: ObjectId | None = None
    among: Sequence[ObjectId] = ()
    start: Stance | Sequence[float] | None = None
    """The robot's x, y and yaw. Without it, where the mapper's camera last stood."""
    pose: ArrayLike | None = None
    """4x4, camera to map."""
    remove: Sequence[ObjectId] = ()
    move: Mapping[ObjectId, Sequence[float]] = dataclasses.field(default_factory=dict)
    """The new centre of each."""
    instruction: str = ""
    """Show the scene as the plan for it would leave it."""
    width: int = WIDTH

    def __post_init__(self) -> None:
        aims = bool(self.text.strip()) + (self.id is not None) + (self.pose is not None)
        edits = bool(self.remove or self.move) + bool(self.instruction.strip())
        if aims > 1:
            raise InputError("give only one of a text, an object's id and a pose")
        if edits > 1:
            raise InputError("give either an instruction, or objects to move and remove")
        if not aims + edits:
            raise InputError("a preview needs a text, an id, a pose, an instruction, or an object to change")
        if max(len(self.remove), len(self.move)) > MOST_EDITS:
            raise InputError(f"a preview can move {MOST_EDITS} objects and remove as many, and no more")
        for center in self.move.values():
            if len(center) != 3 or not all(abs(value) < 1e6 for value in center):
                raise InputError(f"a new centre is x, y and z in metres, not {list(center)}")


class Previewer:
    """Keep one for a field. Neither the map nor a robot changes."""

    def __init__(
        self, field: Field, *, robot: RobotSettings | None = None, grounder: Grounder | None = None
    ) -> None:
        self.field, self.robot, self.grounder = field, robot or RobotSettings(), grounder or Grounder()
        self._points = instance_points(field)

    @classmethod
    def load(
        cls, folder: str | Path, *, robot: RobotSettings | None = None, grounder: Grounder | None = None
    ) -> "Previewer":
        if (field := Field.load(folder)).map_path is None:
            raise InputError(f"{folder} knows no objects: run qsr field train again with --resume --map MAP")
        return cls(field, robot=robot, grounder=grounder)

    def stage(self, scene: SceneMap, planned: Shifts | None = None) -> Stage:
        """Raises `MapError` if the field is not of this map."""
        return Stage(self.field, compare(self.field, self._points, scene), planned)

    def preview(self, scene: SceneMap, request: PreviewRequest, costmap: Grid | None = None) -> Preview:
        """Words that do not settle on an object, or give no plan, get their status and no picture."""
        start = request.start
        if start is not None and not isinstance(start, Stance):
            start = checked_start(start)
        start = start or (vantage.last_stance(scene, self.field) if is_level(scene) else None)
        if request.instruction.strip():
            plan = self._plan(scene, request, start, costmap)
            if plan.status != "found":
                return Preview(plan.status, plan.text, scene.frame)
            shifts, subject = _effects(scene, plan)
        else:
            shifts = _edits(scene, request)
            subject = next(iter(shifts), None)
        stage, remarks = self.stage(scene, shifts), _told(scene, shifts)
        remarks += ("The plan moves nothing.",) * bool(request.instruction.strip() and not shifts)
        if request.pose is not None:
            picture = stage.picture(np.asarray(request.pose, float), request.width)
            return Preview(
                "found", "The view from that pose.", scene.frame, (), None, "given", picture, remarks
            )
        if request.text.strip() or request.id is not None:
            wanted = Request(request.text, request.id, tuple(request.among))
        elif subject is None:
            return Preview("not_found", "The plan has no object to look at; name one.", scene.frame)
        else:
            wanted = Request(id=subject)
        goal, pose = self._goal(scene, wanted, shifts, start, costmap)
        shown = Preview(goal.status, goal.text, scene.frame, goal.matches)
        if goal.code not in (Code.NONE, Code.UNREACHABLE, Code.UNLOCALISED) or not goal.matches:
            return shown
        item = vantage.shifted(scene.objects[goal.matches[0].id], shifts)
        if pose is not None and start is not None:
            floor = Solids.of(scene, self.robot, start.z).floor_height
            shown, camera = (
                replace(shown, view="goal"),
                vantage.robot_view(self.robot, pose, floor, item.center),
            )
        else:
            # What is taken away is framed as it stood.
            moved = self.stage(scene, {id: shift for id, shift in shifts.items() if shift is not None})
            shown, camera = replace(shown, view="recorded"), vantage.recorded_view(moved, item)
            remarks = (_NOT_THE_ROBOTS, *remarks)
        picture = stage.picture(camera, request.width)
        if item.id not in (*picture.masks, *picture.stale) and shifts.get(item.id, 0) is not None:
            remarks += (f"{_name(item, 'The')} is not in this view.",)
        return replace(shown, id=item.id, picture=picture, remarks=remarks)

    def _plan(
        self, scene: SceneMap, asked: PreviewRequest, start: Stance | None, costmap: Grid | None
    ) -> Plan:
        def plan_from(pose: Pose2 | None) -> Plan:
            text, among = asked.instruction, asked.among
            return plan_task(
                scene, text, pose, costmap, robot=self.robot, among=among, grounder=self.grounder
            )

        plan = plan_from(start.pose if start else None)
        # A camera in a hand may have ended where no robot can stand.
        return plan_from(None) if plan.status == "unlocalised" and asked.start is None else plan

    def _goal(
        self, scene: SceneMap, wanted: Request, shifts: Shifts, start: Stance | None, costmap: Grid | None
    ) -> tuple[Goal, Pose2 | None]:
        """Its first match is the object, also where the robot has no pose for it."""
        if start and is_level(scene) and not scene.problem and all(s is None for s in shifts.values()):
            goal = find_goal(scene, wanted, start, costmap, robot=self.robot, grounder=self.grounder)
            return goal, goal.pose
        if (goal := ground(scene, wanted, start, self.grounder)).code is not Code.NONE:
            return goal, None
        item = scene.objects[goal.matches[0].id]
        if scene.problem:
            return replace(goal, code=Code.UNLOCALISED, text=f"I cannot go anywhere: {scene.problem}."), None
        if start is None or not is_level(scene):
            return replace(goal, text=f"{_name(item, 'The')}. Goal poses need a map whose z is up."), None
        try:
            pose = vantage.goal_after(scene, item, shifts, start, costmap, self.robot)
        except Halt as halt:
            return replace(goal, code=halt.code, text=str(halt)), None
        return replace(goal, text=f"{_name(item, 'The')}, after the change."), pose


def _edits(scene: SceneMap, request: PreviewRequest) -> dict[ObjectId, Floats | None]:
    shifts: dict[ObjectId, Floats | None] = {}
    for id, center in (*request.move.items(), *((id, None) for id in request.remove)):
        if (item := scene.get(id)) is None:
            raise InputError(f"the map has no object {id!r:.60}")
        if item.id in shifts:
            raise InputError(f"object {id!r:.60} is changed twice")
        shifts[item.id] = None if center is None else np.subtract(center, item.center)
    return shifts


def _effects(scene: SceneMap, plan: Plan) -> tuple[Shifts, ObjectId | None]:
    """The net changes, and the object that the instruction ends with. What is held leaves the scene."""
    shifts: dict[ObjectId, Floats | None] = {}
    for item in after(scene, plan.steps):
        before = scene.objects[item.id]
        if holder(item) and not holder(before):
            shifts[item.id] = None
        elif np.linalg.norm(shift := np.subtract(item.center, before.center)) > 0.01:
            shifts[item.id] = shift
    return shifts, next((task.object for task in reversed(plan.tasks) if task.object is not None), None)


def _told(scene: SceneMap, shifts: Shifts) -> tuple[str, ...]:
    changes = [
        _name(scene.objects[id]) + (" taken away" if by is None else f" moved {np.linalg.norm(by):.2f} m")
        for id, by in shifts.items()
    ]
    return (f"Shown with {', '.join(changes)}. Light and shadows stay as they were.",) * bool(changes)


def _name(item: SceneObject, article: str = "the") -> str:
    return f"{article} {item.label} (id {item.id})"
