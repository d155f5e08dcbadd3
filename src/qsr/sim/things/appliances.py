"""Kitchen and bathroom fittings, and electronics. `main` is the material that gives a thing its colour."""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator

from qsr.geometry.arrays import Vector
from qsr.sim.materials import BLACK, STEEL, WHITE, Material
from qsr.sim.shapes import Part, box, cylinder, lathe, tube
from qsr.sim.textures import LANDSCAPES
from qsr.sim.things.furniture import cupboard
from qsr.sim.things.model import Model, Surface

_BASIN = (
    (0, 0), (0.45, 0), (0.8, 0.35), (0.97, 0.8), (1, 0.95),
    (0.95, 1), (0.86, 0.97), (0.7, 0.5), (0.35, 0.25), (0, 0.22),
)  # fmt: skip
_GLASS = Material((0.13, 0.14, 0.16), gloss=0.5)


def refrigerator(rng: Generator, main: Material) -> Model:
    width, height = rng.uniform(0.62, 0.75), rng.uniform(1.6, 1.85)
    split = height * 0.66
    parts = [
        box(BLACK, (width - 0.03, 0.62, height - 0.02)),
        box(main, (width, 0.58, height - 0.04), (0, 0.03, 0.04), radius=0.015),
        box(main, (width, 0.07, split - 0.07), (0, -0.31, 0.06), radius=0.03),
        box(main, (width, 0.07, height - split - 0.01), (0, -0.31, split + 0.01), radius=0.03),
    ]
    x = 0.07 - width / 2
    for low, high in [(split - 0.5, split - 0.07), (split + 0.07, split + 0.35)]:
        parts += tube(
            STEEL, 0.015, [(x, -0.34, low), (x, -0.39, low + 0.02), (x, -0.39, high - 0.02), (x, -0.34, high)]
        )
    return Model(parts)


def counter(rng: Generator, main: Material) -> Model:
    width = rng.uniform(1.3, 1.7)
    parts = [
        box(BLACK, (width - 0.02, 0.48, 0.1), (0, 0.03, 0)),
        *cupboard(main, width, 0.56, (0.1, 0.68), 3, 1),
        *cupboard(main, width, 0.56, (0.68, 0.86), 3, 1),
        box(
            Material((0.36, 0.35, 0.35), "fabric"), (width + 0.02, 0.62, 0.04), (0, -0.02, 0.86), radius=0.008
        ),
    ]
    return Model(parts, Surface(0.9, width, 0.56))


def stove(rng: Generator, main: Material) -> Model:
    height = rng.uniform(0.86, 0.9)
    parts = [
        box(main, (0.6, 0.6, height), radius=0.012),
        box(main, (0.6, 0.05, 0.14), (0, 0.275, height - 0.02), radius=0.012),
        box(BLACK, (0.55, 0.01, 0.5), (0, -0.3, 0.19)),
        box(Material((0.3, 0.27, 0.24), "stripes"), (0.4, 0.01, 0.26), (0, -0.304, 0.28)),
        box(STEEL, (0.48, 0.04, 0.025), (0, -0.325, 0.63), radius=0.012),
    ]
    for x, y in product((-0.14, 0.14), (-0.15, 0.11)):
        parts += [cylinder(STEEL, 0.105, 0.006, (x, y, height)), cylinder(BLACK, 0.085, 0.02, (x, y, height))]
    parts += [_knob(BLACK, 0.022, (x, -0.3, height - 0.08)) for x in np.linspace(-0.22, 0.22, 5)]
    return Model(parts)


def microwave(rng: Generator, main: Material) -> Model:
    width = rng.uniform(0.45, 0.52)
    x = width / 2 - 0.06
    parts = [
        box(BLACK, (width - 0.06, 0.28, 0.015)),
        box(main, (width, 0.34, 0.27), (0, 0, 0.012), radius=0.012),
        box(BLACK, (width - 0.15, 0.008, 0.22), (-0.055, -0.17, 0.037)),
        box(Material((0.27, 0.27, 0.27)), (width - 0.24, 0.008, 0.14), (-0.065, -0.172, 0.077)),
        box(STEEL, (0.018, 0.03, 0.2), (x - 0.075, -0.185, 0.047), radius=0.008),
        box(BLACK, (0.08, 0.006, 0.04), (x, -0.17, 0.215)),
        box(Material((0.3, 0.95, 0.5), glows=True), (0.045, 0.006, 0.016), (x, -0.172, 0.227)),
        _knob(STEEL, 0.024, (x, -0.17, 0.06)),
    ]
    parts += [
        box(BLACK, (0.018, 0.006, 0.014), (x + dx, -0.17, z))
        for dx, z in product((-0.027, 0, 0.027), (0.11, 0.135, 0.16, 0.185))
    ]
    return Model(parts)


def _knob(material: Material, radius: float, at: Vector) -> Part:
    return cylinder(material, radius, 0.022).turned("x", 90).moved(at)


