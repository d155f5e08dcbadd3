"""Keeps the best few views of each object, for captions and visual search. No model runs here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image
from qsr.geometry.boxes import iou
from qsr.mapping.album import Album, Shot
from qsr.mapping.looks import bounds_of
from qsr.mapping.pieces import Piece
from qsr.mapping.updater import Proposal
from qsr.mapping.view import View
from qsr.scene.glimpses import Glimpse
from qsr.scene.operations import Edit
from qsr.scene.records import ObjectId
from qsr.scene.store import MapStore

_MOST_VIEWS = 3
_SURROUNDINGS = 0.25
"""On each side, as a share of the thing."""
_PIXELS = (176**2, 128**2)
"""At most, of the best view and of the others."""
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 65, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
_LOYALTY = 1.3
"""How much better a view must be to replace one that is stored, and perhaps already embedded."""
_APART = 0.35
"""Radians between two views that tell wholly different things."""


def add_views(proposal: Proposal, pieces: Mapping[ObjectId, Piece], album: Album, store: MapStore) -> None:
    """Put views into the proposal's evidence: the best of the album's and of those already stored."""
    recolored = {op.id for op in proposal.operations if isinstance(op, Edit) and "color" in op.changes}
    for id in pieces.keys() & proposal.evidence.keys():
        evidence, before = proposal.evidence[id], store.evidence(id)
        stored = before.views if before else ()
        # Pictures of a fragment, or of what stood here before, give way to any new one.
        current = (
            before is not None
            and id not in recolored
            and min(len(before.points), len(evidence.points)) > 0
            and iou(bounds_of(before.points)[None], bounds_of(evidence.points)[None])[0, 0] > 0.5
        )
        views = _best_views(pieces[id], album, stored if current else ())
        proposal.evidence[id] = replace(evidence, views=views or stored)


def _best_views(piece: Piece, album: Album, stored: Sequence[Glimpse]) -> tuple[Glimpse, ...]:
    shots = album.shots(piece.surfels, piece.area)[:30]
    if not (options := list[Glimpse | Shot]([*stored, *shots])):
        return ()
    rays = np.array([shot.view.position for shot in shots]).reshape(-1, 3) - piece.box.center
    rays /= np.linalg.norm(rays, axis=1, keepdims=True) + 1e-9
    directions = np.array([*(glimpse.direction for glimpse in stored), *rays])
    quality = np.array([*(_LOYALTY * g.quality for g in stored), *(shot.quality for shot in shots)])
    keyframes = np.array([option.keyframe for option in options])
    novelty, views = 1.0 * (quality > 0.45 * quality.max()), list[Glimpse]()
    while len(views) < _MOST_VIEWS and novelty.any():
        at = int((quality * novelty).argmax())
        turn = np.linalg.norm(directions - directions[at], axis=1)
        novelty = np.minimum(novelty, 0.3 + 0.7 * turn / _APART) * (keyframes != keyframes[at])
        if isinstance(option := options[at], Glimpse):
            views.append(option)
        elif cut := snapshot(option.view, piece.points, _SURROUNDINGS, _PIXELS[bool(views)]):
            jpeg = cv2.imencode(".jpg", cv2.cvtColor(cut[0], cv2.COLOR_RGB2BGR), _JPEG)[1].tobytes()
            views.append(Glimpse(jpeg, cut[1], option.keyframe, option.quality, tuple(directions[at])))
    return tuple(views)


def snapshot(
    view: View, points: Floats, margin: float, most_pixels: int
) -> tuple[Image, tuple[float, ...]] | None:
    """A picture of the thing and its box in that. Quicker than `cut_out`: it never warps or enlarges."""
    points = points[:: len(points) // 200 + 1]
    sighting = view.sight(points)
    if len(shown := sighting.index[np.abs(sighting.gap) < 1]) < 3:
        return None
    height, width = view.color.shape[:2]
    pixels = view.camera.resized(width, height).project(view.to_camera(points[shown]))
    low, high = pixels.min(axis=0) - 2, pixels.max(axis=0) + 2
    border = max(margin * (high - low).max(), 8)
    start = np.maximum(low - border, 0).astype(int)
    end = np.minimum(high + border, (width, height)).astype(int)
    picture = view.color[start[1] : end[1], start[0] : end[0]]
    if (scale := np.sqrt(most_pixels / (end - start).prod())) < 1:
        size = np.ceil((end - start) * scale).astype(int).tolist()
        picture = np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
    left, top, right, bottom = ((np.array([low, high]) - start) / (end - start)).clip(0, 1).ravel().tolist()
    for _ in range(view.quarter_turns % 4):
        left, top, right, bottom = top, 1 - right, bottom, 1 - left
    return np.ascontiguousarray(np.rot90(picture, view.quarter_turns)), (left, top, right, bottom)
