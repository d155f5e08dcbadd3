"""Picks up the small things of simulated homes and sets them down again, judged by the simulated arm.

python benchmarks/grasps.py pixels FIRST_SEED HOMES [--maps FOLDER]   on maps from pixels, after a close look
python benchmarks/grasps.py boxes FIRST_SEED HOMES                    on the true boxes

A small thing has no side over 45 cm and hangs on no wall. Those that no grasp on the true mesh takes are
counted apart. One that the map lacks is a failure. The robot gets three tries at each, and stops up to its
tolerances off each goal.
"""

import argparse
import math
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from copy import copy
from pathlib import Path

import numpy as np

import qsr
from qsr.acting.arm import ArmFailure, Order, Verb
from qsr.acting.graspable import can_be_grasped
from qsr.acting.grasps import NoGrasp, grasps_of
from qsr.acting.reach import OutOfReach, base_poses
from qsr.acting.releases import Carried, find_release
from qsr.acting.robot import Stance
from qsr.acting.simulated import MappingRobot
from qsr.acting.simulated_arm import SimulatedArm
from qsr.acting.site import Site
from qsr.geometry.boxes import hull, iou
from qsr.geometry.grids import Pose2
from qsr.scene.extents import object_corners
from qsr.settings import load_settings
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording
from qsr.sim.robot import SimulatedRobot

ROBOTS = {
    name: load_settings(overrides={"robot.profile": name}).robot
    for name in ("sim", "generic", "stretch", "spot")
}
TRIES = 3
TOPS = ("table", "coffee table", "kitchen counter", "dresser", "nightstand", "tv stand")


def small(home):
    return [
        thing
        for thing in home.objects
        if np.ptp(thing.bounds, axis=0).max() <= 0.45 and (thing.support or thing.bounds[0, 2] < 0.02)
    ]


def mapped_as(items, thing):
    overlaps = iou(hull(thing.bounds, 0.05)[None], hull(object_corners(items), 0.05))[0]
    return items[overlaps.argmax()] if overlaps.max() >= 0.25 else None


def arrival(goal, robot, rng):
    turn, way = rng.uniform(0, math.tau), 0.9 * robot.goal_tolerance
    yaw = goal.yaw + rng.choice([-0.9, 0.9]) * robot.yaw_tolerance
    return Pose2(goal.x + way * math.cos(turn), goal.y + way * math.sin(turn), yaw)


def look_at(thing, body, mapper, rng):
    """From where the arm would reach it. Only the true place tells where to look for what the map lacks."""
    robot, item = ROBOTS["sim"], mapped_as(list(mapper.scene), thing)
    corners = object_corners([item])[0] if item else thing.bounds
    with suppress(OutOfReach):
        terrain = Site(mapper.scene, robot, Stance(body.pose, 0.0), body.costmap()).terrain
        body.pose = arrival(base_poses(terrain, corners.mean(axis=0), body=corners)[0].pose, robot, rng)
        MappingRobot(body, mapper, robot).look_at(corners.mean(axis=0))


def scenes(home, mode, maps, things):
    """For each thing: the robot, and the map as it is then."""
    body, rng = SimulatedRobot(home), np.random.default_rng(home.seed)
    if mode == "boxes":
        fields = ("id", "label", "center", "size")
        scene = qsr.SceneMap.from_objects(
            [{key: one[key] for key in fields} for one in home.truth()["objects"]]
        )
        yield from ((thing, body, scene) for thing in things)
        return
    with tempfile.TemporaryDirectory() as scratch:
        if not (stored := (maps or Path(scratch)) / str(home.seed)).exists():
            qsr.map_recording(SimulatedRecording(home), stored)
        with qsr.Mapper(shutil.copytree(stored, Path(scratch, "copy")), resume=True) as mapper:
            for thing in things:
                look_at(thing, body, mapper, rng)
                yield thing, body, mapper.scene


