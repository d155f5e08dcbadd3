"""Tableware, plants and ornaments. `main` is the material that gives a thing its colour."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from qsr.sim.materials import LINEN, WHITE, Material, shade_of
from qsr.sim.shapes import Part, box, cylinder, ellipsoid, lathe, tube
from qsr.sim.textures import LANDSCAPES
from qsr.sim.things.model import Model


def mug(rng: Generator, main: Material) -> Model:
    radius, height = rng.uniform(0.042, 0.05), rng.uniform(0.095, 0.115)
    cup = ((0, 0), (0.85, 0), (1, 0.07), (1, 1), (0.9, 1), (0.88, 0.1), (0, 0.1))
    lining = ((0.89, 0.99), (0.87, 0.11), (0, 0.11))
    arc = [
        (radius - 0.003 + 0.036 * np.sin(a), 0, height * (0.52 + 0.3 * np.cos(a)))
        for a in np.linspace(0, np.pi, 8)
    ]
    scale = (radius, radius, height)
    return Model([lathe(main, cup, scale), lathe(WHITE, lining, scale), *tube(main, 0.007, arc)])


def bottle(rng: Generator, main: Material) -> Model:
    radius, height = rng.uniform(0.036, 0.044), rng.uniform(0.25, 0.32)
    shape = (
        (0, 0),
        (0.9, 0),
        (1, 0.03),
        (1, 0.55),
        (0.88, 0.64),
        (0.45, 0.74),
        (0.34, 0.8),
        (0.33, 0.97),
        (0, 0.97),
    )
    parts = [
        lathe(main, shape, (radius, radius, height)),
        cylinder(LINEN, radius + 0.001, height * 0.26, (0, 0, height * 0.18)),
        cylinder(WHITE, radius * 0.4, height * 0.07, (0, 0, height * 0.93)),
    ]
    return Model(parts)


def bowl(rng: Generator, main: Material) -> Model:
    radius = rng.uniform(0.085, 0.12)
    outside = ((0, 0), (0.42, 0), (0.44, 0.08), (0.72, 0.3), (0.92, 0.65), (1, 1), (0.95, 1))
    inside = ((0.95, 1), (0.86, 0.65), (0.66, 0.35), (0.35, 0.17), (0, 0.14))
    scale = (radius, radius, radius * 0.8)
    return Model([lathe(main, outside, scale), lathe(main, inside, scale)])


def vase(rng: Generator, main: Material) -> Model:
    radius = rng.uniform(0.07, 0.095)
    shape = (
        (0, 0), (0.55, 0), (0.8, 0.12), (0.97, 0.3), (1, 0.42), (0.85, 0.58), (0.5, 0.72),
        (0.38, 0.82), (0.45, 0.92), (0.65, 1), (0.55, 1), (0.3, 0.82), (0, 0.8),
    )  # fmt: skip
    return Model([lathe(main, shape, (radius, radius, rng.uniform(0.24, 0.34)))])


def book(rng: Generator, main: Material) -> Model:
    width, thick = rng.uniform(0.16, 0.2), rng.uniform(0.035, 0.055)
    length = width * 1.4
    parts = [
        box(main, (width, length, 0.004)),
        box(Material((0.96, 0.93, 0.83)), (width - 0.01, length - 0.01, thick - 0.008), (0, 0, 0.004)),
        box(replace(main, texture="cover"), (width, length, 0.004), (0, 0, thick - 0.004)),
        box(main, (0.012, length, thick), (-width / 2, 0, 0), radius=0.005),
    ]
    return Model(parts)


def cushion(rng: Generator, main: Material) -> Model:
    side = rng.uniform(0.36, 0.42)
    ball = ellipsoid(main, (2, 2, 2), (0, 0, -1))
    # Stretching a sphere's outline to a square gives a plump middle and thin, pointed seams.
    outline = ball.corners[..., :2]
    reach = np.linalg.norm(outline, axis=-1) / np.abs(outline).max(axis=-1).clip(1e-9)
    corners = np.dstack([outline * reach[..., None] ** 1.15, ball.corners[..., 2]])
    plump = Part(corners, ball.normals, main).scaled((side / 2, side / 2, 0.075)).turned("x", 72)
    return Model([plump.moved((0, 0, -plump.corners[..., 2].min()))])


def ball(rng: Generator, main: Material) -> Model:
    size = rng.uniform(0.2, 0.3)
    sphere = ellipsoid(main, (size, size, size), (0, 0, -size / 2))
    middles = sphere.corners.mean(axis=1)
    striped = (np.arctan2(middles[:, 1], middles[:, 0]) // (np.pi / 12)) % 8 < 2
    panels = [
        Part(sphere.corners[mask], sphere.normals[mask], m)
        for mask, m in [(~striped, main), (striped, WHITE)]
    ]
    return Model([panel.turned("x", 54).moved((0, 0, size / 2)) for panel in panels])


def plant(rng: Generator, main: Material) -> Model:
    height = rng.uniform(0.65, 1.05)
    pot = ((0, 0), (0.7, 0), (0.93, 0.85), (1, 0.85), (1, 1), (0.88, 1), (0.88, 0.9))
    parts = [
        lathe(Material(shade_of(rng.choice(["brown", "white", "beige"]), rng)), pot, (0.16, 0.16, 0.28)),
        cylinder(Material((0.16, 0.11, 0.07), "fabric"), 0.14, 0.01, (0, 0, 0.245)),
    ]
    for index, rise in enumerate(np.linspace(0.1, 1, 22)):
        tone = replace(main, color=shade_of("green", rng))
        tip = (rng.uniform(0.04, 0.11), 0, 0.28 + rise * (height - 0.45))
        leaf = ellipsoid(tone, (0.008, 0.1, rng.uniform(0.17, 0.23))).turned("z", rng.uniform(-35, 35))
        shoot = [leaf.turned("y", 85 - 60 * rise).moved(tip), *tube(tone, 0.004, [(0.01, 0, 0.25), tip])]
        parts += [part.turned("z", index * 137.5) for part in shoot]
    return Model(parts)


def picture(rng: Generator, main: Material) -> Model:
    width, height = rng.uniform(0.55, 0.85), rng.uniform(0.42, 0.55)
    canvas = Material((1, 1, 1), str(rng.choice(LANDSCAPES)))
    parts = [
        box(main, (width, 0.035, height), radius=0.008),
        box(LINEN, (width - 0.07, 0.004, height - 0.07), (0, -0.0175, 0.035)),
        box(canvas, (width - 0.15, 0.004, height - 0.15), (0, -0.019, 0.075)),
    ]
    return Model(parts)


def clock(rng: Generator, main: Material) -> Model:
    radius = rng.uniform(0.15, 0.19)
    discs = [cylinder(main, radius, 0.045), cylinder(Material((1, 1, 1), "dial"), radius * 0.86, 0.047)]
    return Model([disc.turned("x", 90).moved((0, 0.02, radius)) for disc in discs])
