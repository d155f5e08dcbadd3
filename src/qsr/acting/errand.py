"""Takes a robot to an object, checks that it is there, and searches when asked to."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qsr.acting.driving import Driver, Progress
from qsr.acting.goals import Goal, Request, find_goal, ground
from qsr.acting.likely import likely_places
from qsr.acting.robot import Code, DriveFailure, Halt, Robot
from qsr.acting.search import Search
from qsr.acting.settings import RobotSettings
from qsr.acting.solids import Solids, is_place
from qsr.acting.terrain import Terrain
from qsr.errors import InputError
from qsr.geometry.grids import Pose2
from qsr.grounding.answer import Match
from qsr.grounding.grounder import Grounder
from qsr.mapping.nearby import overlap
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.scene_map import SceneMap

_MOST_FAILURES = 4
_MOST_DRIVES = 30
_MOVED = 0.3
"""Metres that the target may shift in the map before the goal is worked out again."""
_MISSING = (Code.NOT_FOUND, Code.PARTIAL)


@dataclass(frozen=True)
class Outcome:
    code: Code
    """NONE means that the robot has arrived, or has explored all that it can reach."""
    text: str
    id: ObjectId | None = None
    seen: bool = False
    """Whether the camera saw the object on this errand."""
    matches: tuple[Match, ...] = ()


class Errand:
    """One request. `scene` must follow a stored map for the errand to notice what the mapper sees."""

    def __init__(
        self,
        scene: SceneMap,
        robot: Robot,
        settings: RobotSettings | None = None,
        grounder: Grounder | None = None,
        on_progress: Callable[[Progress], object] = lambda _: None,
    ) -> None:
        self._scene, self._robot, self._grounder = scene, robot, grounder or Grounder()
        self._settings = settings or RobotSettings()
        self._driver = Driver(robot, self._settings, on_progress)
        self._search = Search()
        self._deadline = math.inf
        self._failures = 0
        self._wavered: set[ObjectId] = set()
        self._tried: list[tuple[ObjectId, Pose2]] = []
        self._unseen: dict[ObjectId, float] = {}
        """What the camera failed to find on arrival, with its last sighting."""
        self._last_target: SceneObject | None = None

    def go_to(self, request: Request | str, *, search: bool = False, seconds: float | None = None) -> Outcome:
        """With `search`, what is not in the map, or has gone, is looked for during `seconds`."""
        request = Request(request) if isinstance(request, str) else request
        self._set_budget(seconds)
        try:
            for _ in range(_MOST_DRIVES):
                goal = self._goal(request)
                if search and goal.code in _MISSING and self._look_for(request):
                    continue
                if goal.code is not Code.NONE:
                    return self._refusal(goal)
                if outcome := self._visit(goal):
                    return outcome
            raise Halt(Code.UNREACHABLE, f"The target kept changing; I gave up after {_MOST_DRIVES} drives.")
        except Halt as halt:
            return Outcome(halt.code, str(halt), self._last_target.id if self._last_target else None)

    def explore(self, *, seconds: float | None = None) -> Outcome:
        """Map all that can be reached. This needs no localised map, and is how a lost robot finds itself."""
        self._set_budget(seconds)
        try:
            self._roam("exploring", lambda: False, None)
        except Halt as halt:
            return Outcome(halt.code, f"{halt} The map has {len(self._scene)} objects.")
        return Outcome(
            Code.NONE, f"I have seen all that I can reach. The map has {len(self._scene)} objects."
        )

    def search(self, name: str, turned_up: Callable[[], bool]) -> bool:
        """Look for a kind of thing until `turned_up`; False if there is nowhere left. It may raise `Halt`."""

        def done() -> bool:
            self._require_localised()
            return turned_up()

        self._set_budget(None)
        return self._roam("searching", done, name)

    def _set_budget(self, seconds: float | None) -> None:
        if seconds is not None and not 0 < seconds < math.inf:
            raise InputError(f"a budget is a positive number of seconds, not {seconds}")
        self._deadline = self._robot.now() + (seconds or self._settings.search_seconds)

    def _goal(self, request: Request) -> Goal:
        self._scene.refresh()
        return find_goal(
            self._scene,
            self._without_unseen(request),
            self._robot.stance(),
            self._robot.costmap(),
            robot=self._settings,
            grounder=self._grounder,
            avoid={id for id, _ in self._tried if self._tries(id) > 1},
        )

    def _refusal(self, goal: Goal) -> Outcome:
        target, searched = self._last_target, " I have searched all that I can reach." * self._search.begun
        if target and goal.code in _MISSING and self._scene.get(target.id) is None:
            text = f"The {target.label} (id {target.id}) is no longer where it was.{searched}"
            return Outcome(Code.GONE, text, target.id)
        if target and goal.code in _MISSING and target.id in self._unseen:
            text = f"I went to where the {target.label} (id {target.id}) was, but cannot see it.{searched}"
            return Outcome(Code.GONE, text, target.id)
        return Outcome(goal.code, goal.text + searched * (goal.code in _MISSING), matches=goal.matches)

    def _visit(self, goal: Goal) -> Outcome | None:
        """None if it must be worked out again."""
        scene = self._scene
        item = self._last_target = scene.objects[goal.approaches[0].id]
        untried = [
            one.pose for one in goal.approaches if all(one.pose.offset(p)[0] > 0.3 for _, p in self._tried)
        ]
        seen_before = self._last_seen(item.id)

        def still_there() -> bool:
            self._require_localised()
            now = scene.get(item.id)
            return now is not None and math.dist(now.center, item.center) < _MOVED

        pose = (untried or [goal.approaches[0].pose])[0]
        try:
            if not self._driver.drive(pose, still_there, Progress("driving", item, pose, goal.path)):
                return None
        except DriveFailure:
            self._tried.append((item.id, pose))
            self._failures += 1
            if self._failures >= _MOST_FAILURES or not untried:
                raise
            return None
        arrived = Outcome(
            Code.NONE, f"I am at the {item.label} (id {item.id}).", item.id, False, goal.matches
        )
        if is_place(item):
            return arrived
        keyframes = scene.history.keyframes_taken() if scene.history else 0
        self._driver.report(Progress("looking", item, pose))
        looked = self._robot.look_at(np.array(item.center))
        if not (still_there() or self._only_wavers(item)):
            return None
        if self._last_seen(item.id) != seen_before:
            return replace(arrived, seen=True)
        looked = looked and bool(scene.history and scene.history.keyframes_taken() > keyframes)
        # With no mapper or a late one, or for an object that no camera has shown, that means nothing.
        if seen_before is None or not looked:
            return replace(
                arrived, text=f"{arrived.text} The camera has not confirmed that it is still here."
            )
        self._tried.append((item.id, pose))
        if self._tries(item.id) > 1 or len(untried) < 2:
            self._unseen[item.id] = seen_before
        return None

    def _only_wavers(self, item: SceneObject) -> bool:
        """Whether its box has shifted in place under our eyes before: another drive would not settle it."""
        if (now := self._scene.get(item.id)) is None or overlap(item, now) == 0:
            return False
        again = item.id in self._wavered
        self._wavered.add(item.id)
        return again

    def _last_seen(self, id: ObjectId) -> float | None:
        return self._scene.history.last_seen(id) if self._scene.history else None

    def _tries(self, id: ObjectId) -> int:
        return sum(id == other for other, _ in self._tried)

    def _without_unseen(self, request: Request) -> Request:
        return replace(
            request, without=tuple(i for i, at in self._unseen.items() if self._last_seen(i) == at)
        )

    def _require_localised(self) -> None:
        self._scene.refresh()
        if self._scene.problem:
            raise Halt(Code.UNLOCALISED, f"I stopped: {self._scene.problem}.")

    def _look_for(self, request: Request) -> bool:
        """Whether the map now has something that fits."""
        scene = self._scene
        if request.id is not None:
            if (known := self._last_target) is None:
                return False
            name = known.label
        else:
            target = self._grounder.solve(scene, request.text)[0].target
            if not (target.name or target.purpose):
                return False
            name = target.name
        judged = (scene.revision, self._without_unseen(request), False)

        def turned_up() -> bool:
            nonlocal judged
            self._require_localised()
            if judged[:2] != (now := (scene.revision, self._without_unseen(request))):
                code = ground(scene, now[1], self._robot.stance(), self._grounder).code
                judged = *now, code not in _MISSING
            return judged[2]

        return self._roam("searching", turned_up, name)

    def _roam(self, stage: str, done: Callable[[], bool], sought: str | None) -> bool:
        """Go from one outlook to the next until `done`, or until nothing is left to see."""

        def go_on() -> bool:
            if self._robot.now() > self._deadline:
                raise Halt(Code.OUT_OF_TIME, f"The time for {stage} has run out.")
            return not done()

        # With no costmap the mapped floor serves, and at first there is none around the robot.
        if self._robot.costmap() is None and not self._search.begun:
            self._driver.report(Progress(stage, None, here := self._robot.stance().pose))
            self._robot.look_around(go_on)
            self._search.looked_from(here)
        failures = 0
        while go_on():
            self._scene.refresh()
            stance = self._robot.stance()
            # A map that the robot is lost in says nothing of what is around it.
            scene = SceneMap() if self._scene.problem else self._scene
            solids = Solids.of(scene, self._settings, stance.z)
            terrain = Terrain(self._robot.costmap(), solids, self._settings, stance.pose)
            places = None if sought is None else likely_places(scene, sought, solids)
            if (outlook := self._search.next_outlook(terrain, places)) is None:
                return False
            progress = Progress(stage, None, outlook, terrain.routes.path(outlook.position))
            try:
                if self._driver.drive(outlook, go_on, progress):
                    self._driver.report(replace(progress, path=None))
                    self._robot.look_around(go_on)
                    self._search.looked_from(outlook)
                failures = 0
            except DriveFailure:
                self._search.cannot_reach(outlook)
                if (failures := failures + 1) >= _MOST_FAILURES:
                    raise
        return True
