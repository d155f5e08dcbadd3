"""Maps two laps of simulated homes from drifting odometry, and scores them in the robot's last frame.

Usage: python benchmarks/drift.py [HOMES] [FIRST_SEED] [MODE ...]

The modes: `true` poses; `odom`, with drift of 1% and 0.5 degrees a metre; `world`, the same poses under a
name that does not give the drift away; `uncorrected`, the same taken as exact;
`sinking`, by 1 cm a metre.
"""

import json
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import qsr
from qsr.evaluation.mapping import score_map
from qsr.evaluation.truth import load_truth
from qsr.mapping.reframing import moved_fields
from qsr.mapping.settings import MappingSettings
from qsr.sim.home import make_home
from qsr.sim.recording import SimulatedRecording
from qsr.sim.sensor import odometry
from qsr.sim.tour import tour

METRICS = ("duplicates", "spurious", "found", "precision")


def score(frames, truth, mode, folder):
    poses = true = [frame.camera_to_world for frame in frames]
    if mode == "sinking":
        poses = odometry(true, stretch=0, degrees_per_metre=0, sinking=0.01)
    elif mode != "true":
        poses = odometry(true)
    settings = MappingSettings(poses="exact" if mode == "uncorrected" else "auto")
    name = {"odom": "odom", "sinking": "vision"}.get(mode, "world")
    with qsr.Mapper(folder / mode, frame=name, settings=settings) as mapper:
        for frame, pose in zip(frames, poses, strict=True):
            mapper.add(replace(frame, camera_to_world=pose))
    undone = true[-1] @ np.linalg.inv(poses[-1])
    scene = qsr.SceneMap.from_objects(
        [item.model_dump() | moved_fields(item, undone) for item in mapper.scene]
    )
    scores = score_map(scene, truth)
    return {"objects": len(scene)} | {name: round(100 * getattr(scores, name), 1) for name in METRICS}


def main(homes="5", first_seed="1000", *modes):
    rows = defaultdict(list)
    for seed in range(int(first_seed), int(first_seed) + int(homes)):
        home = make_home(seed, rooms=3)
        laps = SimulatedRecording(home, poses=2 * tour(home, round_trip=True))
        frames = [replace(frame, load=cache(frame.load)) for frame in laps]
        metres = np.linalg.norm(np.diff(np.array(laps.poses)[:, :3, 3], axis=0), axis=1).sum()
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "truth.json").write_text(json.dumps(laps.truth()))
            for mode in modes or ("true", "odom", "world", "uncorrected", "sinking"):
                rows[mode].append(score(frames, load_truth(Path(folder)), mode, Path(folder)))
                print(seed, f"{metres:.0f} m", mode, rows[mode][-1], flush=True)
    for mode, scores in rows.items():
        print(mode, {name: round(float(np.mean([row[name] for row in scores])), 1) for name in scores[0]})


if __name__ == "__main__":
    main(*sys.argv[1:])
