"""Replays steps on a copy of the map, and objects to what is unsafe, impossible or not what was asked.

It takes nothing from the planner's search, and believes neither a step's preconditions nor its effects.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from qsr.acting.reach import reaches
from qsr.acting.robot import Halt
from qsr.acting.tasks.limits import against_lifting, against_pushing
from qsr.acting.tasks.outcomes import is_achieved, release_point, wording
from qsr.acting.tasks.site import Site, sweep
from qsr.acting.tasks.steps import Objection, Step, Task
from qsr.acting.tasks.world import TOUCH
from qsr.geometry.arrays import Floats
from qsr.geometry.grids import Pose2, along
from qsr.scene.holding import ASKER

Finding = tuple[str, str]
_OVERLAP = 0.01
_SAME_PLACE = 0.1


def criticise(site: Site, steps: Sequence[Step], tasks: Sequence[Task] = ()) -> list[Objection]:
    """The objections to the first bad step, since what follows it cannot be known; else to the outcome."""
    replay, open_tasks = _Replay(site), list(tasks)
    for number, step in enumerate(steps):
        while open_tasks and replay.fulfils(open_tasks[0], None):
            open_tasks.pop(0)
        try:
            findings = list(replay.check(step))
        except Halt:
            findings = [("no_path", "The robot would be shut in.")]
        if findings:
            return [Objection(kind, step.object, text, number) for kind, text in findings]
        replay.apply(step)
        if open_tasks and replay.fulfils(open_tasks[0], step):
            open_tasks.pop(0)
    while open_tasks and replay.fulfils(open_tasks[0], None):
        open_tasks.pop(0)
    return list(replay.shortfalls(open_tasks[:1], tasks)) if tasks else []


class _Replay:
    def __init__(self, site: Site) -> None:
        self.site, self.robot, self.world, self.pose = site, site.robot, site.world.copy(), site.start
        self.handled: set[int] = set()

    def check(self, step: Step) -> Iterator[Finding]:
        needs_object = step.action not in ("go_to", "report")
        if (needs_object or step.object is not None) and step.object not in self.world:
            yield "missing", f"The map has no object {step.object!r:.60}."
        elif step.target is not None and step.target not in self.world:
            yield "missing", f"The map has no object {step.target!r:.60}."
        elif step.action == "go_to":
            yield from self._going(step)
        elif needs_object:
            check = {"look_at": self._looking, "pick": self._picking, "place": self._placing}
            yield from check.get(step.action, self._moving)(step, self.world.row(step.object))

    def apply(self, step: Step) -> None:
        world = self.world
        if step.action == "go_to":
            self.pose = step.pose or self.site.start
        elif step.action in ("pick", "place", "move"):
            row = world.row(step.object)
            self.handled.add(row)
            center = world.from_map(step.position) if step.position else None
            if step.action == "move" and center is not None:
                x, y = (self.pose.position + center[:2] - world.xy[row]).tolist()
                self.pose = Pose2(x, y, self.pose.yaw)
            holder = ASKER * (step.where == "asker")
            world.apply([world.lifted(row) if step.action == "pick" else world.set_at(row, center, holder)])

    def fulfils(self, task: Task, step: Step | None) -> bool:
        if any(id is not None and id not in self.world for id in (task.object, task.target)):
            return False
        if task.kind in ("hold", "put") and task.where != "aside":
            return is_achieved(self.world, task)
        actions = {"go": ("go_to",), "show": ("look_at",), "say": ("report",)}.get(
            task.kind, ("place", "move")
        )
        if step is None or step.action not in actions or str(step.object) != str(task.object):
            return False
        return task.kind != "go" or task.object is None or self._is_near(self.world.row(task.object), 0.1)

    def shortfalls(self, unmet: Sequence[Task], tasks: Sequence[Task]) -> Iterator[Objection]:
        world, first = self.world, self.site.world
        for task in unmet:
            name = world.name(world.row(task.object)) if task.object in world else "what was asked for"
            is_state = task.kind in ("hold", "put") and (task.target is None or task.target in world)
            text = f"leave {name} {wording(world, task)}" if is_state else f"{task.kind} {name}"
            yield Objection(
                "unfinished", task.object, f"The steps do not {text.replace('go ', 'go to ', 1)}."
            )
        named = {world.row(t.object) for t in tasks if t.kind in ("hold", "put") and t.object in world}
        for row in sorted(self.handled - named):
            support, id = first.support(row), world.items[row].id
            if not first.solid[row] or (
                support is not None and not against_lifting(first, support, self.robot)
            ):
                continue  # It was in the hand, or lay on something that was carried off.
            is_home = np.linalg.norm(world.center(row) - first.center(row)) < _SAME_PLACE
            if not world.solid[row] or not (is_home if support is None else row in world.loads(support)):
                yield Objection("not_restored", id, f"{world.name(row).capitalize()} is not put back.")

    def _going(self, step: Step) -> Iterator[Finding]:
        if step.pose is None and (step.object is not None or self.site.has_start):
            yield "no_path", "The step has no pose."
            return
        pose, terrain = step.pose or self.site.start, self.site.terrain(self.world, self.pose)
        # It may have begun closer to something than it would choose to stand.
        has_stood = pose in (self.site.start, self.site.origin)
        slack = np.mgrid[-3:4, -3:4].reshape(2, -1).T * 0.1 * has_stood
        if not terrain.grid.sample(terrain.routes.reachable, pose.position + slack).any():
            yield "no_path", f"No way that is wide enough leads to {pose.x:.2f}, {pose.y:.2f}."
        elif not has_stood and terrain.room(pose.position[None], np.array([pose.yaw]), snug=True) < -0.05:
            yield "no_path", f"The robot has no room to stand at {pose.x:.2f}, {pose.y:.2f}."

    def _is_near(self, row: int, slack: float) -> bool:
        return bool(
            self.world.distances(self.pose.position[None], [row])[0, 0] < self.robot.stand_off + slack
        )

    def _looking(self, step: Step, row: int) -> Iterator[Finding]:
        if not self._is_near(row, self.robot.arm_reach[1]):
            yield "out_of_reach", f"The robot is too far away to look at {self.world.name(row)}."

    def _reaching(self, point: Floats, name: str) -> Iterator[Finding]:
        line = along(self.pose.position, point[:2], 0.025)[:-8]
        if not reaches(self.robot, self.pose, point, self.world.floor):
            yield "out_of_reach", f"The arm does not reach {name} from where the robot stands."
        elif self.site.grid.sample(self.site.terrain(self.world, self.pose).opaque, line).any():
            yield "out_of_reach", f"A wall is between the robot and {name}."

    def _taking_hold(self, row: int, limit: Objection | None) -> Iterator[Finding]:
        world = self.world
        if limit:
            yield limit.kind, limit.text
        if world.held is not None:
            yield "order", f"The hand already holds {world.name(world.held)}."
        for load in world.loads(row):
            yield "load", f"{world.name(load).capitalize()} is still on {world.name(row)}."

    def _picking(self, step: Step, row: int) -> Iterator[Finding]:
        world = self.world
        yield from self._taking_hold(row, against_lifting(world, row, self.robot))
        yield from self._reaching(world.center(row), world.name(row))
        host = world.support(row)
        if (
            host is not None
            and world.items[row].id not in self.site.seen
            and world.physique.is_shut(world.items[host])
            and world.high[row] < world.high[host]
        ):
            yield "shut", f"{world.name(row).capitalize()} is inside {world.name(host)}, which I cannot open."

    def _placing(self, step: Step, row: int) -> Iterator[Finding]:
        world, name = self.world, self.world.name(row)
        if world.held != row:
            yield "order", f"The robot does not hold {name}."
        elif step.where == "asker":
            asker = self.site.origin.position if self.site.asker is None else self.site.asker[:2]
            if math.dist(asker, self.pose[:2]) > self.robot.stand_off + 0.3:
                yield "out_of_reach", f"The robot is too far from you to hand over {name}."
        elif step.position is None:
            yield "no_support", "The step has no position."
        else:
            center = world.from_map(step.position)
            inside = world.row(step.target) if step.where == "in" and step.target is not None else None
            yield from self._reaching(release_point(world, center, inside), f"the spot for {name}")
            if inside is not None and world.physique.is_open(world.items[inside]):
                yield from self._containing(row, center, inside)
            else:
                yield from self._standing(row, center)

    def _containing(self, row: int, center: Floats, container: int) -> Iterator[Finding]:
        world, name = self.world, self.world.name(row)
        opening, sides = (
            np.sort(2 * world.half[container]),
            np.sort([*2 * world.half[row], world.height(row)]),
        )
        volumes = 4 * world.half.prod(axis=1) * (world.high - world.low)
        if world.distances(center[None, :2], [container])[0, 0] > 0:
            yield "no_support", f"The spot for {name} is not in {world.name(container)}."
        elif (sides[:2] > opening).any() or volumes[[row, *world.loads(container)]].sum() > volumes[
            container
        ]:
            yield "no_room", f"{name.capitalize()} does not fit into {world.name(container)}."

    def _standing(self, row: int, center: Floats) -> Iterator[Finding]:
        world, physique, name = self.world, self.world.physique, self.world.name(row)
        spot, bottom = center[None, :2], center[2] - world.height(row) / 2
        # Where it stood at first, it had room, however the boxes overlap.
        if np.linalg.norm(center - self.site.world.center(row)) < 0.01 and self._is_undisturbed(row):
            return
        rows = np.flatnonzero(world.solid)
        below = [
            other
            for other in rows[world.distances(spot, rows)[0] == 0].tolist()
            if any(
                abs(level - bottom) < TOUCH for level in (*world.levels(other), self._stood_at(row, other))
            )
        ]
        support = max(below, key=lambda other: world.half[other].prod(), default=None)
        for other in self.site.collisions(world, row, center, support):
            yield "no_room", f"{world.name(other).capitalize()} is where {name} would go."
        if abs(bottom - world.floor) < 0.1:
            if not self.site.is_off_walls(world, row, spot, -0.03)[0]:
                yield "no_room", f"The spot for {name} is not on free floor."
        elif support is None:
            yield "no_support", f"Nothing would hold {name} up there."
        elif support == self.site.world.support(row):
            return
        elif not physique.bears(world.items[support]):
            yield "no_support", f"{world.name(support).capitalize()} is not something to put {name} on."
        elif physique.has(world.items[row], "fragile") and physique.is_poor_support(world.items[support]):
            yield "fragile", f"{name.capitalize()} is fragile, and {world.name(support)} is a poor support."

    def _stood_at(self, row: int, support: int) -> float:
        first = self.site.world
        return float(first.low[row]) if first.support(row) == support else math.inf

    def _is_undisturbed(self, row: int) -> bool:
        """Whether nothing has come to, or left, the place where it first stood."""
        first, moved = self.site.world, sorted(self.handled - {row})
        return first.solid[row] and all(
            np.linalg.norm(self.world.center(other) - first.center(other)) < 0.01
            or min(first.gap(row, other), self.world.gaps(row, first.xy[[row]], [other])[0, 0]) > 0
            for other in moved
        )

    def _moving(self, step: Step, row: int) -> Iterator[Finding]:
        site, world, name = self.site, self.world, self.world.name(row)
        yield from self._taking_hold(row, against_pushing(world, row, self.robot))
        if step.position is None:
            yield "no_path", "The step has no position."
            return
        end = world.from_map(step.position)
        if abs(end[2] - world.center(row)[2]) > TOUCH:
            yield "no_support", f"{name.capitalize()} would leave the floor."
        rim = sweep(world.outlines([row])[0, [0, 1, 2, 3, 0]])
        heights = np.linspace(world.low[row], world.high[row], 8)[::-1]
        if not any(reaches(self.robot, self.pose, (*at, z), world.floor) for z in heights for at in rim):
            yield "out_of_reach", f"The arm does not reach {name} from where the robot stands."
        bends = world.from_map(np.reshape(step.way[1:-1], (-1, 3)))[:, :2]
        spots = sweep(np.vstack([world.xy[row], bends, end[:2]]))
        own = {row, *world.loads(row)}
        others = [other for other in world.around(row, spots, world.low[row]) if other not in own]
        gaps, discs = world.gaps(row, spots, others), site.swept_by_robot(self.pose, spots - spots[0])
        struck = np.compress((gaps < np.minimum(gaps[0], 0) - _OVERLAP).any(axis=0), others).tolist()
        for other in sorted({*struck, *site.in_robots_way(world, *discs)} - own):
            yield "blocked", f"{world.name(other).capitalize()} is in the way of {name}."
        is_free = site.passes_walls(world, row, spots, -0.06)
        if not is_free or (site.grid.sample(site.wall_distance, discs[0]) < discs[1]).any():
            yield "no_path", f"A wall or unknown floor is in the way of {name}."
