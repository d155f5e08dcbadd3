"""From words, or an id, to ranked goal poses. Nothing here moves a robot."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from qsr.acting.approach import Approach, NoApproach, approaches, gap_to
from qsr.acting.robot import Code, Halt, Stance
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import Solids
from qsr.acting.terrain import Terrain
from qsr.errors import InputError
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.grounding.answer import Match
from qsr.grounding.grounder import Grounder
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap


@dataclass(frozen=True)
class Request:
    """Text or an id. `among` limits the text to some objects, as after an ambiguous answer."""

    text: str = ""
    id: ObjectId | None = None
    among: tuple[ObjectId, ...] = ()
    without: tuple[ObjectId, ...] = ()
    """Objects to treat as if they were not in the map."""

    def __post_init__(self) -> None:
        if bool(self.text.strip()) == (self.id is not None):
            raise InputError("a goal needs either a text or an object's id")


@dataclass(frozen=True)
class Goal:
    code: Code
    text: str
    frame: str
    matches: tuple[Match, ...] = ()
    approaches: tuple[Approach, ...] = ()
    """Best first, all to one object. There are none unless the status is `found`."""
    path: Floats | None = field(default=None, compare=False)
    """(N, 2): a way to the first. Nav2 will plan its own."""

    @property
    def status(self) -> str:
        """That of an answer, or `unreachable`, or `unlocalised`."""
        return "found" if self.code is Code.NONE else self.code.name.lower()

    @property
    def id(self) -> ObjectId | None:
        return self.approaches[0].id if self.approaches else None

    @property
    def pose(self) -> Pose2 | None:
        return self.approaches[0].pose if self.approaches else None

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "id": self.id,
            "pose": self.pose and self.pose._asdict(),
            "text": self.text,
            "frame": self.frame,
            "approaches": [
                {"pose": one.pose._asdict(), "gap": one.gap, "path_length": one.path_length}
                for one in self.approaches
            ],
            "matches": [{"id": m.id, "label": m.label, "center": list(m.center)} for m in self.matches],
        }


def find_goal(
    scene: SceneMap,
    request: Request | str,
    start: Stance | Iterable[float],
    costmap: Grid | None = None,
    *,
    robot: RobotSettings | None = None,
    grounder: Grounder | None = None,
    avoid: Iterable[ObjectId] = (),
) -> Goal:
    """`start` is x, y and yaw. Of equally good targets it takes the nearest by path, and `avoid` last."""
    request = Request(request) if isinstance(request, str) else request
    robot, stance = robot or RobotSettings(), start if isinstance(start, Stance) else checked_start(start)
    matches: tuple[Match, ...] = ()
    try:
        if scene.problem:
            raise Halt(Code.UNLOCALISED, f"I cannot go anywhere: {scene.problem}.")
        answer = ground(scene, request, stance, grounder or Grounder())
        if answer.code is not Code.NONE:
            return answer
        matches, avoided = answer.matches, set(avoid)
        terrain = Terrain(costmap, Solids.of(scene, robot, stance.z), robot, stance.pose)
        targets = [scene.objects[match.id] for match in matches]
        found = _to_nearest(terrain, [item for item in targets if item.id not in avoided] or targets)
    except Halt as halt:
        return Goal(halt.code, str(halt), scene.frame, matches)
    best, item = found[0], scene.objects[found[0].id]
    text = f"The {item.label} (id {item.id}) is {best.path_length:.1f} m away by path."
    matches = tuple(sorted(matches, key=lambda match: match.id != item.id))
    return Goal(Code.NONE, text, scene.frame, matches, tuple(found), terrain.routes.path(best.pose.position))


def ground(scene: SceneMap, request: Request, stance: Stance | None, grounder: Grounder) -> Goal:
    """A goal without poses. If it is found, its matches are the objects that would do."""
    if request.id is not None:
        if (item := scene.get(request.id)) is None or item.id in request.without:
            return Goal(Code.NOT_FOUND, f"The map has no object {request.id!r:.60}.", scene.frame)
        return Goal(
            Code.NONE, "", scene.frame, (Match(item.id, item.label, item.center, item.size, 1.0, "id"),)
        )
    viewpoint = (stance.pose.x, stance.pose.y, stance.z or 0, stance.pose.yaw) if stance else None
    among: Iterable[ObjectId] | None = request.among or None
    if request.without:
        items = map(scene.get, request.among or scene.objects)
        among = [item.id for item in items if item and item.id not in request.without]
    answer = grounder.ask(scene, request.text, viewpoint=viewpoint, among=among)
    if answer.status != "found":
        rivals = tuple(match for match in answer.matches if match.id in answer.sure)
        return Goal(Code[answer.status.upper()], answer.text, scene.frame, rivals or answer.matches)
    # A question about the past finds what is no longer there.
    equals = tuple(m for m in answer.matches if m.id in answer.sure and m.id in scene.objects)
    if not equals:
        text = f"{answer.text} I am not sure enough of that to go there; its id will take me."
        return Goal(Code.PARTIAL, text, scene.frame, answer.matches)
    return Goal(Code.NONE, answer.text, scene.frame, equals)


def _to_nearest(terrain: Terrain, targets: list[SceneObject]) -> list[Approach]:
    best: list[Approach] = []
    refusal = ""
    for distance, item in sorted(
        ((gap_to(t, terrain.start.position), t) for t in targets), key=lambda t: t[0]
    ):
        if best and distance - terrain.robot.stand_off > best[0].cost:
            break
        try:
            found = approaches(terrain, item)
        except NoApproach as reason:
            refusal = refusal or f"I cannot get to the {item.label} (id {item.id}): {reason}."
            continue
        best = found if not best or found[0].cost < best[0].cost else best
    if not best:
        raise Halt(Code.UNREACHABLE, refusal)
    return best


def checked_start(start: Iterable[float]) -> Stance:
    values = [float(value) for value in start]
    if len(values) != 3 or not all(math.isfinite(value) and abs(value) < 1e9 for value in values):
        raise InputError(f"a start is x, y and yaw, not {values}")
    return Stance(Pose2(*values))
