"""The questions and photos that `visual_search.py` asks with."""

import json
from pathlib import Path

import numpy as np

import qsr
from qsr.frames.recording import open_recording
from qsr.geometry.poses import levelling, transform
from qsr.mapping.snapshots import snapshot
from qsr.mapping.view import View
from qsr.models.pictures import decode

PHOTOS = 30
"""Of each recording, and of things in none of them."""


def questions(recording, scene):
    """(text, the ids that it means). Model-labelled; with no ids, the right answer is not to choose."""
    lines = Path(__file__).with_name("visual_questions.jsonl").read_text().splitlines()
    for row in map(json.loads, lines):
        if row["recording"] == recording:
            near = [
                min(scene, key=lambda o, at=at: np.linalg.norm(np.subtract(o.center, at)))
                for at in row["targets"]
            ]
            yield row["text"], {item.id for item in near}


def frames_by_keyframe(recording, store):
    frames = {frame.stamp: frame for frame in open_recording(recording)}
    return {keyframe.id: frames[keyframe.stamp] for keyframe in store.keyframes()}


def present_photos(recording, path):
    """(photo, id): each taken at least 0.15 m from where any of the object's stored views was."""
    random, photos = np.random.default_rng(0), []
    with qsr.MapStore.open(path) as store:
        frames, to_level = frames_by_keyframe(recording, store), levelling(store.scene.up)
        every = list(frames.values())[::2]
        views = [View.of(f.load(), to_level @ f.camera_to_world, f.stamp, 5) for f in every]
        items = [item for item in store.scene if item.confidence > 0.3]
        for item in (items[at] for at in random.permutation(len(items))):
            evidence = store.evidence(item.id)
            points = transform(to_level, evidence.points[:: len(evidence.points) // 200 + 1])
            used = transform(
                to_level, np.array([frames[v.keyframe].camera_to_world[:3, 3] for v in evidence.views])
            )
            apart = [view for view in views if np.linalg.norm(used - view.position, axis=1).min() > 0.15]
            whole = [view for view in apart if (np.abs(view.sight(points).gap) < 1).sum() > 0.4 * len(points)]
            nearest = min(whole, key=lambda v: np.linalg.norm(v.position - points.mean(axis=0)), default=None)
            cut = nearest and snapshot(nearest, points, random.uniform(0.05, 0.4), 400**2)
            if cut and min(cut[0].shape[:2]) >= 40:
                photos.append((cut[0], item.id))
    return photos[:PHOTOS]


def absent_photos(folder, half):
    """Labelled things from other buildings. Many are of the same kinds: chairs, plants, tables, cups."""
    photos = []
    for name, boxes in sorted(json.loads((folder / "labels.json").read_text()).items())[half::2]:
        large = [b["box"] for b in boxes if min(b["box"][2] - b["box"][0], b["box"][3] - b["box"][1]) > 60]
        if large and len(photos) < PHOTOS:
            left, top, right, bottom = large[len(photos) % len(large)]
            picture, edge = decode((folder / "images" / name).read_bytes()), int(0.15 * (right - left))
            photos.append(picture[max(top - edge, 0) : bottom + edge, max(left - edge, 0) : right + edge])
    return photos
