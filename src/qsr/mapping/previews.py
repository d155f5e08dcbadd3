"""What the mapper sees and holds, for RViz."""

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image
from qsr.geometry.boxes import corners
from qsr.geometry.poses import transform
from qsr.mapping.reframing import level_to_map
from qsr.mapping.view import View, depth_tolerance
from qsr.scene.store import MapStore

_INK = (255, 230, 0)


def annotated(view: View, store: MapStore) -> Image:
    """The view, upright, with the objects that it shows framed and named."""
    world_to_level, objects = np.linalg.inv(level_to_map(store)), list(store.scene)
    centers = transform(world_to_level, np.array([o.center for o in objects], float).reshape(-1, 3))
    sighting, turns = view.sight(centers), view.quarter_turns
    camera = view.camera.resized(view.color.shape[1], view.color.shape[0])
    image = np.rot90(view.color, turns).copy()
    for index, gap in zip(sighting.index, sighting.gap * depth_tolerance(sighting.depth), strict=True):
        shown = objects[index]
        size = shown.size or (0.1, 0.1, 0.1)
        local = view.to_camera(transform(world_to_level, corners(shown.center, size, shown.orientation)))
        if gap < -max(size) or local[:, 2].min() < 0.1:
            continue
        pixels, width, height = camera.project(local), camera.width, camera.height
        for _ in range(turns):
            pixels, width, height = np.column_stack([pixels[:, 1], width - 1 - pixels[:, 0]]), height, width
        (left, top), (right, bottom) = np.percentile(pixels, [0, 100], axis=0).clip(0).astype(int).tolist()
        cv2.rectangle(image, (left, top), (right, bottom), _INK, 1)
        cv2.putText(
            image, shown.label, (left + 2, top + 13), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _INK, 1, cv2.LINE_AA
        )
    return image


def object_cloud(store: MapStore) -> tuple[Floats, Image]:
    """(N, 3) points of all objects in the map's frame, and (N, 3) RGB: each object's colour."""
    points, colors = [np.empty((0, 3))], [np.empty((0, 3), np.uint8)]
    for stored in list(store.scene):
        if evidence := store.evidence(stored.id):
            points.append(np.asarray(evidence.points, float))
            colors.append(np.full((len(evidence.points), 3), stored.color or 128, np.uint8))
    return np.concatenate(points), np.concatenate(colors)
