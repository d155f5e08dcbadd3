"""Scores the labelled cloud with each of its steps switched off.

python benchmarks/points.py MAP RECORDING [--seed N]

With the seed of a simulated home, it also labels a scan of all that home's surfaces, seen or not, whose
truth is exact; and that scan again with stray points, as photogrammetry leaves them.
"""

import argparse

import numpy as np
import trimesh

from qsr.evaluation.mapping import grown_hulls, load_truth, match_objects
from qsr.evaluation.points import score_points
from qsr.export.cloud import Grid, Points, joined
from qsr.export.labelled import CELL
from qsr.export.labelling import clean, fill, vote
from qsr.export.map_points import MapPoints
from qsr.export.views import Views, points_of
from qsr.frames.recording import open_recording
from qsr.geometry.boxes import hull, iou
from qsr.geometry.poses import transform
from qsr.mapping.settings import MappingSettings
from qsr.scene.store import open_map
from qsr.sim.home import make_home

DENSITY = 1500
"""Points to a square metre."""


def scan(home):
    placed = [(part, np.eye(4), 0) for part in home.structure]
    placed += [(part, thing.pose, thing.id) for thing in home.objects for part in thing.model.parts]
    triangles = np.concatenate([transform(pose, part.corners.astype(float)) for part, pose, _ in placed])
    ids = np.repeat([id for *_, id in placed], [len(part.corners) for part, *_ in placed])
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    positions, faces = trimesh.sample.sample_surface(mesh, int(mesh.area * DENSITY), seed=0)
    return Points(np.asarray(positions), ids=ids[faces])


def with_strays(points, share=0.02):
    count = int(share * len(points))
    positions = np.random.default_rng(0).uniform(*hull(points.positions), (count, 3))
    return joined([points, Points(positions, ids=np.zeros(count, int))])


def variants(positions, views, mapped):
    voted, nearest = vote(positions, views, mapped), mapped.ids_at(positions)
    filled = fill(positions, voted)
    yield "all", clean(positions, filled)
    yield "no voting (the map alone)", clean(positions, fill(positions, nearest))
    yield "no filling", clean(positions, voted)
    yield "no DBSCAN", filled


def box_iou(positions, ids, pairs):
    """How well the box around each found object's points fits its true one."""
    overlaps = [
        iou(hull(own, 0.05)[None], grown_hulls([true])).item() if len(own := positions[ids == number]) else 0
        for true, number in pairs
    ]
    return np.mean(overlaps)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("map")
    parser.add_argument("recording")
    parser.add_argument("--seed", type=int)
    arguments = parser.parse_args()
    scene, truth = open_map(arguments.map), load_truth(arguments.recording)
    mapped, matched = MapPoints(scene), match_objects(scene, truth)
    numbers = {item.id: number for number, item in mapped.objects.items()}
    pairs = [(true, numbers[matched[true.id]]) for true in truth.objects if true.id in matched]
    views = list(Views(open_recording(arguments.recording), mapped, MappingSettings().max_range))
    clouds = {"fused": Grid(map(points_of, views), CELL).points}
    if arguments.seed is not None:
        clouds["scan"] = scan(make_home(arguments.seed))
        clouds["scan, 2% strays"] = with_strays(clouds["scan"])
    print("| cloud | steps | mAcc | F-mIoU | instance mIoU | box IoU |\n|---|---|--:|--:|--:|--:|")
    for name, points in clouds.items():
        for steps, ids in variants(points.positions, views, mapped):
            scores = score_points(points, ids, mapped.objects, truth, scene.up)
            rates = scores.macc, scores.f_miou, scores.instance_miou, box_iou(points.positions, ids, pairs)
            print("|", " | ".join([name, steps, *(f"{100 * rate:.1f}" for rate in rates)]), "|", flush=True)


if __name__ == "__main__":
    main()
