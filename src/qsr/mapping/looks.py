"""Spends the image model: on a thing that is new, has changed, or is now seen clearly better."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from qsr.geometry.arrays import Floats, Image
from qsr.geometry.boxes import hull, iou
from qsr.geometry.poses import transform
from qsr.mapping.album import Album, Shot, cut_out
from qsr.mapping.pieces import Piece
from qsr.models.embedder import Embedder

SIDE = 176
MARGIN = 0.15
"""Surroundings on each side of a first picture, as a share of the thing. A second takes in more."""
_MOST_LOOKS = 2
_LEAST_QUALITY = 8.0


@dataclass(frozen=True)
class Look:
    """What the image model made of a thing."""

    embedding: Floats
    quality: float
    """Of the best shot so far."""
    keyframes: tuple[int, ...]
    """The best first."""
    bounds: Floats
    """(2, 3): where the thing was."""
    thumbnail: bytes


class Looks:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self.album = Album()
        self._of_part: dict[int, Look] = {}

    def recall(self, piece: Piece, least_overlap: float = 0.4) -> Look | None:
        """An earlier look at the same thing, which may since have gained or lost some parts."""
        looks = [self._of_part[part] for part in piece.parts if part in self._of_part]
        if not looks:
            return None
        overlaps = iou(bounds_of(piece.points)[None], np.array([look.bounds for look in looks]))[0]
        return looks[overlaps.argmax()] if overlaps.max() > least_overlap else None

    def next_shot(self, piece: Piece, look: Look | None, in_doubt: Callable[[Look], bool]) -> Shot | None:
        """The picture that is worth the model's time, if there is one."""
        shots = [
            shot for shot in self.album.shots(piece.surfels, piece.area) if shot.quality > _LEAST_QUALITY
        ]
        if look is None:
            return next(iter(shots), None)
        shots = [shot for shot in shots if shot.keyframe not in look.keyframes]
        if shots and shots[0].quality > 1.5 * look.quality:
            return shots[0]
        if len(look.keyframes) < _MOST_LOOKS and in_doubt(look):
            good = [shot for shot in shots if shot.quality > 0.6 * look.quality]
            return max(
                good,
                key=lambda shot: min(abs(shot.keyframe - k) for k in look.keyframes) ** 0.1 * shot.quality,
                default=None,
            )
        return None

    def take(self, requests: list[tuple[Piece, Shot, Look | None]]) -> list[Look]:
        """Look at each piece in its shot, and blend that with any earlier look."""
        pictures = [
            cut_out(
                shot.view, piece.points, SIDE, MARGIN * (2 if earlier and len(earlier.keyframes) == 1 else 1)
            )
            for piece, shot, earlier in requests
        ]
        seen = zip(requests, pictures, self.embedder.embed_pictures(pictures), strict=True)
        return [self._note(*request, picture, embedding) for request, (picture, _), embedding in seen]

    def _note(
        self, piece: Piece, shot: Shot, earlier: Look | None, picture: Image, embedding: Floats
    ) -> Look:
        small = cv2.resize(picture[..., ::-1], (72, 72), interpolation=cv2.INTER_AREA)
        thumbnail = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()
        look = Look(embedding, shot.quality, (shot.keyframe,), bounds_of(piece.points), thumbnail)
        if earlier is not None:
            blend = embedding * shot.quality**2 + earlier.embedding * earlier.quality**2 * len(
                earlier.keyframes
            )
            best, other = (look, earlier) if look.quality > earlier.quality else (earlier, look)
            keyframes = (*best.keyframes, *other.keyframes)[:4]
            look = Look(blend / np.linalg.norm(blend), best.quality, keyframes, look.bounds, best.thumbnail)
        self.remember(piece.parts, look)
        return look

    def remember(self, parts: tuple[int, ...], look: Look) -> None:
        self._of_part.update(dict.fromkeys(parts, look))

    def move(self, parts: list[int], motion: Floats) -> None:
        for part in parts:
            if look := self._of_part.get(part):
                low, high = look.bounds
                bounds = look.bounds + transform(motion, (low + high) / 2) - (low + high) / 2
                self._of_part[part] = replace(look, bounds=bounds)

    def forget(self, part: int) -> None:
        self._of_part.pop(part, None)


def bounds_of(points: Floats) -> Floats:
    return hull(points[:: len(points) // 500 + 1], 0.05)
