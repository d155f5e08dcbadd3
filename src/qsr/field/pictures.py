"""What previews and relevance pictures give back on every interface, and how they are marked."""

import io
import textwrap
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any, Literal

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from qsr.geometry.arrays import Floats, Image, Mask
from qsr.geometry.camera import Camera
from qsr.geometry.poses import transform
from qsr.grounding.answer import Match
from qsr.scene.records import ObjectId

WIDTH, LEAST_WIDTH, MOST_WIDTH = 320, 32, 1280
GREEN, AMBER = (61, 220, 151), (255, 194, 71)
_HATCH = np.array([(38, 30, 52), (112, 84, 150)], np.uint8)
_PAPER, _INK = (23, 27, 34), (231, 235, 241)
_EDGES = [pair for pair in combinations(range(8), 2) if pair[0] ^ pair[1] in (1, 2, 4)]

View = Literal["goal", "recorded", "given"]


@dataclass(frozen=True, eq=False)
class Picture:
    color: Image
    """RGB, with its marks."""
    depth: Floats
    unknown: Mask
    """What is hatched."""
    masks: dict[ObjectId, Mask]
    """The pixels of each object in view."""
    camera: Camera
    pose: Floats
    """Camera to map."""
    stale: tuple[ObjectId, ...] = ()
    """The objects in view on which the field and the map disagree."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Preview:
    status: str
    text: str
    frame: str
    matches: tuple[Match, ...] = ()
    id: ObjectId | None = None
    """What is looked at."""
    view: View | None = None
    picture: Picture | None = None
    remarks: tuple[str, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        """To be shown with the picture."""
        return self.remarks + (self.picture.notes if self.picture else ())

    def to_dict(self) -> dict[str, Any]:
        picture = self.picture
        return {name: getattr(self, name) for name in ("status", "text", "frame", "id", "view")} | {
            "pose": picture and picture.pose.round(6).tolist(),
            "intrinsics": picture and asdict(picture.camera),
            "unknown": picture and round(float(picture.unknown.mean()), 4),
            "stale": list(picture.stale if picture else ()),
            "notes": list(self.notes),
            "matches": [match._asdict() for match in self.matches],
        }

    def png(self) -> bytes | None:
        return None if self.picture is None else _png(Pillow.fromarray(self.picture.color))

    def captioned_png(self) -> bytes:
        """The picture over its status and notes, since a file travels alone. With none, only the words."""
        color = self.picture.color if self.picture else np.zeros((0, WIDTH, 3), np.uint8)
        height, width = len(color), max(color.shape[1], WIDTH // 2)
        size = max(11, width // 50)
        said = [f"{self.status}: {self.text:.400}", *(note[:400] for note in self.notes)]
        lines = [
            (line, AMBER if row else _INK)
            for row, text in enumerate(said)
            for line in textwrap.wrap(text, int(1.85 * width / size))
        ]
        page = Pillow.new("RGB", (width, height + 8 + (size + 3) * len(lines)), _PAPER)
        if height:
            page.paste(Pillow.fromarray(color))
        pen, font = ImageDraw.Draw(page), ImageFont.load_default(size)
        for row, (line, ink) in enumerate(lines):
            pen.text((5, height + 3 + (size + 3) * row), line.encode(errors="replace").decode(), ink, font)
        return _png(page)


def hatched(color: Image, unknown: Mask) -> Image:
    rows, columns = np.indices(unknown.shape)
    stripes = (rows + columns) // max(2, unknown.shape[1] // 100) % 3 == 0
    return np.where(unknown[..., None], _HATCH[stripes.astype(np.intp)], color)


def outline(color: Image, box: Floats, camera: Camera, pose: Floats) -> None:
    """Draws the edges of (8, 3) corners, and a dot for a box that is only a point."""
    local = transform(np.linalg.inv(pose), box)
    pixels = camera.project(local).clip(-1e5, 1e5).round().astype(int).tolist()
    for a, b in _EDGES:
        if min(local[a, 2], local[b, 2]) > 0.05:
            cv2.line(color, pixels[a], pixels[b], AMBER, 1 if np.ptp(box, axis=0).any() else 7, cv2.LINE_AA)


def _png(picture: Pillow.Image) -> bytes:
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
