"""Estimates the joints of simulated cupboards from six noisy views of each of two states.

python benchmarks/articulation.py [CUPBOARDS_OF_EACH_KIND] [FIRST_SEED]
"""

import sys
from typing import get_args

import numpy as np

from qsr.mapping.articulation import find_joints
from qsr.mapping.view import View
from qsr.sim.cupboards import Opening, make_cupboard
from qsr.sim.recording import SimulatedRecording
from qsr.sim.render import KINECT


def views(home, poses, noise_seed):
    frames = SimulatedRecording(home, camera=KINECT.resized(320, 240), poses=poses, noise_seed=noise_seed)
    return [View.of(frame.load(), frame.camera_to_world, frame.stamp, 3) for frame in frames]


def main(count=8, first_seed=1010):
    for opening in get_args(Opening):
        kind, errors, offsets = "slide" if opening in ("drawer", "sliding door") else "hinge", [], []
        for seed in range(first_seed, first_seed + count):
            truth = make_cupboard(seed, opening)
            joints = find_joints(views(truth.closed, truth.poses, 0), views(truth.opened, truth.poses, 1))
            if [joint.kind for joint in joints] != [kind]:
                print(f"  {seed}: {[str(joint) for joint in joints]}")
                continue
            errors.append(np.degrees(np.arccos(min(abs(joints[0].axis @ truth.axis), 1))))
            offsets.append(np.linalg.norm(np.cross(joints[0].point - truth.point, truth.axis)))
        print(
            f"{opening}: {sum(error <= 10 for error in errors)} of {count} right within 10 degrees;"
            f" worst {max(errors, default=0):.1f} degrees, {100 * max(offsets, default=0):.0f} cm off",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
