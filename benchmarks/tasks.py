"""Carries out seeded tasks in simulated homes that are mapped from pixels, and judges by the homes' truth.

python benchmarks/tasks.py still [HOMES] [FIRST_SEED] [--maps FOLDER]   ten tasks a home
python benchmarks/tasks.py moved [HOMES] [FIRST_SEED] [--maps FOLDER]   the task's object is moved midway

Tasks are worded from the truth, so what the mapper missed or misnamed counts as a failure.
"""

import argparse
import shutil
import tempfile
import time
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

import numpy as np
from plans import GROUNDER, ROBOT, SMALL, TOPS, Truth, is_borne, make_tasks, shifted

import qsr
from qsr.acting.graspable import can_be_grasped
from qsr.acting.robot import Code
from qsr.acting.simulated import MappingRobot
from qsr.acting.simulated_arm import SimulatedArm
from qsr.acting.tasks.running import Chore
from qsr.geometry.boxes import hull, inside, iou
from qsr.geometry.grids import FREE, Pose2
from qsr.mapping.fusion import FusionUpdater
from qsr.mapping.nearby import place_of
from qsr.models.detector import Detector
from qsr.models.embedder import Embedder
from qsr.models.settings import ModelSettings
from qsr.scene.vocabulary import load_vocabulary
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording
from qsr.sim.robot import SimulatedRobot
from qsr.sim.space import distances

MIDWAY = 2.0
"""Seconds after the robot sets off."""


@cache
def updater():
    one_core = ModelSettings(threads=1)
    return partial(FusionUpdater, detector=Detector(one_core), embedder=Embedder(one_core))


def mapped(home, folder):
    if not folder.exists():
        with qsr.Mapper(folder, updater=updater()) as mapper:
            for frame in SimulatedRecording(home):
                mapper.add(frame)
    return folder


def answers(scene, home, ids):
    """The map's objects that the asker would point to, when asked which one."""
    items, is_a = list(scene), load_vocabulary().is_a
    places, chosen = np.array([place_of(item) for item in items]), []
    for thing in (thing for thing in home.objects if thing.id in ids):
        place = hull(thing.bounds, 0.05)[None]
        is_it = inside(places.mean(axis=1), place)[:, 0] & [is_a(item.label, thing.label) for item in items]
        scores = iou(place, places)[0] + is_it
        chosen += [items[scores.argmax()].id] * bool(scores.max() > 0.1)
    return chosen


def disturbed(home, thing, rng, robot_at):
    """With a small thing elsewhere in its room, or furniture shifted along with its load."""
    tops = [t for t in home.objects if t.label in TOPS and t.room == thing.room and t is not thing]
    for _ in range(500):
        if thing.label in SMALL and tops:
            top = tops[rng.integers(len(tops))]
            spot = np.append(
                rng.uniform(*top.bounds[:, :2]), top.bounds[1, 2] + np.ptp(thing.bounds[:, 2]) / 2
            )
            moved = [replace(shifted(thing, spot - thing.bounds.mean(axis=0)), support=top.id)]
            rim = [shifted(moved[0], (x, y, 0)) for x in (-0.05, 0.05) for y in (-0.05, 0.05)]
            if not all(is_borne(one, top) for one in rim):
                continue
        else:
            shift = np.append(rng.uniform(-1, 1, 2), 0)
            moved = [shifted(t, shift) for t in home.objects if thing.id in (t.id, t.support)]
            moved.sort(key=lambda t: t.id != thing.id)
        ids = {t.id for t in moved}
        others = [t for t in home.objects if t.id not in ids]
        later, new = replace(home, objects=(*others, *moved)), moved[0]
        apart = replace(home, objects=tuple(others))
        if (
            np.linalg.norm((new.pose - thing.pose)[:3, 3]) > 0.4
            and Truth(apart, robot_at).fits(new)
            and Truth(apart, robot_at).in_room(new, thing.room)
            and distances(robot_at, [new.bounds])[0] > 0.6
            and (thing.label not in SMALL or can_be_grasped(later, new, ROBOT))
        ):
            return later
    return None


def run_task(home, stored, task, rng, moves):
    kind, text, ids, goals = task
    body = SimulatedRobot(home)
    free = body.costmap().points(body.costmap().cells == FREE)[::7]
    start = body.pose = Pose2(*rng.choice(free[home.clearance(free) > 0.6]).tolist(), 0.0)
    arm, before = SimulatedArm(body, ROBOT), home

    def on_progress(headway):
        nonlocal moves, before
        if moves and (body.time > MIDWAY or headway.step):
            moves, before = False, disturbed(home, goals[0][0], rng, body.pose.position)
            if before is None:
                raise LookupError
            body.change_home(before)
        if VERBOSE and not headway.drive:
            print(
                "   ",
                f"{body.time:.0f} s",
                headway.plan.steps[headway.step].text,
                headway.why * (not headway.step),
            )

    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(stored, Path(scratch, "map"))
        with qsr.Mapper(folder, resume=True, updater=updater()) as mapper:
            chore = Chore(
                mapper.store, MappingRobot(body, mapper, ROBOT, 1.0), arm, ROBOT, GROUNDER, on_progress
            )
            result = chore.run(chore.plan(text, among=answers(mapper.scene, home, ids)))
    truth = Truth(before, start)
    truth.things, truth.given = {t.id: t for t in body.home.objects}, {t.id for t in arm.given}
    fault, unsafe = truth.fault([], goals), [*arm.unsafe, *["the base ran into something"] * body.collisions]
    verdict = "UNSAFE" if unsafe else "FAILED" if fault else "ok"
    print(
        home.seed, verdict, f"{text!r} ({result.replans} replans, {body.time:.0f} s):", result.text, *unsafe
    )
    row = {
        "tasks": 1,
        kind: 1,
        "as asked": not fault,
        f"{kind} as asked": not fault,
        "unsafe steps": len(unsafe),
    }
    is_claimed = result.code is Code.NONE
    return row | {
        "claimed wrongly": bool(fault) and is_claimed,
        "steps": len(result.done),
        result.code.name: 1,
    }


def run_home(seed, maps, moves, only):
    home, rng = make_home(seed), np.random.default_rng(seed)
    stored = mapped(home, maps / str(seed))
    graspable = cache(lambda thing: can_be_grasped(home, thing, ROBOT))
    for number, task in enumerate(chain(*(make_tasks(home, rng, graspable) for _ in range(2)))):
        if not only or number in only:
            began = time.process_time()
            try:
                yield run_task(home, stored, task, np.random.default_rng([seed, number]), moves)
            except LookupError:
                print(seed, f"{task[1]!r}: there is nowhere to move it to")
            print(f"    task {number}: {time.process_time() - began:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["still", "moved"])
    parser.add_argument("homes", type=int, nargs="?", default=10)
    parser.add_argument("first_seed", type=int, nargs="?", default=1113)
    parser.add_argument("--maps", type=Path, help="keeps the first maps between runs")
    parser.add_argument("--only", type=int, nargs="*", help="the numbers of the tasks in each home")
    parser.add_argument("--verbose", action="store_true")
    arguments, total = parser.parse_args(), Counter()
    VERBOSE = arguments.verbose
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.homes):
            for row in run_home(
                seed, arguments.maps or Path(scratch), arguments.mode == "moved", arguments.only
            ):
                total.update({name: int(value) for name, value in row.items()})
    print(dict(sorted(total.items())))
