"""Plans seeded tasks on the true maps of simulated homes, and replays them against the homes' own shapes.

python benchmarks/plans.py tasks [HOMES] [FIRST_SEED]   five tasks a home: the planner and the critic
python benchmarks/plans.py speed [FIRST_SEED]           a map of over 1,000 objects
"""

import math
import sys
import time
from collections import Counter
from dataclasses import replace

import numpy as np

import qsr
from qsr.acting.tasks.planner import Planner
from qsr.acting.tasks.planning import Situation
from qsr.acting.tasks.steps import Blocked
from qsr.geometry.grids import FREE, Pose2
from qsr.geometry.poses import transform
from qsr.settings import load_settings
from qsr.sim.home import make_home
from qsr.sim.occupancy import occupancy
from qsr.sim.space import distances

ROBOT = load_settings(overrides={"robot.profile": "sim"}).robot
SMALL = ("mug", "book", "bottle", "bowl", "vase", "laptop")
TOPS = ("table", "coffee table", "kitchen counter", "desk", "dresser", "nightstand", "tv stand")
GROUNDER = qsr.Grounder()


def true_objects(home, shift=(0, 0, 0), first_id=0):
    return [
        {"id": first_id + thing.id, "label": thing.label, "room": thing.room}
        | {
            "center": (thing.bounds.mean(axis=0) + shift).tolist(),
            "size": np.ptp(thing.bounds, axis=0).tolist(),
        }
        for thing in home.objects
    ]


def make_tasks(home, rng, can_be_picked=lambda thing: True):
    """(kind, text, ids that settle "the mug", [(thing, relation, target)]). None is tried beforehand."""

    def one(labels, *, besides=(), room=None, moved=False):
        fit = [
            t for t in home.objects if t.label in labels and t.id not in besides and room in (None, t.room)
        ]
        fit = [t for t in fit if t.label not in SMALL or can_be_picked(t)]
        fit = [
            t for t in fit if not moved or all(can_be_picked(x) for x in home.objects if x.support == t.id)
        ]
        return fit[rng.integers(len(fit))] if fit else None

    thing = one(SMALL)
    yield "fetch", f"bring me the {thing.label}", [thing.id], [(thing, "asker", None)]
    thing = one(SMALL)
    top = one(TOPS, besides=[thing.support])
    yield "put", f"put the {thing.label} on the {top.label}", [thing.id, top.id], [(thing, "on", top)]
    labels = [name for name in SMALL if all(can_be_picked(t) for t in home.objects if t.label == name)]
    label = one(labels).label
    supports = {t.support for t in home.objects if t.label == label}
    top = one(TOPS[:4], besides=supports if len(supports) == 1 else ())
    goals = [(t, "on", top) for t in home.objects if t.label == label]
    yield "tidy", f"put all the {label}s onto the {top.label}", [top.id], goals
    first = one(SMALL)
    second, top = one(set(SMALL) - {first.label}), one(TOPS[:4], besides=[first.support])
    text = f"pick up the {first.label}, then put it on the {top.label}, and then bring me the {second.label}"
    yield "sequence", text, [first.id, second.id, top.id], [(first, "on", top), (second, "asker", None)]
    piece = one(["coffee table"], moved=True) if rng.random() < 0.6 else None
    piece = piece or one(["chair", "nightstand", "coffee table"], moved=True)
    anchors = [
        t
        for t in home.objects
        if t.room == piece.room
        and t.label != piece.label
        and t.bounds[0, 2] < 0.05
        and gap(t.bounds, piece.bounds) > 1
    ]
    anchor = anchors[rng.integers(len(anchors))]
    text = f"move the {piece.label} next to the {anchor.label}"
    yield "move", text, [piece.id, anchor.id], [(piece, "next_to", anchor)]


def gap(first, second):
    return float(np.linalg.norm(np.maximum(first[0] - second[1], second[0] - first[1])[:2].clip(0)))


def shifted(thing, shift):
    pose = thing.pose.copy()
    pose[:3, 3] += shift
    return replace(thing, pose=pose)


def is_borne(thing, by):
    """Whether a face of `by` lies right under the middle of `thing`."""
    faces = np.concatenate([transform(by.pose, part.corners) for part in by.model.parts])
    faces = faces[(np.abs(faces[..., 2] - thing.bounds[0, 2]) < 0.03).all(axis=1)]
    a = faces[..., :2] - thing.bounds.mean(axis=0)[:2]
    b = np.roll(a, 1, axis=1)
    turns = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return bool(
        (((turns >= 0).all(axis=1) | (turns <= 0).all(axis=1)) & (np.abs(turns.sum(axis=1)) > 1e-9)).any()
    )


