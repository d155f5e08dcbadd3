"""What surfaces are made of."""

from dataclasses import dataclass

import numpy as np

from qsr.geometry.arrays import Vector

COLORS: dict[str, Vector] = {
    "red": (0.75, 0.12, 0.11),
    "orange": (0.93, 0.48, 0.1),
    "yellow": (0.93, 0.8, 0.16),
    "green": (0.18, 0.52, 0.22),
    "blue": (0.16, 0.32, 0.72),
    "purple": (0.46, 0.22, 0.62),
    "brown": (0.52, 0.33, 0.18),
    "beige": (0.82, 0.72, 0.55),
    "white": (0.95, 0.95, 0.94),
    "grey": (0.52, 0.53, 0.55),
    "black": (0.11, 0.11, 0.12),
}


@dataclass(frozen=True)
class Material:
    color: Vector
    """RGB from 0 to 1."""
    texture: str = "plain"
    gloss: float = 0.0
    """Strength of highlights, from 0 to 1."""
    glows: bool = False
    """Screens and lampshades hardly depend on the room's light."""


def shade_of(name: str, rng: np.random.Generator) -> Vector:
    """A colour that a person would still call `name`."""
    red, green, blue = (np.array(COLORS[name]) * rng.uniform(0.9, 1.05) + rng.uniform(-0.012, 0.012, 3)).clip(
        0, 1
    )
    return float(red), float(green), float(blue)


BLACK = Material((0.07, 0.07, 0.08), gloss=0.25)
WHITE = Material(COLORS["white"], gloss=0.3)
STEEL = Material((0.62, 0.63, 0.66), gloss=0.9)
WOOD = Material((0.42, 0.27, 0.15), "wood")
LINEN = Material((0.98, 0.97, 0.95), "fabric")
