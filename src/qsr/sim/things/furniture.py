"""Seats, tables, beds and storage. `main` is the material that gives a thing its colour."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from qsr.sim.materials import BLACK, COLORS, LINEN, STEEL, WOOD, Material, shade_of
from qsr.sim.shapes import Part, box, cylinder, ellipsoid, lathe, legs
from qsr.sim.things.model import Model, Surface


def chair(rng: Generator, main: Material) -> Model:
    width, top = rng.uniform(0.42, 0.47), rng.uniform(0.86, 0.98)
    parts = [
        *legs(main, width - 0.02, 0.42, 0.43, 0.04),
        box(main, (width, 0.44, 0.04), (0, 0, 0.43), radius=0.015),
    ]
    parts += [
        box(main, (0.04, 0.035, top - 0.47), (side * (width / 2 - 0.03), 0.19, 0.47)) for side in (-1, 1)
    ]
    parts.append(box(main, (width, 0.04, 0.09), (0, 0.19, top - 0.07), radius=0.015))
    if rng.random() < 0.5:
        parts += [box(main, (0.04, 0.018, top - 0.5), (x, 0.19, 0.47)) for x in (-0.1, 0, 0.1)]
    else:
        parts += [box(main, (width - 0.06, 0.02, 0.06), (0, 0.19, z)) for z in (0.56, 0.69)]
    return Model(parts)


def sofa(rng: Generator, main: Material) -> Model:
    seats = int(rng.integers(2, 4))
    return _upholstered(main, seats, rng.uniform(1.45, 1.8) / seats)


def armchair(rng: Generator, main: Material) -> Model:
    return _upholstered(main, 1, rng.uniform(0.5, 0.6))


def _upholstered(main: Material, seats: int, seat: float) -> Model:
    inner = seats * seat
    parts = [
        *legs(WOOD, inner + 0.26, 0.74, 0.12, 0.055),
        box(main, (inner + 0.1, 0.84, 0.2), (0, 0, 0.1), radius=0.03),
        box(main, (inner + 0.2, 0.16, 0.68), (0, 0.36, 0.1), radius=0.06),
    ]
    parts += [box(main, (0.19, 0.88, 0.53), (s * (inner / 2 + 0.09), 0, 0.1), radius=0.08) for s in (-1, 1)]
    for x in (np.arange(seats) - (seats - 1) / 2) * seat:
        parts.append(box(main, (seat, 0.7, 0.16), (x, -0.1, 0.3), radius=0.055))
        parts.append(box(main, (seat, 0.18, 0.44), radius=0.08).turned("x", -10).moved((x, 0.22, 0.45)))
    return Model(parts, Surface(0.46, inner - 0.06, 0.4, y=-0.09))


def bed(rng: Generator, main: Material) -> Model:
    width = rng.uniform(1.35, 1.7)
    parts = [
        *legs(WOOD, width, 2.0, 0.15, 0.07),
        box(WOOD, (width + 0.06, 2.04, 0.17), (0, 0, 0.13), radius=0.015),
        box(WOOD, (width + 0.1, 0.07, rng.uniform(0.95, 1.15)), (0, 1.03, 0), radius=0.025),
        box(LINEN, (width, 1.98, 0.24), (0, 0, 0.28), radius=0.07),
        box(main, (width + 0.09, 1.45, 0.31), (0, -0.32, 0.25), radius=0.09),
        box(LINEN, (width + 0.11, 0.24, 0.26), (0, 0.34, 0.32), radius=0.09),
    ]
    pillow = box(LINEN, (width * 0.42, 0.42, 0.16), radius=0.08).turned("x", 22)
    return Model(parts, extras=[[pillow.moved((side * width / 4, 0.78, 0.54))] for side in (-1, 1)])


def table(rng: Generator, main: Material) -> Model:
    return _table(main, rng.uniform(1.2, 1.5), rng.uniform(0.75, 0.9), rng.uniform(0.72, 0.77))


def coffee_table(rng: Generator, main: Material) -> Model:
    return _table(main, rng.uniform(0.9, 1.15), rng.uniform(0.5, 0.6), rng.uniform(0.38, 0.45))


def _table(main: Material, width: float, depth: float, height: float) -> Model:
    parts = [
        *legs(main, width - 0.08, depth - 0.08, height - 0.03, 0.06),
        box(main, (width - 0.12, depth - 0.12, 0.07), (0, 0, height - 0.1)),
        box(main, (width, depth, 0.04), (0, 0, height - 0.04), radius=0.012),
    ]
    return Model(parts, Surface(height, width - 0.04, depth - 0.04))


def desk(rng: Generator, main: Material) -> Model:
    width = rng.uniform(1.25, 1.5)
    parts = [
        box(main, (width, 0.66, 0.035), (0, 0, 0.715), radius=0.01),
        box(main, (0.035, 0.6, 0.72), (0.04 - width / 2, 0, 0)),
        box(main, (width - 0.1, 0.02, 0.3), (0, 0.27, 0.42)),
    ]
    parts += [part.moved((width / 2 - 0.23, 0, 0)) for part in cupboard(main, 0.4, 0.58, (0, 0.72), 1, 3)]
    return Model(parts, Surface(0.75, width - 0.04, 0.62))


def nightstand(rng: Generator, main: Material) -> Model:
    return _chest(main, rng.uniform(0.44, 0.52), 0.4, rng.uniform(0.52, 0.6), 1, 2)


def dresser(rng: Generator, main: Material) -> Model:
    return _chest(main, rng.uniform(0.9, 1.15), 0.45, rng.uniform(0.8, 0.92), 1, 4)


def tv_stand(rng: Generator, main: Material) -> Model:
    return _chest(main, rng.uniform(1.35, 1.6), 0.42, rng.uniform(0.45, 0.55), 3, 1)


def _chest(main: Material, width: float, depth: float, height: float, columns: int, rows: int) -> Model:
    parts = [
        *legs(main, width - 0.04, depth - 0.04, 0.1),
        *cupboard(main, width, depth, (0.1, height - 0.025), columns, rows),
        box(main, (width + 0.03, depth + 0.03, 0.025), (0, 0, height - 0.025), radius=0.008),
    ]
    return Model(parts, Surface(height, width, depth))


def cupboard(
    main: Material, width: float, depth: float, heights: tuple[float, float], columns: int, rows: int
) -> list[Part]:
    """A carcass between two `heights`, with a grid of doors or drawers on its front."""
    low, high = heights
    across, tall = (width - 0.03) / columns, (high - low - 0.03) / rows
    parts = [
        box(main, (width, depth, high - low), (0, 0, low)),
        box(BLACK, (width - 0.03, 0.004, high - low - 0.03), (0, -depth / 2, low + 0.015)),
    ]
    for column, row in np.ndindex(columns, rows):
        x, z = (column - (columns - 1) / 2) * across, low + 0.015 + row * tall
        parts.append(box(main, (across - 0.014, 0.016, tall - 0.014), (x, -depth / 2 - 0.004, z + 0.007)))
        handle = (x, -depth / 2 - 0.022, z + max(tall / 2, tall - 0.12))
        parts.append(box(STEEL, (0.13, 0.022, 0.018), handle))
    return parts


def bookshelf(rng: Generator, main: Material) -> Model:
    width, shelves = rng.uniform(0.75, 1.0), int(rng.integers(4, 6))
    height = 0.34 * shelves + 0.08
    parts = [box(main, (0.03, 0.3, height), (side * (width / 2 + 0.015), 0, 0)) for side in (-1, 1)]
    parts += [box(main, (width, 0.015, height), (0, 0.1425, 0))]
    parts += [box(main, (width, 0.29, 0.03), (0, 0, 0.05 + 0.34 * level)) for level in range(shelves + 1)]
    return Model(parts, extras=[_book_row(rng, width, 0.08 + 0.34 * level) for level in range(shelves)])


def _book_row(rng: Generator, width: float, z: float) -> list[Part]:
    books, x, end = [], -width / 2, width * rng.uniform(0.1, 0.43)
    while x < end:
        thick, tall = rng.uniform(0.025, 0.05), rng.uniform(0.19, 0.27)
        spine = Material(shade_of(rng.choice(list(COLORS)), rng))
        books.append(box(spine, (thick - 0.003, 0.19, tall), (x + thick / 2, -0.02, z)))
        books.append(box(LINEN, (thick * 0.5, 0.002, tall * 0.3), (x + thick / 2, -0.115, z + tall * 0.5)))
        x += thick
    return books


def floor_lamp(rng: Generator, main: Material) -> Model:
    height = rng.uniform(1.15, 1.35)
    stand = [cylinder(BLACK, 0.15, 0.025), cylinder(BLACK, 0.016, height)]
    return Model([*stand, _lampshade(main, 0.22, 0.3, height)])


def table_lamp(rng: Generator, main: Material) -> Model:
    height = rng.uniform(0.2, 0.26)
    foot = [
        cylinder(WOOD, 0.06, 0.015),
        ellipsoid(WOOD, (0.12, 0.12, height * 0.8)),
        cylinder(STEEL, 0.01, height),
    ]
    return Model([*foot, _lampshade(main, 0.13, 0.18, height)])


def _lampshade(main: Material, radius: float, height: float, z: float) -> Part:
    profile = ((0, 0), (1, 0), (0.6, 1), (0, 1))
    return lathe(replace(main, glows=True), profile, (radius, radius, height), (0, 0, z))
