"""A field as today's map has it, with planned changes on top, and marked where it cannot be trusted."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from qsr.errors import InputError
from qsr.field import unseen
from qsr.field.currency import Comparison, Mismatch
from qsr.field.model import Field, Rendering
from qsr.field.pictures import LEAST_WIDTH, MOST_WIDTH, Picture, hatched, outline
from qsr.geometry.arrays import Floats, Mask
from qsr.geometry.camera import Camera
from qsr.geometry.poses import transform, turn_about
from qsr.scene.records import ObjectId

Shifts = Mapping[ObjectId, Floats | None]
"""By the map's id: how far from where the map has it, or None to leave it out."""

_CHECK_WIDTH = 160
_MOST_NAMED = 4


class Stage:
    def __init__(self, field: Field, comparison: Comparison, planned: Shifts | None = None) -> None:
        self.field, self._comparison, self._planned = field, comparison, planned or {}
        # What is in a hand has gone, unless the plan sets it down.
        self._mismatches = [
            m for m in comparison.mismatches if m.kind != "gone" or self._planned.get(m.id) is None
        ]
        known = {m.id: m.shift for m in self._mismatches if m.kind != "missing"}
        for id, shift in self._planned.items():
            already = known.get(id, np.zeros(3))
            known[id] = None if shift is None or already is None else already + shift
        self._shifts = {number: known[id] for id in known for number in comparison.parts.get(id, ())}

    def has(self, id: ObjectId) -> bool:
        return id in self._comparison.parts

    def camera(self, width: int) -> Camera:
        """The one that the field was trained with."""
        if not LEAST_WIDTH <= width <= MOST_WIDTH:
            raise InputError(f"the width must be from {LEAST_WIDTH} to {MOST_WIDTH} pixels, not {width}")
        own = self.field.camera
        return own.resized(width, max(2, round(width * own.height / own.width)))

    def render(self, camera: Camera, pose: Floats) -> Rendering:
        edits = {
            self.field.ids[number]: None if shift is None else turn_about(np.zeros(3), 0, shift)
            for number, shift in self._shifts.items()
        }
        return self.field.render(camera, pose, edits=edits)

    def mask(self, rendering: Rendering, id: ObjectId) -> Mask:
        return np.isin(rendering.instance, self._comparison.parts.get(id, []))

    def picture(self, pose: Floats, width: int) -> Picture:
        rendering = self.render(camera := self.camera(width), pose)
        unknown = unseen.without_cracks(rendering.depth == 0) | self._doubtful(rendering, pose)
        color, stale = hatched(rendering.color, unknown), []
        for mismatch in self._mismatches:
            if shown := [box for box in self._boxes(mismatch) if _in_view(box, rendering, camera, pose)]:
                stale.append(mismatch)
                for box in shown:
                    outline(color, box, camera, pose)
        seen = set(np.unique(rendering.instance).tolist())
        masks = {id: self.mask(rendering, id) for id, own in self._comparison.parts.items() if seen & {*own}}
        ids, notes = tuple(mismatch.id for mismatch in stale), tuple(_notes(stale, float(unknown.mean())))
        return Picture(color, rendering.depth, unknown, masks, camera, np.array(pose, float), ids, notes)

    def _boxes(self, mismatch: Mismatch) -> Floats:
        """With the planned change, an outline goes where its object would."""
        if mismatch.kind == "gone" or mismatch.id not in self._planned:
            return mismatch.boxes
        shift, now, then = self._planned[mismatch.id], mismatch.boxes[:1], mismatch.boxes[1:]
        return then if shift is None else np.concatenate([now + shift, then])

    def _doubtful(self, rendering: Rendering, pose: Floats) -> Mask:
        """Pixels that have a colour but no right to one. A small picture is enough to find them."""
        camera = self.camera(min(rendering.depth.shape[1], _CHECK_WIDTH))
        size, nearest = (camera.width, camera.height), cv2.INTER_NEAREST_EXACT
        depth, instance = (
            cv2.resize(layer.astype(np.float32), size, interpolation=nearest).astype(np.float32)
            for layer in (rendering.depth, rendering.instance)
        )
        shifts = np.zeros((*depth.shape, 3))
        for number, shift in self._shifts.items():
            shifts[instance == number] = 0 if shift is None else shift
        doubtful = unseen.seen_only_from_behind(depth, camera, pose, shifts, self.field.poses.numpy())
        if self._shifts:
            edited = list(self._shifts)
            uncovered = np.isin(self.field.render(camera, pose).instance, edited) & ~np.isin(instance, edited)
            doubtful |= unseen.seen_through_a_gap(depth, uncovered)
        return cv2.resize(doubtful.astype(np.uint8), rendering.depth.shape[::-1], interpolation=nearest) > 0


def _in_view(box: Floats, rendering: Rendering, camera: Camera, pose: Floats) -> bool:
    """Whether any of 125 points through the box is in the picture, and behind nothing."""
    steps = np.stack(np.meshgrid(*[np.linspace(0, 1, 5)] * 3), axis=-1).reshape(-1, 3)
    local = transform(np.linalg.inv(pose), box[0] + steps @ (box[[1, 2, 4]] - box[0]))
    pixels = camera.project(local).round()
    framed = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=1)
    columns, rows = pixels[framed].astype(np.intp).T
    depth = rendering.depth[rows, columns]
    return bool(((depth == 0) | (depth > local[framed, 2] - 0.05)).any())


def _notes(stale: list[Mismatch], unknown: float) -> Iterable[str]:
    yield from (mismatch.note for mismatch in stale[:_MOST_NAMED])
    if len(stale) > _MOST_NAMED:
        yield f"The field and the map differ on {len(stale) - _MOST_NAMED} more that are outlined."
    if unknown:
        share = f"{unknown:.0%}" if unknown >= 0.01 else "under 1%"
        yield f"No camera saw what is hatched ({share} of the picture)."
