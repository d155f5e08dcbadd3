"""The latest keyframes, and the best pictures of a thing among them."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image, Mask
from qsr.mapping import parts as column
from qsr.mapping.trail import Bend
from qsr.mapping.view import View, depth_tolerance

CAPACITY = 150


@dataclass(frozen=True)
class Shot:
    keyframe: int
    view: View
    quality: float
    """About the pixels across the thing that the view shows, less for blur, slant and clipping."""


@dataclass(frozen=True)
class _Page:
    keyframe: int
    view: View
    projection: Floats
    sharpness: float


class Album:
    def __init__(self) -> None:
        self._pages: deque[_Page] = deque(maxlen=CAPACITY)

    def add(self, keyframe: int, view: View) -> None:
        self._pages.append(_Page(keyframe, view, _projection(view), _sharpness(view.color)))

    def bend(self, bend: Bend) -> None:
        for _ in range(len(self._pages)):
            page = self._pages.popleft()
            view = page.view.moved(bend.of(page.keyframe))
            self._pages.append(_Page(page.keyframe, view, _projection(view), page.sharpness))

    def shots(self, surfels: Floats, area: float) -> list[Shot]:
        """The views that show these surfels, best first."""
        sample = surfels[np.linspace(0, len(surfels) - 1, 64).astype(np.intp)]
        points = np.column_stack([sample[:, column.POSITION], np.ones(len(sample))])
        projected = np.array([page.projection for page in self._pages]).reshape(-1, 3, 4) @ points.T
        depth = np.maximum(projected[:, 2], 1e-3)
        u, v = (
            (projected[:, 0] / depth).round().astype(np.intp),
            (projected[:, 1] / depth).round().astype(np.intp),
        )
        sizes = np.array([page.view.depth.shape for page in self._pages]).reshape(-1, 2)
        inside = (projected[:, 2] > 0.1) & (u >= 0) & (v >= 0) & (v < sizes[:, :1]) & (u < sizes[:, 1:])
        candidates = np.flatnonzero(inside.mean(axis=1) > 0.2)
        if not len(candidates):
            return []
        pages, inside, depth = [self._pages[i] for i in candidates], inside[candidates], depth[candidates]
        measured = np.array(
            [p.view.depth[v[i] * m, u[i] * m] for p, i, m in zip(pages, candidates, inside, strict=True)]
        )
        visible = inside & (np.abs(measured - depth) < depth_tolerance(depth))
        rays = np.array([page.view.position for page in pages])[:, None] - sample[:, column.POSITION]
        facing = (rays * sample[:, column.NORMAL]).sum(axis=2) / np.linalg.norm(rays, axis=2)
        focal = np.array([p.view.camera.fx * p.view.color.shape[1] / p.view.camera.width for p in pages])
        across = focal * np.sqrt(area * (visible * facing.clip(0.05, 1) / depth**2).mean(axis=1))
        whole = inside.mean(axis=1) ** 2 * np.sqrt(visible.mean(axis=1))
        # Past the model's own resolution, nearer is no better.
        quality = 150 * np.tanh(across / 150) * whole * np.array([page.sharpness for page in pages])
        return [
            Shot(pages[i].keyframe, pages[i].view, float(quality[i]))
            for i in np.argsort(-quality)
            if quality[i] > 0
        ]


def _projection(view: View) -> Floats:
    projection: Floats = view.camera.matrix @ np.linalg.inv(view.camera_to_level)[:3]
    return projection


def _sharpness(color: Image) -> float:
    """From 0 to 1: fine detail against coarse, which blur lowers whatever the scene."""
    grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
    fine, coarse = (
        cv2.norm(grey[::4, step:], grey[::4, :-step]) + cv2.norm(grey[step:, ::4], grey[:-step, ::4])
        for step in (1, 6)
    )
    return float(np.clip(3 * fine / (coarse + 1e-6), 0.3, 1))


def cut_out(view: View, points: Floats, side: int, margin: float) -> tuple[Image, Mask]:
    """An upright square picture of the thing with these points, and where it is in the picture."""
    camera = view.camera.resized(view.color.shape[1], view.color.shape[0])
    points = points[:: len(points) // 1500 + 1]
    sighting = view.sight(points)
    shown = sighting.index[np.abs(sighting.gap) < 1]
    points = points[shown if len(shown) > 2 else sighting.index]
    pixels = camera.project(view.to_camera(points))
    center = points.mean(axis=0)
    foot, head = camera.project(view.to_camera(center + np.array([[0, 0, 0], [0, 0, 0.05]])))
    up = head - foot
    spacing = camera.fx * column.SPACING / np.median(sighting.depth)
    # Looking straight down, any turn is as good as another.
    angle = np.arctan2(up[0], -up[1]) if np.linalg.norm(up) > spacing else view.quarter_turns * np.pi / 2
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    turned = pixels @ turn.T
    low, high = np.percentile(turned, [1, 99], axis=0)
    scale = side / max((high - low + 2 * spacing).max() * (1 + 2 * margin), 40)
    warp = np.column_stack([turn * scale, side / 2 - scale * (low + high) / 2])
    source = cv2.GaussianBlur(view.color, (0, 0), 0.4 / scale) if scale < 0.7 else view.color
    picture = cv2.warpAffine(source, warp, (side, side), flags=cv2.INTER_CUBIC, borderValue=(128, 128, 128))
    mask = np.zeros((side, side), np.uint8)
    u, v = (pixels @ warp[:, :2].T + warp[:, 2]).astype(np.intp).clip(0, side - 1).T
    mask[v, u] = 1
    radius = int(np.clip(max(spacing * scale, side / np.sqrt(len(points)) * 0.7), 2, side / 8))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return np.asarray(picture, np.uint8), cv2.dilate(mask, disc) > 0