def toilet(rng: Generator, main: Material) -> Model:
    tank = rng.uniform(0.34, 0.42)
    foot = ((0, 0), (1, 0), (0.95, 0.1), (0.8, 0.5), (1, 1), (0, 1))
    seat = ((0.62, 0), (1, 0), (1, 0.6), (0.94, 1), (0.68, 1), (0.62, 0.6), (0.62, 0))
    parts = [
        lathe(main, foot, (0.13, 0.23, 0.24), (0, 0, 0)),
        lathe(main, _BASIN, (0.19, 0.25, 0.24), (0, -0.1, 0.16)),
        cylinder(Material((0.55, 0.66, 0.72)), 0.12, 0.01, (0, -0.1, 0.27)),
        lathe(main, seat, (0.195, 0.25, 0.025), (0, -0.1, 0.405)),
        box(main, (0.25, 0.24, 0.2), (0, 0.2, 0.2), radius=0.05),
        box(main, (0.4, 0.19, tank), (0, 0.26, 0.39), radius=0.035),
        box(main, (0.43, 0.21, 0.035), (0, 0.255, 0.39 + tank), radius=0.016),
        box(STEEL, (0.07, 0.02, 0.018), (-0.13, 0.155, 0.33 + tank)),
    ]
    return Model(parts)


def sink(rng: Generator, main: Material) -> Model:
    half = rng.uniform(0.28, 0.33)
    pedestal = ((0, 0), (1, 0), (0.75, 0.1), (0.65, 0.6), (0.9, 1), (0, 1))
    parts = [
        lathe(main, pedestal, (0.13, 0.11, 0.68), (0, 0.05, 0)),
        lathe(main, _BASIN, (half, 0.23, 0.19), (0, -0.02, 0.66)),
        box(main, (half * 1.7, 0.13, 0.08), (0, 0.2, 0.775), radius=0.025),
        cylinder(BLACK, 0.025, 0.008, (0, -0.02, 0.702)),
        *_tap((0, 0.2, 0.85)),
    ]
    return Model(parts)


def bathtub(rng: Generator, main: Material) -> Model:
    half = rng.uniform(0.75, 0.85)
    shell = (
        (0, 0), (0.7, 0), (0.84, 0.2), (0.93, 0.9), (1, 0.94), (1, 0.98),
        (0.95, 1), (0.88, 0.96), (0.76, 0.25), (0.6, 0.1), (0, 0.1),
    )  # fmt: skip
    parts = [lathe(main, shell, (half, 0.39, 0.5), (0, 0, 0.09)), *_tap((0, 0.36, 0.58))]
    parts += [cylinder(STEEL, 0.035, 0.13, (x, y, 0)) for x, y in product((-0.42, 0.42), (-0.18, 0.18))]
    return Model(parts)


def _tap(at: Vector) -> list[Part]:
    parts = tube(STEEL, 0.014, [(0, 0, 0), (0, 0, 0.13), (0, -0.04, 0.17), (0, -0.1, 0.17), (0, -0.13, 0.12)])
    parts += [cylinder(STEEL, 0.022, 0.05, (x, 0, 0)) for x in (-0.09, 0.09)]
    return [part.moved(at) for part in parts]


def trash_can(rng: Generator, main: Material) -> Model:
    radius, height = rng.uniform(0.13, 0.17), rng.uniform(0.38, 0.55)
    lid = ((0, 0), (1, 0), (0.95, 0.4), (0.6, 0.85), (0, 1))
    parts = [
        cylinder(BLACK, radius + 0.005, 0.035),
        cylinder(main, radius, height),
        cylinder(BLACK, radius + 0.006, 0.025, (0, 0, height - 0.02)),
        lathe(main, lid, (radius, radius, 0.05), (0, 0, height + 0.005)),
        box(BLACK, (0.09, 0.07, 0.018), (0, -radius - 0.02, 0.015), radius=0.006),
    ]
    return Model(parts)


def tv(rng: Generator, main: Material) -> Model:
    width = rng.uniform(0.9, 1.2)
    height = width * 9 / 16
    screen = _screen(rng) if rng.random() < 0.6 else _GLASS
    parts = [
        box(main, (0.42, 0.22, 0.018), radius=0.008),
        box(main, (0.09, 0.035, 0.12), (0, 0.015, 0.01)),
        box(main, (width, 0.045, height), (0, 0, 0.09), radius=0.01),
        box(screen, (width - 0.04, 0.004, height - 0.05), (0, -0.023, 0.12)),
    ]
    return Model(parts)


def laptop(rng: Generator, main: Material) -> Model:
    width = rng.uniform(0.31, 0.37)
    lid = [
        box(main, (width, 0.008, 0.225), radius=0.004),
        box(BLACK, (width - 0.008, 0.002, 0.215), (0, -0.004, 0.005)),
        box(_screen(rng), (width - 0.028, 0.002, 0.19), (0, -0.005, 0.02)),
    ]
    base = [
        box(main, (width, 0.235, 0.016), radius=0.006),
        box(replace(WHITE, texture="keys"), (width - 0.04, 0.11, 0.002), (0, 0.035, 0.016)),
        box(STEEL, (0.1, 0.06, 0.001), (0, -0.07, 0.016)),
    ]
    return Model(base + [part.turned("x", -15).moved((0, 0.113, 0.014)) for part in lid])


def _screen(rng: Generator) -> Material:
    return Material((0.95, 0.95, 1.0), str(rng.choice(LANDSCAPES)), glows=True)
