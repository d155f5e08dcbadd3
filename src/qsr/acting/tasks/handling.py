"""One step, as drives, looks and orders to the arm."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from qsr.acting.arm import Arm, ArmFailure, Order, Verb
from qsr.acting.driving import Driver, Progress
from qsr.acting.grasps import Grasp, NoGrasp, grasps_of
from qsr.acting.releases import Carried, Release, find_release
from qsr.acting.robot import Code, DriveFailure, Halt, Robot
from qsr.acting.settings import RobotSettings
from qsr.acting.site import Site
from qsr.acting.tasks.consolidation import Consolidation
from qsr.acting.tasks.effects import Effect, Grip
from qsr.acting.tasks.pushing import grip_point
from qsr.acting.tasks.steps import Step
from qsr.acting.tasks.stowaways import add_stowaways
from qsr.errors import QsrError
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Pose2
from qsr.geometry.poses import make_pose, motion, turn_about
from qsr.scene.holding import ASKER
from qsr.scene.records import ObjectId, SceneObject
from qsr.scene.store import MapStore

_MOST_LOOKS = 4
"""At a thing on which no grasp is found, each from another side."""
_OVERSIZED = 1.3
_TURNED = 0.1
_THERE = 0.01
_UNTURNED = (0, 0, 0, 1)


class Setback(QsrError):
    """The step was not done, and a new plan may do. `code` ends the task if there are too many."""

    def __init__(self, code: Code, text: str) -> None:
        super().__init__(text)
        self.code = code


class Handling:
    def __init__(
        self,
        store: MapStore,
        robot: Robot,
        arm: Arm,
        settings: RobotSettings,
        consolidation: Consolidation,
        driver: Driver,
    ) -> None:
        self._store, self._robot, self._arm, self._settings = store, robot, arm, settings
        self._scene, self._consolidation, self._driver = store.scene, consolidation, driver
        self._seen_from: dict[ObjectId, Pose2] = {}
        self._without_grasp: Counter[ObjectId] = Counter()
        self._failed_holds: list[Floats] = []

    def look_before(self, step: Step) -> None:
        """Show the mapper what the step is going to touch."""
        if step.action in ("look_at", "move") and step.object is not None:
            self._look_at(step.object)
        for point in step.way[1:] or ([step.position] if step.position else []):
            self._look(point)
        if step.action == "move":
            world = self._consolidation.situation().world
            if step.object in world:
                add_stowaways(self._store, world, world.row(step.object))

    def look_after(self, step: Step) -> None:
        """A mapper that lags takes in frames from before the step, and must see that they are outdated."""
        item = None if step.object is None else self._scene.get(step.object)
        if item and step.effects and step.where != "asker":
            self._robot.look_at(np.array(item.center))

    def do(self, step: Step) -> None:
        """Raises `Setback`, or `Halt`."""
        try:
            if step.action == "go_to" and step.pose:
                self._drive(step.pose, step.object)
            elif step.object is not None and step.action in ("pick", "place", "move"):
                handle = {"pick": self._pick, "place": self._place, "move": self._push}[step.action]
                (self._give if step.where == "asker" else handle)(step, step.object)
        except ArmFailure as failure:
            if step.action == "place" and not self._arm.holding():
                Effect(self._store, step.object or 0).let_go()
                raise Halt(Code.ARM_FAILED, f"{failure} It is no longer in the hand.") from None
            raise self._setback(step, Code.ARM_FAILED, str(failure)) from None

    def _setback(self, step: Step, code: Code, text: str) -> Setback:
        self._consolidation.shunned.append(self._robot.stance().pose)
        if step.action == "place" and step.position:
            self._consolidation.banned.append((step.object, np.array(step.position)))
        return Setback(code, text)

    def _drive(self, pose: Pose2, id: ObjectId | None) -> None:
        consolidation = self._consolidation

        def go_on() -> bool:
            consolidation.require_localised()
            return not consolidation.has_shifted(id)

        if max(self._robot.stance().pose.offset(pose)) < _THERE:
            return
        target = None if id is None else self._scene.get(id)
        try:
            has_arrived = self._driver.drive(pose, go_on, Progress("driving", target, pose, self._path(pose)))
        except DriveFailure as failure:
            consolidation.shunned.append(pose)
            raise Setback(failure.code, str(failure)) from None
        if not has_arrived and id is not None:
            raise Setback(Code.GONE, f"{consolidation.name(id).capitalize()} is no longer where it was.")

    def _path(self, pose: Pose2) -> Floats:
        return self._site().terrain.routes.path(pose.position)

    def _look(self, point: Sequence[float]) -> bool:
        pose = self._robot.stance().pose
        looked = self._robot.look_at(np.array(point))
        # With no head to turn it turns itself, and an arm at its side then points elsewhere.
        if self._settings.arm_side != "front" and self._robot.stance().pose.offset(pose)[1] > _TURNED:
            self._drive(pose, None)
        return looked

    def _look_at(self, id: ObjectId) -> None:
        history = self._scene.history
        if (item := self._scene.get(id)) is None or history is None:
            return
        before = history.last_seen(item.id)
        looked = self._look(item.center)
        self._scene.refresh()
        if before is not None and not looked:
            raise Halt(Code.NO_MAP, f"I cannot check the {item.label}: no mapper runs, or it is far behind.")
        # Of a thing that was only ever typed in, the typist's word is all there is.
        if before is None or history.last_seen(item.id) != before:
            self._seen_from[item.id] = self._robot.stance().pose

    def _require_seen(self, step: Step, id: ObjectId) -> None:
        name = self._consolidation.name(id)
        if id not in self._scene.objects:
            raise Setback(Code.GONE, f"{name.capitalize()} is no longer where it was.")
        if id not in self._seen_from or self._seen_from[id].offset(self._robot.stance().pose)[0] > 0.1:
            raise self._setback(step, Code.GONE, f"I cannot see {name} where it should be.")

    def _site(self) -> Site:
        return Site(self._scene, self._settings, self._robot.stance(), self._robot.costmap())

    def _pick(self, step: Step, id: ObjectId) -> None:
        self._require_seen(step, id)
        try:
            if (grasp := self._grasp(id, here=True)) is None and (other := self._grasp(id, here=False)):
                self._drive(other.base_pose, id)
                self._look_at(id)
                self._require_seen(step, id)
                grasp = self._grasp(id, here=True)
            if grasp is None:
                raise NoGrasp("unreachable", "I find no hold that the arm reaches, and that has not failed")
        except NoGrasp as reason:
            text = f"I cannot grasp {self._consolidation.name(id)}: {reason}."
            self._without_grasp[id] += 1
            if self._without_grasp[id] >= _MOST_LOOKS:
                raise Halt(Code.INFEASIBLE, text) from None
            raise self._setback(step, Code.INFEASIBLE, text) from None
        effect = Effect(self._store, id)
        self._failed_holds.append(grasp.pose)
        try:
            self._order(Order(Verb.PICK, grasp.pose, grasp.opening, grasp.width))
        except Halt:  # It may have been stopped with the thing in its hand.
            self._if_holding(True, lambda: effect.picked(Grip(grasp.pose, grasp.width, grasp.opening)))
            raise
        self._failed_holds.clear()
        effect.picked(Grip(grasp.pose, grasp.width, grasp.opening))

    def _grasp(self, id: ObjectId, *, here: bool) -> Grasp | None:
        try:
            grasps = grasps_of(self._site(), id, here=here)
        except NoGrasp as reason:
            if here and reason.status == "unreachable":
                return None
            raise
        untried = (
            g for g in grasps if not any(max(motion(g.pose, pose)) < 0.03 for pose in self._failed_holds)
        )
        return next(untried, None)

    def _place(self, step: Step, id: ObjectId) -> None:
        effect, name = Effect(self._store, id), self._consolidation.name(id)
        if (grip := Grip.of(effect.item)) is None:
            raise Halt(Code.ARM_FAILED, f"I do not know how the hand holds {name}. Take it out.")
        seen = effect.evidence.points if effect.evidence else None
        carried = Carried.around(effect.item, seen, grip.hand, grip.width, grip.opening)
        release = self._release(step, carried)
        if release is None:
            raise self._setback(step, Code.INFEASIBLE, f"From here the hand has no room to set {name} down.")
        try:
            self._order(release.order)
        except Halt:
            self._if_holding(False, lambda: effect.moved(release.motion, _room(step, effect.item)))
            raise
        effect.moved(release.motion, _room(step, effect.item))

    def _release(self, step: Step, carried: Carried) -> Release | None:
        world = self._consolidation.situation().world.copy()
        row, center = world.row(step.object), np.array(step.position)
        world.apply([world.set_at(row, center)])
        if step.where in ("on", "in") and world.solid[target := world.row(step.target)]:
            support: int | None = target
        else:
            support = world.support(row)
        item = None if support is None else world.items[support]
        into = step.where == "in" and item is not None and world.physique.is_open(item)
        bottom = center - (0, 0, world.height(row) / 2)
        return find_release(self._site(), carried, bottom, item.id if item else None, into=into)

    def _give(self, step: Step, id: ObjectId) -> None:
        effect = Effect(self._store, id)
        self._order(Order(Verb.GIVE, opening=self._settings.gripper_width))
        shift = np.subtract(step.effects[0].changes.get("center", effect.item.center), effect.item.center)
        effect.moved(make_pose(shift, _UNTURNED), _room(step, effect.item), ASKER)

    def _push(self, step: Step, id: ObjectId) -> None:
        self._require_seen(step, id)
        situation, effect = self._consolidation.situation(), Effect(self._store, id)
        here, world = self._robot.stance().pose, situation.world
        point = grip_point(situation.site, world, world.row(id), here)
        if point is None:
            raise self._setback(step, Code.INFEASIBLE, f"I cannot reach {world.name(world.row(id))}.")
        hand = turn_about(np.zeros(3), math.atan2(point[1] - here.y, point[0] - here.x), point)
        way = (np.array(step.way[1:]) - effect.item.center) * (1, 1, 0)
        corners = tuple((x, y, z) for x, y, z in way.tolist())
        self._order(Order(Verb.PUSH, hand, self._settings.gripper_width, way=corners))
        effect.moved(make_pose(way[-1], _UNTURNED), _room(step, effect.item))

    def _order(self, order: Order) -> None:
        def go_on() -> bool:
            self._consolidation.require_localised()
            return True

        self._arm.handle(order, go_on)

    def _if_holding(self, expected: bool, record: Callable[[], None]) -> None:
        with suppress(Halt):  # The next task asks the hand again.
            if self._arm.holding() == expected:
                record()


def _room(step: Step, item: SceneObject) -> str | None:
    room: str | None = step.effects[0].changes.get("room", item.room)
    return room