class Truth:
    """Carries steps out on the home. It uses nothing of the planner's or the critic's."""

    def __init__(self, home, start):
        self.home, self.start, self.at = home, np.array(start[:2]), np.array(start[:2])
        self.things = {thing.id: thing for thing in home.objects}
        self.held, self.given = None, set()

    def fault(self, steps, goals):
        for step in steps:
            if step.action not in ("look_at", "report") and (fault := getattr(self, step.action)(step)):
                return fault
        for thing, relation, target in goals:
            now = self.things.get(thing.id)
            if relation == "asker":
                is_so = thing.id in self.given
            elif relation == "on":
                is_so = now and now.support == target.id
            else:
                is_so = gap(now.bounds, target.bounds) <= 0.6 and self.in_room(now, target.room)
            if not is_so:
                return "not as asked"
        for was in (t for t in self.home.objects if t.id not in [goal[0].id for goal in goals]):
            now = self.things.get(was.id)
            if not now or now.support != was.support or (not was.support and gap(now.bounds, was.bounds) > 0):
                return "not restored"
        return None

    def in_room(self, thing, name):
        room = next(room for room in self.home.rooms if room.name == name)
        return distances(thing.bounds.mean(axis=0)[:2], [room.bounds])[0] == 0

    def stands(self, point, without=None):
        low = [t for t in self.things.values() if t.id != without and t.bounds[0, 2] < ROBOT.height]
        return replace(self.home, objects=tuple(low)).clearance(np.array(point)) >= ROBOT.width / 2 - 0.01

    def fits(self, thing):
        others = np.array([t.bounds for t in self.things.values() if t.id not in (thing.id, thing.support)])
        shared = np.minimum(others[:, 1], thing.bounds[1]) - np.maximum(others[:, 0], thing.bounds[0])
        rim = np.stack(np.meshgrid(*np.linspace(*thing.bounds[:, :2] + [[0.02], [-0.02]], 12).T), axis=-1)
        return (
            not (shared > 0.015).all(axis=1).any() and replace(self.home, objects=()).clearance(rim).min() > 0
        )

    def reaches(self, point):
        return math.dist(self.at, point[:2]) <= ROBOT.arm_reach[1] + 0.01 and point[2] <= ROBOT.arm_heights[1]

    def is_laden(self, id):
        return any(thing.support == id for thing in self.things.values())

    def go_to(self, step):
        self.at = step.pose.position
        return None if self.stands(self.at) else "the robot collides"

    def pick(self, step):
        thing = self.things.get(step.object)
        if self.held or not thing or self.is_laden(thing.id) or not self.reaches(thing.bounds.mean(axis=0)):
            return "cannot pick"
        self.held = self.things.pop(thing.id)
        return None

    def place(self, step):
        thing, self.held = self.held, None
        if not thing or thing.id != step.object:
            return "not held"
        if step.where == "asker":
            self.given.add(thing.id)
            return None if math.dist(self.at, self.start) < 1.5 else "far from the asker"
        thing = shifted(thing, step.position - thing.bounds.mean(axis=0))
        under = [
            t.id for t in self.things.values() if gap(t.bounds, thing.bounds) == 0 and is_borne(thing, t)
        ]
        if not under and abs(thing.bounds[0, 2]) > 0.03:
            return "falls"
        self.things[thing.id] = thing = replace(
            thing, support=under[0] if thing.bounds[0, 2] > 0.03 else None
        )
        return None if self.fits(thing) and self.reaches(step.position) else "cannot place"

    def move(self, step):
        thing = self.things[step.object]
        if self.held or self.is_laden(thing.id) or distances(self.at, [thing.bounds])[0] > ROBOT.arm_reach[1]:
            return "cannot push"
        for corner in (*step.way[1:-1], step.position):
            leg = corner - thing.bounds.mean(axis=0)
            count = math.ceil(np.linalg.norm(leg) / 0.1)
            for _ in range(count):
                thing, self.at = shifted(thing, leg / count), self.at + leg[:2] / count
                if not self.fits(thing) or not self.stands(self.at, thing.id):
                    return "collides while pushing"
        self.things[thing.id] = thing
        return None


