"""Where a kind of thing is likely to be: on tables and shelves, in the right room, among its kin."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from qsr.acting.solids import Solids
from qsr.geometry.arrays import Floats
from qsr.scene.extents import object_corners
from qsr.scene.scene_map import SceneMap
from qsr.scene.vocabulary import load_vocabulary

_SUPPORTS = (
    "table",
    "desk",
    "countertop",
    "shelf",
    "cabinet",
    "nightstand",
    "dresser",
    "tv stand",
    "workbench",
)
_RIGHT_ROOM, _KIN = 4.0, 2.0


@dataclass(frozen=True)
class Spots:
    """Places to look at, and what each is worth."""

    points: Floats
    """(N, 2)."""
    weights: Floats
    on_floor: bool


def likely_places(scene: SceneMap, name: str, solids: Solids) -> Spots:
    vocabulary = load_vocabulary((), scene.terms)
    term = vocabulary.find_head(name)
    rooms = {room for room, kinds in _usual_contents() if any(vocabulary.is_a(name, kind) for kind in kinds)}
    stands_on_things = term is None or "surface" in term.places
    points, weights = [np.empty((0, 2))], [np.empty(0)]
    for item in scene:
        corners = object_corners([item])[0]
        if not -0.5 < corners[:, 2].min() - solids.floor_height < 1.8:
            continue
        theirs = vocabulary.find_head(item.label)
        in_room = any(room in (item.room or "").casefold() for room in rooms)
        is_kin = bool(term and theirs and (theirs == term or set(theirs.parents) & set(term.parents)))
        supports = stands_on_things and any(vocabulary.is_a(item.label, kind) for kind in _SUPPORTS)
        if weight := (supports + _KIN * is_kin / 4 + in_room / 8) * (_RIGHT_ROOM if in_room else 1):
            spots = (corners[::2, :2] + item.center[:2]) / 2
            points.append(spots)
            weights.append(np.full(len(spots), weight))
    return Spots(np.concatenate(points), np.concatenate(weights), on_floor=False)


@cache
def _usual_contents() -> list[tuple[str, list[str]]]:
    with Path(__file__).with_name("rooms.csv").open(encoding="utf-8") as file:
        return [(row["room"], row["contents"].split("|")) for row in csv.DictReader(file)]
