"""Scores a radiance field on every eighth frame, which it is not trained on.

python benchmarks/field.py RECORDING FIELD [--cpu-minutes M] [--map MAP] [--seed S] [--open3d] [--picture JPG]

FIELD is trained on one thread unless it exists. `--seed` names the room of `qsr simulate --rooms 1`, whose
true poses and instances are then used too. `--open3d` needs `pip install open3d-cpu`.
"""

import argparse
import json
import time
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from qsr.export.legend import id_colors
from qsr.field import Field, train_field
from qsr.field.scoring import psnr, score
from qsr.field.sources import open_source, split
from qsr.field.training import Options
from qsr.geometry.poses import transform
from qsr.sim.home import make_home
from qsr.sim.render import Renderer
from qsr.sim.tour import tour


def matched_ious(truth, guess):
    """For each true object, its IoU over all frames with the one id matched to it; 0 if there is none."""
    (ids, rows), (theirs, columns) = (np.unique(np.ravel(x), return_inverse=True) for x in (truth, guess))
    shared = np.bincount(rows * len(theirs) + columns, minlength=len(ids) * len(theirs)).reshape(len(ids), -1)
    ious = (shared / (shared.sum(0) + shared.sum(1)[:, None] - shared))[ids > 0][:, theirs > 0]
    matched = {ids[ids > 0][r]: ious[r, c] for r, c in zip(*linear_sum_assignment(-ious), strict=True)}
    return {int(id): float(matched.get(id, 0)) for id in ids[ids > 0]}


def against_truth(field, source, held, seed):
    home = make_home(seed, 1)
    renderer, poses, photos = Renderer(home), split(tour(home))[1], [frame.load() for frame in held]
    truths = [renderer.render(field.camera, pose) for pose in poses]
    views = [field.render(field.camera, pose, exact=True) for pose in poses]
    figures = {
        "psnr_true_pose": np.mean([psnr(v.color, p.color) for v, p in zip(views, photos, strict=True)]),
        "median_depth_error": np.median([abs(v.depth - t.depth) for v, t in zip(views, truths, strict=True)]),
    }
    if source.mapped:
        true_ids, labels = [truth.instances for truth in truths], {o.id: o.label for o in home.objects}
        ious = matched_ious(true_ids, [view.instance for view in views])
        masks = [
            source.mapped.ids_at(transform(f.camera_to_world, p.camera.unproject(p.depth)).reshape(-1, 3))
            for f, p in zip(held, photos, strict=True)
        ]
        figures["instance_miou"] = np.mean(list(ious.values()))
        figures["single_frame_masks_miou"] = np.mean(list(matched_ious(true_ids, masks).values()))
        figures["ious"] = {f"{labels[id]} {id}": round(iou, 2) for id, iou in ious.items()}
    rows = [
        [photo.color, view.color, shaded(view.depth), id_colors(view.instance).reshape(view.color.shape)]
        for photo, view in zip(photos, views, strict=True)
    ]
    return figures, rows


def shaded(depth):
    return cv2.applyColorMap(cv2.convertScaleAbs(depth, alpha=50), cv2.COLORMAP_TURBO)[..., ::-1]


def mesh_views(training, held, voxel=0.01):
    """The colours of Open3D's TSDF mesh, and where it covers each view."""
    import open3d as o3d

    tensor, real = o3d.core.Tensor, o3d.core.float32
    grid = o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight", "color"), (real,) * 3, (1, 1, 3), voxel, 8, 30_000
    )
    for frame in training:
        images = frame.load()
        camera, millimetres = images.camera, np.rint(images.depth * 1000).astype(np.uint16)
        depth, color = (o3d.t.geometry.Image(np.ascontiguousarray(x)) for x in (millimetres, images.color))
        # Millimetres, a range of 6 m and a truncation of 4 voxels.
        rest = tensor(camera.matrix), tensor(np.linalg.inv(frame.camera_to_world)), 1000.0, 6.0, 4.0
        grid.integrate(grid.compute_unique_block_coordinates(depth, *rest), depth, color, *rest)
    mesh, caster = grid.extract_triangle_mesh(), o3d.t.geometry.RaycastingScene()
    caster.add_triangles(mesh)
    corners = mesh.vertex.colors.numpy()[mesh.triangle.indices.numpy()]
    for frame in held:
        pose = frame.camera_to_world
        directions = camera.unproject(np.ones((camera.height, camera.width))) @ pose[:3, :3].T
        rays = np.dstack([np.broadcast_to(pose[:3, 3], directions.shape), directions]).astype(np.float32)
        hits = {name: value.numpy() for name, value in caster.cast_rays(tensor(rays)).items()}
        covered, uv = np.isfinite(hits["t_hit"]), hits["primitive_uvs"]
        weights = np.dstack([1 - uv.sum(axis=2), uv])[..., None] * covered[..., None, None]
        color = (corners[hits["primitive_ids"] * covered] * weights).sum(axis=2)
        yield np.rint(255 * color).clip(0, 255).astype(np.uint8), covered


def against_mesh(field, held, meshes):
    """Both from the recorded pose, on the pixels that the mesh covers."""
    scores, rows = [], []
    for frame, (mesh, covered) in zip(held, meshes, strict=True):
        photo, pose = frame.load().color, frame.camera_to_world
        view, uncorrected = (field.render(field.camera, pose, exact=exact).color for exact in (False, True))
        scores.append(
            [*(psnr(x[covered], photo[covered]) for x in (view, uncorrected, mesh)), covered.mean()]
        )
        rows.append([photo, view, mesh])
    names = "field_there", "field_there_uncorrected", "mesh_there", "mesh_coverage"
    return dict(zip(names, np.mean(scores, 0), strict=True)), rows


def seconds_per_view(field, held):
    seconds = []
    for frame in held:
        start = time.process_time()
        field.render(field.camera.resized(320, 240), frame.camera_to_world)
        seconds.append(time.process_time() - start)
    return {"cpu_seconds_320x240": np.median(seconds), "slowest": max(seconds)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording")
    parser.add_argument("field", type=Path)
    parser.add_argument("--cpu-minutes", type=float, default=3)
    parser.add_argument("--map", type=Path)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--open3d", action="store_true")
    parser.add_argument("--picture")
    given = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    if not given.field.exists():
        options = Options(hold_out=True)
        budget = {"minutes": given.cpu_minutes, "clock": time.process_time}
        train_field(given.recording, given.field, map_path=given.map, options=options, **budget)
    field = Field.load(given.field)
    if not field.header.hold_out:
        parser.error(f"{given.field} was trained on every frame")
    source = open_source(given.recording, field.map_path, None)
    training, held = split(source.frames)
    figures = field.header.model_dump(include={"steps", "seconds", "voxel"}) | asdict(score(field, held))
    if given.seed is not None:
        more, rows = against_truth(field, source, held, given.seed)
    elif given.open3d:
        more, rows = against_mesh(field, held, mesh_views(training, held))
    else:
        views = ((frame, field.render(field.camera, frame.camera_to_world)) for frame in held[::4])
        more, rows = {}, [[frame.load().color, view.color, shaded(view.depth)] for frame, view in views]
    print(json.dumps(figures | more | seconds_per_view(field, held), indent=1, default=float))
    if given.picture:
        sheet = np.vstack([np.hstack(row) for row in rows[1 :: max(1, len(rows) // 4)][:4]])
        cv2.imwrite(given.picture, cv2.pyrDown(sheet)[..., ::-1] if given.seed else sheet[..., ::-1])


if __name__ == "__main__":
    main()
