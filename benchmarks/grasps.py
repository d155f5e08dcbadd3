"""Scores grasps against the true meshes of simulated homes.

python benchmarks/grasps.py pixels SEED ROOMS [MAP]   on a map from pixels; MAP is one of that home
python benchmarks/grasps.py boxes FIRST_SEED HOMES    on the true boxes of three-room homes, and a Nav2 map

A small object has no side over 45 cm and stands on something or on the floor. One that the map lacks gets no
grasp. A best grasp is clean if the open hand comes in without touching anything, and both fingers then close
on the object and on nothing else.
"""

import sys
import tempfile
import time
from collections import Counter, defaultdict

import numpy as np

import qsr
from qsr.acting.grasps import NoGrasp, grasps_of
from qsr.acting.hand import WAY_IN, hand_boxes
from qsr.acting.site import Site
from qsr.geometry.boxes import hull, iou
from qsr.geometry.poses import transform
from qsr.scene.extents import object_corners
from qsr.settings import load_settings
from qsr.sim.home import make_home
from qsr.sim.occupancy import occupancy
from qsr.sim.recording import SimulatedRecording

ROBOTS = ("sim", "generic", "stretch", "spot")


def touches(triangles, box):
    """Whether any of (N, 3, 3) triangles meets an axis-aligned box, by separating axes."""
    corners, half = triangles - box.mean(axis=0), (box[1] - box[0]) / 2
    corners = corners[((corners.min(axis=1) <= half) & (corners.max(axis=1) >= -half)).all(axis=1)]
    edges = np.roll(corners, 1, axis=1) - corners
    normals = np.cross(edges[:, 0], edges[:, 1])[:, None]
    axes = np.concatenate([normals, *(np.cross(edges, unit) for unit in np.eye(3))], axis=1)
    shadows, radii = axes @ corners.transpose(0, 2, 1), np.abs(axes) @ half
    return bool(((shadows.min(axis=2) <= radii) & (shadows.max(axis=2) >= -radii)).all(axis=1).any())


def verdict(home, target, grasp, robot):
    to_hand = np.linalg.inv(grasp.pose)

    def mesh(parts, pose):
        return transform(to_hand @ pose, np.concatenate([part.corners for part in parts]).astype(float))

    own = mesh(target.model.parts, target.pose)
    others = [mesh(thing.model.parts, thing.pose) for thing in home.objects if thing is not target]
    others = np.concatenate([*others, mesh(home.structure, np.eye(4))])
    hand = hand_boxes(robot, grasp.opening)
    between = np.array([hand[1, 0], hand[0, 1]])
    hand[:, 0, 0] -= WAY_IN
    if any(touches(others, box) for box in (*hand, between)):
        return "touches another"
    if any(touches(own, box) for box in hand):
        return "bumps it"
    # The fingers meet in the middle, so a thing to one side would be pushed there first.
    left, right = between.copy(), between.copy()
    left[0, 1], right[1, 1] = -0.01, 0.01
    return "clean" if touches(own, left) and touches(own, right) else "misses it"


def small(home):
    return [
        thing
        for thing in home.objects
        if np.ptp(thing.bounds, axis=0).max() <= 0.45 and (thing.support or thing.bounds[0, 2] < 0.02)
    ]


def score(home, scene, counts, seconds, costmap=None, verbose=False):
    items = list(scene)
    boxes = hull(object_corners(items), 0.05)
    for name in ROBOTS:
        robot = load_settings(overrides={"robot.profile": name}).robot
        site = Site(scene, robot, costmap=costmap)
        for thing in small(home):
            overlaps = iou(hull(thing.bounds, 0.05)[None], boxes)[0]
            started, result = time.perf_counter(), "not mapped"
            if overlaps.max() >= 0.25:
                try:
                    best = grasps_of(site, items[overlaps.argmax()].id)[0]
                    seconds.append(time.perf_counter() - started)
                    result = verdict(home, thing, best, robot)
                    counts[name]["grasped"] += 1
                except NoGrasp as refusal:
                    result = refusal.status
            counts[name].update(["small", result])
            if verbose:
                print(f"{name:8} {thing.label:14} {np.ptp(thing.bounds, axis=0).round(2)} {result}")


def main(mode, seed, number, folder=None):
    counts, seconds = defaultdict(Counter), []
    if mode == "boxes":
        for home in map(make_home, range(int(seed), int(seed) + int(number))):
            fields = ("id", "label", "center", "size")
            objects = [{key: entry[key] for key in fields} for entry in home.truth()["objects"]]
            score(home, qsr.SceneMap.from_objects(objects), counts, seconds, occupancy(home, 0.1, 0.3))
    else:
        home = make_home(int(seed), int(number))
        with tempfile.TemporaryDirectory() as scratch:
            if folder is None:
                qsr.map_recording(SimulatedRecording(home), folder := f"{scratch}/map")
            score(home, qsr.open_map(folder), counts, seconds, verbose=True)
    for name, count in counts.items():
        total, grasped, clean = (count.pop(key, 0) for key in ("small", "grasped", "clean"))
        print(f"{name}: {grasped} of {total} get a grasp, and {clean} of those are clean. {dict(count)}")
    if seconds:
        print(f"median {np.median(seconds):.2f} s for an object that gets a grasp")


if __name__ == "__main__":
    if sys.argv[1:2] not in (["pixels"], ["boxes"]) or len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
