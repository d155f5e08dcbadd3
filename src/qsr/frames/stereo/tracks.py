"""Corners followed from image to image."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image, Ints, Mask
from qsr.geometry.camera import Camera

_CORNERS = 400
_LONGEST = 12
"""Images. A corner slides a little in each, so an old track is ended and begun anew."""


@dataclass(frozen=True)
class Tracks:
    """One row for each sighting of a point."""

    view: Ints
    point: Ints
    """Numbered from 0, without gaps."""
    ray: Floats
    """(N, 2): x and y at unit depth."""

    def __len__(self) -> int:
        return len(self.view)

    def where(self, keep: Mask) -> "Tracks":
        """These sightings, of the points that are left with two or more."""
        keep = keep & (np.bincount(self.point, keep, 1)[self.point] >= 2)
        return Tracks(self.view[keep], np.unique(self.point[keep], return_inverse=True)[1], self.ray[keep])


def follow_corners(images: Iterable[tuple[Image, Camera, Floats]]) -> Tracks:
    """`images` are grey, with poses. The turn between two is taken out first, to follow long steps."""
    rows: list[Floats] = [np.empty((0, 4))]
    pixels, ids, ages = np.empty((0, 2), np.float32), np.empty(0, int), np.empty(0, int)
    last: tuple[Image, Camera, Floats] | None = None
    count = 0
    for view, (grey, camera, pose) in enumerate(images):
        grey = np.asarray(cv2.createCLAHE(2.0, (4, 4)).apply(grey), np.uint8)
        if last and len(pixels):
            turn = pose[:3, :3].T @ last[2][:3, :3]
            pixels, found = _flow(last[0], grey, pixels, camera.matrix @ turn @ np.linalg.inv(last[1].matrix))
            pixels, ids, ages = pixels[found], ids[found], ages[found] + 1
            rows.append(_rows(view, ids, pixels, camera))
        young = ages < _LONGEST
        fresh = _corners(grey, pixels[young])
        new_ids, count = count + np.arange(len(fresh)), count + len(fresh)
        rows.append(_rows(view, new_ids, fresh, camera))
        pixels, ids = np.concatenate([pixels[young], fresh]), np.concatenate([ids[young], new_ids])
        ages, last = np.concatenate([ages[young], np.zeros(len(fresh), int)]), (grey, camera, pose)
    table = np.concatenate(rows)
    return Tracks(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:]).where(
        np.ones(len(table), bool)
    )


def _rows(view: int, ids: Ints, pixels: Floats, camera: Camera) -> Floats:
    rays = (pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    return np.column_stack([np.full(len(ids), view), ids, rays])


def _corners(grey: Image, taken: Floats) -> Floats:
    spacing, free = max(4, max(grey.shape) // 50), np.full(grey.shape, 255, np.uint8)
    for u, v in taken.round().astype(int).tolist():
        cv2.circle(free, (u, v), spacing, (0,), -1)
    wanted = max(1, _CORNERS - len(taken))
    found = cv2.goodFeaturesToTrack(grey, wanted, 0.01, spacing, mask=free, blockSize=5)
    return np.asarray([] if found is None else found, np.float32).reshape(-1, 2)


def _flow(before: Image, after: Image, pixels: Floats, turn: Floats) -> tuple[Floats, Mask]:
    """Where the pixels went, and which of them lead back to where they were."""
    size = after.shape[1], after.shape[0]
    turned = cv2.warpPerspective(before, turn, size, borderMode=cv2.BORDER_REPLICATE)
    start = cv2.perspectiveTransform(pixels[None], turn)[0]
    end, there, _ = cv2.calcOpticalFlowPyrLK(turned, after, start, start.copy(), winSize=(15, 15), maxLevel=4)
    back, again, _ = cv2.calcOpticalFlowPyrLK(after, turned, end, end.copy(), winSize=(15, 15), maxLevel=4)
    inside = ((end > 3) & (end < np.subtract(size, 4))).all(axis=1)
    found = np.logical_and(there, again).ravel() & inside & (np.linalg.norm(back - start, axis=1) < 0.7)
    return np.asarray(end, np.float32), found
