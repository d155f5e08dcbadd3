"""From words, or an id, to ranked grasps, each with a pose for the base. Nothing here moves a robot."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from qsr.acting.goals import Request, checked_start, ground
from qsr.acting.hand import Side
from qsr.acting.holds import Hold, holds
from qsr.acting.reach import OutOfReach, Reach, every_base_pose, reaches_hand, wrist_turn
from qsr.acting.robot import Code, Halt, Stance
from qsr.acting.settings import RobotSettings
from qsr.acting.shapes import Shape, enclosing, shape_of
from qsr.acting.site import Site
from qsr.acting.solids import is_place
from qsr.acting.terrain import Terrain
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Grid, Pose2
from qsr.geometry.poses import motion, quaternion_of, turn_about, yaw_of
from qsr.grounding.answer import Match
from qsr.grounding.grounder import Grounder
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap

MOST_GRASPS = 5
_LONGEST = 0.8
"""One hand does not carry anything longer."""
_MOST_TARGETS = 10
_MOST_OF_A_KIND = 3


@dataclass(frozen=True, eq=False)
class Grasp:
    """Poses are 4x4, to the map's frame."""

    pose: Floats
    """Between the finger pads: x is the way in, and the fingers close along y."""
    base: Floats
    """Of the robot, on the floor."""
    side: Side
    width: float
    """Of the object, between the fingers."""
    opening: float
    """How far to open the fingers first."""
    score: float

    @property
    def base_pose(self) -> Pose2:
        """For Nav2, in a map whose z is up."""
        return Pose2(float(self.base[0, 3]), float(self.base[1, 3]), yaw_of(self.base))

    def to_dict(self) -> dict[str, Any]:
        numbers = {name: round(getattr(self, name), 3) for name in ("width", "opening", "score")}
        return {**_pose_dict(self.pose), "side": self.side, **numbers, "base": _pose_dict(self.base)}


@dataclass(frozen=True)
class Grasps:
    status: str
    """That of a goal, or `too_wide`, `hemmed_in` or `no_shape`."""
    text: str
    frame: str
    matches: tuple[Match, ...] = ()
    id: ObjectId | None = None
    """The object that was tried."""
    grasps: tuple[Grasp, ...] = ()
    """Best first. There are none unless the status is `found`."""
    site: Site | None = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "id": self.id,
            "text": self.text,
            "frame": self.frame,
            "grasps": [grasp.to_dict() for grasp in self.grasps],
            "matches": [{"id": m.id, "label": m.label, "center": list(m.center)} for m in self.matches],
        }


class NoGrasp(Exception):
    """Its text continues "I cannot grasp the mug: "."""

    def __init__(self, status: str, text: str) -> None:
        super().__init__(text)
        self.status = status


def find_grasps(
    scene: SceneMap,
    request: Request | str,
    start: Stance | Iterable[float] | None = None,
    costmap: Grid | None = None,
    *,
    robot: RobotSettings | None = None,
    grounder: Grounder | None = None,
) -> Grasps:
    """`start` is x, y and yaw. Of equally good targets it takes the nearest that can be grasped."""
    request = Request(request) if isinstance(request, str) else request
    stance = start if start is None or isinstance(start, Stance) else checked_start(start)
    if scene.problem:
        return Grasps("unlocalised", f"I cannot grasp anything: {scene.problem}.", scene.frame)
    answer = ground(scene, request, stance, grounder or Grounder())
    if answer.code is not Code.NONE:
        return Grasps(answer.status, answer.text, scene.frame, answer.matches)
    site, matches = Site(scene, robot or RobotSettings(), stance, costmap), answer.matches
    if stance:
        matches = tuple(sorted(matches, key=lambda match: math.dist(match.center[:2], stance.pose[:2])))
    refusals = []
    for match in matches[:_MOST_TARGETS]:
        name = f"the {match.label} (id {match.id})"
        known = Grasps("found", "", scene.frame, matches, match.id, site=site)
        try:
            found = grasps_of(site, match.id)
        except NoGrasp as reason:
            refusals.append(replace(known, status=reason.status, text=f"I cannot grasp {name}: {reason}."))
        except Halt as halt:
            return replace(known, status=halt.code.name.lower(), text=str(halt))
        else:
            way = "above" if found[0].side == "above" else "the side"
            text = f"I can grasp {name} from {way}, where it is {100 * found[0].width:.0f} cm wide."
            if costmap is None and not len(site.surfaces.floor):
                text += " The map has no floor and there is no costmap, so the base may be behind a wall."
            return replace(known, text=text, grasps=tuple(found))
    return refusals[0]