def take(arm, site_at, id, robot, rng):
    """What is carried or None, and what went wrong. It drives only when no new grasp is in reach."""
    body, tried, notes = arm.body, [], []
    for _ in range(2 * TRIES):
        site, fresh = site_at(body.pose), []
        with suppress(NoGrasp):
            found = grasps_of(site, id, here=True)
            fresh = [one for one in found if not any(np.allclose(one.pose, pose) for pose in tried)]
        if not fresh:
            try:
                found = grasps_of(site, id)
            except NoGrasp as refusal:
                return None, [*notes, refusal.status]
            body.pose = arrival(found[len(tried) % len(found)].base_pose, robot, rng)
            continue
        tried.append((grasp := fresh[0]).pose)
        try:
            arm.handle(Order(Verb.PICK, grasp.pose, grasp.opening, grasp.width), lambda: True)
            return Carried.of(site, id, grasp), notes
        except ArmFailure as failure:
            notes.append(str(failure))
        if len(tried) == TRIES:
            break
    return None, notes or ["never in reach"]


def set_down(arm, site_at, carried, robot, rng):
    """On a mapped table or the like, at the first of 20 random spots that gets a release."""
    body, site = arm.body, site_at(arm.body.pose)
    tops = [
        (top, mapped_as(list(site.objects.values()), top)) for top in body.home.objects if top.label in TOPS
    ]
    tops = [(top, item) for top, item in tops if item]
    for _ in range(20 * bool(tops)):
        top, item = tops[rng.integers(len(tops))]
        spot = np.append(rng.uniform(*top.bounds[:, :2]), top.pose[2, 3] + top.model.surface.height)
        try:
            body.pose = arrival(base_poses(site.terrain, np.add(spot, (0, 0, 0.1)))[0].pose, robot, rng)
        except OutOfReach:
            continue
        if release := find_release(site_at(body.pose), carried, spot, item.id):
            id = arm.held.id
            try:
                arm.handle(release.order, lambda: True)
            except ArmFailure as failure:
                return str(failure)
            is_on = any((thing.id, thing.support) == (id, top.id) for thing in body.home.objects)
            return "set down" if is_on else "on another thing"
    return "no release"


def attempt(thing, body, site_at, robot):
    """The names of the counts that this thing adds to, and a line about it."""
    arm, rng = SimulatedArm(copy(body), robot), np.random.default_rng([body.home.seed, thing.id])
    if (item := mapped_as(list(site_at(body.pose).objects.values()), thing)) is None:
        return ["not mapped"], "not mapped"
    carried, notes = take(arm, site_at, item.id, robot, rng)
    results = []
    if carried and arm.held.id == thing.id:
        results = ["taken", f"{thing.label} taken", *["at the first try"] * (not notes)]
        results.append(outcome := set_down(arm, site_at, carried, robot, rng))
        notes.append(outcome)
    results += [f"UNSAFE {line.split(':')[0]}" for line in arm.unsafe]
    return results, f"{'taken' if 'taken' in results else 'NOT TAKEN'} {notes}"


def main(mode, first_seed, homes, maps, robots):
    counts = defaultdict(Counter)
    for home in map(make_home, range(first_seed, first_seed + homes)):
        able = {name: [t for t in small(home) if can_be_grasped(home, t, ROBOTS[name])] for name in robots}
        things = [thing for thing in small(home) if any(thing in some for some in able.values())]
        for name in robots:
            counts[name].update({"small": len(small(home)), "can be grasped": len(able[name])})
        for thing, body, scene in scenes(home, mode, maps, things):
            for name in (name for name in robots if thing in able[name]):
                costmap, robot = body.costmap(), ROBOTS[name]

                def site_at(pose, scene=scene, robot=robot, costmap=costmap):
                    return Site(scene, robot, Stance(pose, None), costmap)

                results, line = attempt(thing, body, site_at, robot)
                counts[name].update([thing.label, *results])
                print(home.seed, name, thing.label, thing.id, line, flush=True)
    for name, count in counts.items():
        print(f"{name}: {dict(sorted(count.items()))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["pixels", "boxes"])
    parser.add_argument("first_seed", type=int)
    parser.add_argument("homes", type=int)
    parser.add_argument("--maps", type=Path, help="keeps each home's first map between runs")
    parser.add_argument("--robots", nargs="+", choices=ROBOTS, default=["sim"])
    main(**vars(parser.parse_args()))