def broken(home, steps, rng):
    """(how, steps). Those that the truth finds nothing wrong with are left out by the caller."""

    def edited(at, **changes):
        return [*steps[:at], replace(steps[at], **changes), *steps[at + 1 :]]

    def any_of(*actions):
        found = [at for at, s in enumerate(steps) if s.action in actions and s.where != "asker"]
        return found[rng.integers(len(found))] if found else None

    other = home.objects[rng.integers(len(home.objects))].bounds.mean(axis=0)
    for action in ("go_to", "pick", "place"):
        if (at := any_of(action)) is not None:
            yield f"no {action}", [*steps[:at], *steps[at + 1 :]]
    yield "cut short", steps[: rng.integers(len(steps))]
    if (at := any_of("go_to")) is not None:
        yield "pose in a thing", edited(at, pose=Pose2(*other[:2]))
    if (at := any_of("place")) is not None:
        yield "in the air", edited(at, position=tuple(np.add(steps[at].position, (0, 0, 0.2))))
        yield (
            "spot shifted",
            edited(at, position=tuple(steps[at].position + rng.normal(0, 0.3, 3) * (1, 1, 0))),
        )
    if (at := any_of("move")) is not None:
        yield "not cleared", [s for s in steps if s.agenda[0].object == steps[at].object]
        yield "pushed into a thing", edited(at, position=(*other[:2], steps[at].position[2]))


def run_tasks(homes=20, first_seed=1040):
    done, sound, caught, seconds = Counter(), Counter(), Counter(), []
    for seed in range(first_seed, first_seed + homes):
        home, rng = make_home(seed), np.random.default_rng(seed)
        scene, costmap = qsr.SceneMap.from_objects(true_objects(home)), occupancy(home, 0.1, 0.3)
        free = costmap.points(costmap.cells == FREE)[::7]
        start = (*rng.choice(free[home.clearance(free) > 0.5]), 0.0)
        for kind, text, ids, goals in make_tasks(home, rng):
            situation, began = Situation(scene, start, costmap, ROBOT), time.process_time()
            plan = situation.plan(text, among=ids, grounder=GROUNDER)
            seconds.append(time.process_time() - began)
            fault = Truth(home, start).fault(plan.steps, goals) if plan.steps else f"refused: {plan.text}"
            done[kind, "wrong" if fault and plan.steps else "refused" if fault else "right"] += 1
            if fault:
                print(f"{seed} {text}: {fault}")
            try:  # Before the critic has had a say, or it would pass them all.
                steps = Planner(situation.site).run(plan.tasks)
            except Blocked:
                continue
            if not steps or Truth(home, start).fault(steps, goals):
                continue
            sound[not situation.judge(steps, plan.tasks)] += 1
            for how, wrong in broken(home, steps, rng):
                if Truth(home, start).fault(wrong, goals):
                    caught[how, bool(situation.judge(wrong, plan.tasks))] += 1
    right = sum(count for (_, outcome), count in done.items() if outcome == "right")
    print(f"as asked: {right} of {done.total()}", sorted(done.items()))
    print(f"sound plans passed: {sound[True]} of {sound.total()}")
    missed = {how: count for (how, is_caught), count in caught.items() if not is_caught}
    print(
        f"broken plans caught: {caught.total() - sum(missed.values())} of {caught.total()}; missed {missed}"
    )
    print(f"CPU seconds a plan: median {np.median(seconds):.2f}, most {max(seconds[1:]):.2f}")


def run_speed(first_seed=1040):
    """Copies of one home side by side, as boxes alone."""
    home = make_home(first_seed)
    copies = 1000 // len(home.objects) + 1
    side = math.ceil(math.sqrt(copies))
    pitch = np.ptp([thing.bounds[0] for thing in home.objects], axis=0) + 2
    shifts = [pitch * (n % side, n // side, 0) for n in range(copies)]
    scene = qsr.SceneMap.from_objects(
        entry for n, shift in enumerate(shifts) for entry in true_objects(home, shift, 1000 * n)
    )
    GROUNDER.warm(scene)
    for kind, text, ids, _ in make_tasks(home, np.random.default_rng(first_seed)):
        text, began = text.replace("all the", "two"), time.process_time()
        plan = Situation(scene, robot=ROBOT).plan(text, among=ids, grounder=GROUNDER)
        took = time.process_time() - began
        print(f"{len(scene)} objects, {kind}: {plan.status}, {len(plan.steps)} steps, {took:.2f} CPU seconds")


if __name__ == "__main__":
    {"tasks": run_tasks, "speed": run_speed}[sys.argv[1]](*map(int, sys.argv[2:]))