def grasps_of(site: Site, id: ObjectId, *, here: bool = False) -> list[Grasp]:
    """Best first, and never none: it raises `NoGrasp`, or `Halt` if the robot is not on free floor.

    With `here`, only those that the arm reaches from the site's stance, which is then their base.
    """
    item, robot = site.objects[id], site.robot
    shape = _graspable_shape(site, item)
    if (height := shape.bottom - site.solids.floor_height) > robot.arm_heights[1]:
        raise NoGrasp("unreachable", f"at {height:.2f} m above the floor it is too high for the arm")
    fitting = holds(shape, robot)
    if math.isinf(fitting.narrowest) and np.ptp(shape.seen[:, 2]) < 0.05:
        raise NoGrasp("hemmed_in", "it lies too flat for the fingers to clear what it is on")
    if fitting.narrowest > robot.gripper_width:
        need = (
            f"needs {100 * fitting.narrowest:.1f} cm" if math.isfinite(fitting.narrowest) else "is too wide"
        )
        raise NoGrasp("too_wide", f"it {need}, and the gripper opens by {100 * robot.gripper_width:g} cm")
    if not fitting.found:
        raise NoGrasp("hemmed_in", "wherever it is narrow enough, the hand would touch something else")
    grasps = _from_here(site, fitting.found) if here else _with_bases(site.terrain, fitting.found, shape)
    return [replace(one, pose=site.to_map @ one.pose, base=site.to_map @ one.base) for one in grasps]


def _graspable_shape(site: Site, item: SceneObject) -> Shape:
    """Raises `NoGrasp` for what is not worth trying."""
    items = list(site.objects.values())
    if site.robot.arm_side == "none":
        raise NoGrasp("unreachable", "this robot has no arm")
    if is_place(item) or not item.size or not max(item.size):
        raise NoGrasp("no_shape", "the map has it only as a point")
    if max(item.size) > _LONGEST:
        raise NoGrasp("too_wide", f"at {max(item.size):.2f} m it is too large for one hand")
    if other := enclosing(item, items, site.surfaces):
        raise NoGrasp(
            "hemmed_in", f"it is inside the {other.label} (id {other.id}), which is only a box here"
        )
    return shape_of(item, items, site.surfaces)


def _with_bases(terrain: Terrain, ranked: list[Hold], shape: Shape) -> list[Grasp]:
    known: dict[tuple[float, ...], list[Reach]] = {}
    reason = "from where the robot has room to stand, the hand cannot come in at an angle that fits"

    def base_for(hold: Hold) -> tuple[float, Pose2] | None:
        nonlocal reason
        if (key := tuple((hold.pose[:3, 3] / 0.03).round())) not in known:
            try:
                known[key] = every_base_pose(terrain, hold.pose[:3, 3], body=shape.seen)
            except OutOfReach as refusal:
                known[key], reason = [], reason if any(known.values()) else str(refusal)
        return _best_base(terrain, hold, known[key])

    if not (grasps := _varied(ranked, base_for, terrain.solids.floor_height)):
        raise NoGrasp("unreachable", reason)
    return grasps


def _from_here(site: Site, ranked: list[Hold]) -> list[Grasp]:
    def base_for(hold: Hold) -> tuple[float, Pose2] | None:
        return (wrist_turn(site.robot, site.base, hold.pose), site.base) if site.reaches(hold.pose) else None

    if not (grasps := _varied(ranked, base_for, site.solids.floor_height)):
        raise NoGrasp("unreachable", "from where the robot stands, the arm reaches no hold on it")
    return grasps


def _varied(
    ranked: list[Hold], base_for: Callable[[Hold], tuple[float, Pose2] | None], floor_height: float
) -> list[Grasp]:
    """The best that can be reached and differ, so that what spoils one try may spare the next."""
    grasps: list[Grasp] = []
    for hold in ranked:
        repeats = sum(_same_kind(hold, grasp) for grasp in grasps)
        if repeats >= _MOST_OF_A_KIND or any(_alike(hold.pose, grasp.pose) for grasp in grasps):
            continue
        if choice := base_for(hold):
            turn, (x, y, yaw) = choice
            base = turn_about(np.zeros(3), yaw, np.array([x, y, floor_height]))
            score = hold.score * (1 - 0.15 * turn) * 0.75**repeats
            grasps.append(Grasp(hold.pose, base, hold.side, hold.width, hold.opening, score))
        # Some more than are kept, since a turned wrist costs a little.
        if len(grasps) == 2 * MOST_GRASPS:
            break
    return sorted(grasps, key=lambda grasp: -grasp.score)[:MOST_GRASPS]


def _best_base(terrain: Terrain, hold: Hold, bases: list[Reach]) -> tuple[float, Pose2] | None:
    """How far the hand must turn from the arm's line, and the base's pose."""
    turns = [(wrist_turn(terrain.robot, base.pose, hold.pose), base) for base in bases]
    for turn, base in sorted(turns, key=lambda pair: pair[1].cost + 6 * pair[0]):
        if reaches_hand(terrain.robot, base.pose, hold.pose, terrain.solids.floor_height):
            return turn, base.pose
    return None


def _same_kind(hold: Hold, grasp: Grasp) -> bool:
    is_level = abs(hold.pose[2, 3] - grasp.pose[2, 3]) < 0.008
    return bool(is_level and hold.side == grasp.side and abs(hold.width - grasp.width) < 0.03)


def _alike(first: Floats, second: Floats) -> bool:
    distance, angle = motion(first, second)
    return distance < 0.05 and angle < 0.7


def _pose_dict(pose: Floats) -> dict[str, list[float]]:
    position, orientation = pose[:3, 3].round(4) + 0.0, quaternion_of(pose).round(5) + 0.0
    return {"position": position.tolist(), "orientation": orientation.tolist()}
