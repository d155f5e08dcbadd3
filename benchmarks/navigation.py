"""Sends the simulated robot to things by name, from pixels, and scores where it ends up.

python benchmarks/navigation.py known [HOMES] [FIRST_SEED] [REQUESTS]   on a map of the home as it is
python benchmarks/navigation.py moved [HOMES] [FIRST_SEED] [REQUESTS]   the object has moved, and search is on
python benchmarks/navigation.py approach NAV_MAP                        the time that an approach pose takes

Requests are made from the home's truth, so what the mapper missed or misnamed counts as a failure.
"""

import sys
import tempfile
import time
from collections import Counter

import numpy as np

import qsr
from qsr.acting.errand import Errand
from qsr.acting.goals import Request
from qsr.acting.robot import Code
from qsr.acting.simulated import MappingRobot
from qsr.geometry.grids import FREE, Pose2
from qsr.geometry.routes import Routes, nearest_passable, path_length
from qsr.scene.vocabulary import load_vocabulary
from qsr.settings import load_settings
from qsr.sim.changing import relocated
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording
from qsr.sim.robot import RADIUS, SimulatedRobot
from qsr.sim.space import distances

NEAR, FACING = 1.0, np.radians(30)
VOCABULARY = load_vocabulary()


def wording(home, thing):
    """The request, and the things that would be right."""
    namesakes = [other for other in home.objects if VOCABULARY.is_a(other.label, thing.label)]
    if len(namesakes) == 1:
        return f"go to the {thing.label}", namesakes
    # The colour of a picture or a clock is that of its frame, which nobody would name it by.
    if (
        thing.label not in ("picture", "clock")
        and [other.color for other in namesakes].count(thing.color) == 1
    ):
        return f"go to the {thing.color} {thing.label}", [thing]
    return f"go to a {thing.label}", namesakes


def beside(home, thing, positions):
    """Near the thing, and not beyond a wall."""
    room = next(room for room in home.rooms if room.name == thing.room)
    areas = [room.bounds, *(door.bounds for door in home.doorways if thing.room in door.rooms)]
    on_its_side = distances(positions, areas).min(axis=-1) < RADIUS
    return (distances(positions, [thing.bounds])[..., 0] <= NEAR) & on_its_side


def has_arrived(home, thing, pose):
    x, y = thing.bounds.mean(axis=0)[:2] - pose.position
    return beside(home, thing, pose.position) and pose.offset(Pose2(*pose[:2], np.arctan2(y, x)))[1] <= FACING


def shortest(body, things):
    grid, passable = body.costmap(), body.clearance >= RADIUS
    start = nearest_passable(grid, passable, body.clearance == 0, body.pose.position, 0.3)
    routes = Routes(grid, passable, start, grid.resolution)
    places = grid.points(routes.reachable)
    places = places[np.any([beside(body.home, thing, places) for thing in things], axis=0)]
    return path_length(routes.path(places[routes.lengths(places).argmin()])) if len(places) else np.inf


def run_home(seed, requests, moved, folder):
    home, rng = make_home(seed, rooms=3), np.random.default_rng(seed)
    with qsr.Mapper(folder, resume=True) as mapper:
        for frame in SimulatedRecording(home) if not len(mapper.scene) else ():
            mapper.add(frame)
    settings, grounder = load_settings(overrides={"robot.profile": "sim"}).robot, qsr.Grounder()
    body = SimulatedRobot(home)
    with qsr.Mapper(folder, resume=True) as mapper:
        robot = MappingRobot(body, mapper, settings)
        for id in rng.permutation([thing.id for thing in home.objects]):
            thing = next((thing for thing in body.home.objects if thing.id == id), None)
            if thing is None or not requests:
                continue
            if moved:
                later = relocated(body.home, thing, rng)
                if later is None or len(wording(body.home, thing)[1]) > 1:
                    continue
                body.change_home(later)
                thing = next(thing for thing in later.objects if thing.id == id)
            text, right = wording(body.home, thing)
            # Not what the robot is already at, nor what no robot can get near.
            if not 0.5 < (best := shortest(body, right)) < np.inf:
                continue
            requests -= 1
            travelled, collisions, began = body.travelled, body.collisions, body.time
            outcome = Errand(mapper.scene, robot, settings, grounder).go_to(text, search=moved)
            there, claimed = (
                any(has_arrived(body.home, t, body.pose) for t in right),
                outcome.code is Code.NONE,
            )
            row = {
                "arrived": claimed and there,
                "spl": (claimed and there) * best / max(best, body.travelled - travelled),
                "false claims": claimed and not there,
                "collisions": body.collisions - collisions,
                "seconds": body.time - began,
            }
            gap = distances(body.pose.position, [thing.bounds for thing in right]).min()
            verdict = "ok" if row["arrived"] else "FAILED"
            print(seed, verdict, f"{text!r} {gap:.2f} m, SPL {row['spl']:.2f}:", outcome.text, flush=True)
            yield row | {outcome.code.name: 1, "requests": 1}


def drive(moved, homes="10", first_seed="1000", requests="10"):
    total = Counter()
    for seed in range(int(first_seed), int(first_seed) + int(homes)):
        with tempfile.TemporaryDirectory() as folder:
            for row in run_home(seed, int(requests), moved, folder):
                total.update({name: float(value) for name, value in row.items()})
    for name in ("arrived", "spl", "seconds"):
        total[name] /= total["requests"]
    print({name: round(value, 3) for name, value in total.items()})


def approach(nav_map):
    grid, rng, grounder = qsr.read_nav_map(nav_map), np.random.default_rng(0), qsr.Grounder()
    floor = grid.points(grid.distance_to(grid.cells != FREE) > 1)
    crates = [
        {"id": number, "label": "crate", "center": [*place, 0.25], "size": [0.5] * 3}
        for number, place in enumerate(rng.choice(floor, 50).tolist())
    ]
    scene = qsr.SceneMap.from_objects(crates)
    for profile in ("stretch", "spot"):
        robot, times, statuses = load_settings(overrides={"robot.profile": profile}).robot, [], Counter()
        for number, start in enumerate(rng.choice(floor, 50)):
            request = Request(id=number) if number % 2 else "a crate"
            began = time.perf_counter()
            statuses[
                qsr.find_goal(scene, request, (*start, 0), grid, robot=robot, grounder=grounder).status
            ] += 1
            times.append(1000 * (time.perf_counter() - began))
        print(profile, "p50 {:.0f} ms, p95 {:.0f} ms".format(*np.percentile(times, [50, 95])), dict(statuses))


if __name__ == "__main__":
    mode, *arguments = sys.argv[1:]
    approach(*arguments) if mode == "approach" else drive({"known": False, "moved": True}[mode], *arguments)
