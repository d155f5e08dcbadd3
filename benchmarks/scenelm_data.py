"""Repair problems from simulated homes, for training and testing a SceneLM.

python benchmarks/scenelm_data.py sim-train --first-seed 100 --homes 145 --problems 25
python benchmarks/scenelm_data.py sim-test --first-seed 1030 --homes 10 --views 20 --problems 1
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.camera import Camera
from qsr.learning.oval.pipeline import annotate
from qsr.learning.oval.rows import write_problems
from qsr.learning.oval.settings import OvalSettings
from qsr.sim.home import Home, make_home
from qsr.sim.recording import SimulatedRecording
from qsr.sim.space import ROBOT_RADIUS
from qsr.sim.tour import camera_pose, tour

WIDTH, HEIGHT = 512, 384
FROM_TOUR = 0.4


def views(home: Home, count: int, rng: np.random.Generator) -> list[Floats]:
    """Some from the tour, and the others from any height, each roughly towards another object."""
    walk, toured = tour(home), round(FROM_TOUR * count)
    poses = [walk[int((step + rng.random()) * len(walk) / toured)] for step in range(toured)]
    rooms = {room.name: room.bounds[:, :2] for room in home.rooms}
    for index in np.resize(rng.permutation(len(home.objects)), 3 * count):
        thing = home.objects[index]
        spots, target = rng.uniform(*rooms[thing.room], (60, 2)), thing.bounds.mean(axis=0)
        ranges = np.linalg.norm(spots - target[:2], axis=1)
        spots = spots[(home.clearance(spots) > ROBOT_RADIUS) & (ranges > 0.8) & (ranges < 3.5)]
        if len(spots) and len(poses) < count:
            eye = np.append(spots[0], rng.uniform(0.6, 1.7))
            x, y, z = target - eye
            yaw, pitch = np.array([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]) + rng.normal(
                0, (0.25, 0.12)
            )
            poses.append(camera_pose(eye, yaw, np.clip(pitch, -0.8, 0.2)))
    return poses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    for name, default in {"first-seed": 100, "homes": 145, "views": 25, "problems": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    settings = OvalSettings(teacher="truth", side=WIDTH, keyframe_distance=0)
    for seed in range(given.first_seed, given.first_seed + given.homes):
        rng = np.random.default_rng(seed)
        home = make_home(seed, rooms=int(rng.choice([3, 4, 5, 5])))
        focal = 420.0 if seed % 2 else rng.uniform(300, 460)  # The first is a Kinect's.
        camera = Camera(focal, focal, (WIDTH - 1) / 2, (HEIGHT - 1) / 2, WIDTH, HEIGHT)
        recording = SimulatedRecording(home, camera=camera, poses=views(home, given.views, rng))
        print(f"Home {seed}: {annotate([recording], given.dataset, settings=settings)}", file=sys.stderr)
    summary = write_problems(given.dataset, problems=given.problems)
    print(f"{summary.rows} rows over {summary.pictures} pictures: {dict(summary.faults)}")


if __name__ == "__main__":
    main()
