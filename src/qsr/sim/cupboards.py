"""A cupboard with a door, a flap or a drawer that opens, alone in a room."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.geometry.poses import transform
from qsr.sim.home import Home, make_home
from qsr.sim.materials import Material
from qsr.sim.objects import HomeObject, upright
from qsr.sim.shapes import Part, box
from qsr.sim.things.model import Model
from qsr.sim.tour import camera_pose

Opening = Literal["left door", "right door", "flap", "drawer", "sliding door"]
_BOARD = 0.02


class Cupboard(NamedTuple):
    closed: Home
    opened: Home
    axis: Floats
    """The part opens along it, or anticlockwise about it."""
    point: Floats
    """On the hinge, or in the middle of the closed front."""
    poses: list[Floats]
    """Of a camera that passes in front of it."""


def make_cupboard(seed: int, opening: Opening) -> Cupboard:
    rng, home = np.random.default_rng(seed), make_home(seed, rooms=1)
    width, depth, height = rng.uniform((0.45, 0.4, 0.7), (0.9, 0.55, 1.3))
    wood = Material(tuple(rng.uniform(0.3, 0.8, 3)), "wood")
    low = height - rng.uniform(0.18, 0.3) if opening == "drawer" else height / 2 * (opening == "flap")
    carcass = [*_crate(wood, (width, depth, height), 0), box(wood, (width, depth, _BOARD), (0, 0, height))]
    carcass += [box(wood, (width, _BOARD, low), (0, -depth / 2, 0))] if low else []
    moving = [box(wood, (width, _BOARD, height - low), (0, -depth / 2, low))]
    moving += _crate(wood, (width - 0.06, depth - 0.04, height - low - 0.05), low) * (opening == "drawer")
    axis, point = {
        "left door": ((0, 0, -1), (-width / 2, -depth / 2, height / 2)),
        "right door": ((0, 0, 1), (width / 2, -depth / 2, height / 2)),
        "flap": ((1, 0, 0), (0, -depth / 2, low)),
        "drawer": ((0, -1, 0), (0, -depth / 2, (low + height) / 2)),
        "sliding door": ((1, 0, 0), (0, -depth / 2, height / 2)),
    }[opening]
    if opening in ("drawer", "sliding door"):
        way = np.multiply(axis, rng.uniform(0.15, 0.35))
        moved = [part.moved(way) for part in moving]
    else:
        about, degrees = "xyz"[int(np.abs(axis).argmax())], sum(axis) * rng.uniform(25, 110)
        moved = [part.moved(np.negative(point)).turned(about, degrees).moved(point) for part in moving]
    pose = upright((*home.rooms[0].bounds.mean(axis=0)[:2], 0), rng.uniform(-np.pi, np.pi))
    closed, opened = (
        replace(home, objects=(HomeObject(1, "cabinet", "brown", pose, home.rooms[0].name, Model(parts)),))
        for parts in (carcass + moving, carcass + moved)
    )
    bearings = rng.uniform(-0.3, 0.3) + np.linspace(-0.7, 0.7, 6)
    poses: list[Floats] = [
        pose @ camera_pose((1.7 * np.sin(at), -1.7 * np.cos(at), 1.4), at + np.pi / 2, -0.45)
        for at in bearings
    ]
    return Cupboard(closed, opened, pose[:3, :3] @ axis, transform(pose, np.array(point)), poses)


def _crate(wood: Material, size: tuple[float, float, float], bottom: float) -> list[Part]:
    """A floor, two sides and a back."""
    width, depth, height = size
    sides = [box(wood, (_BOARD, depth, height), (x * (width - _BOARD) / 2, 0, bottom)) for x in (-1, 1)]
    back = box(wood, (width, _BOARD, height), (0, (depth - _BOARD) / 2, bottom))
    return [box(wood, (width, depth, _BOARD), (0, 0, bottom)), back, *sides]
