"""Surfaces that earlier runs saw and found to be no object. They still stand in a robot's way."""

import numpy as np

from qsr.geometry.arrays import Floats, Mask
from qsr.mapping.surface import grown
from qsr.mapping.view import View
from qsr.scene.sensed import Cell

KIND = "clutter"


class Leftovers:
    def __init__(self) -> None:
        self.chunks: dict[Cell, Floats] = {}

    def visit(self, view: View, cells: list[Cell]) -> tuple[Mask, set[Cell]]:
        """Drop what the view goes through. Returns the pixels that show the rest, and the cells changed."""
        known, changed = np.zeros(view.depth.shape, bool), set()
        for cell in self.chunks.keys() & set(cells):
            sighting = view.sight(self.chunks[cell])
            known.ravel()[sighting.pixel[np.abs(sighting.gap) < 1]] = True
            if len(gone := sighting.index[view.sees_through(sighting)]):
                self.chunks[cell] = np.delete(self.chunks[cell], gone, axis=0)
                changed.add(cell)
        return grown(known, 3), changed
