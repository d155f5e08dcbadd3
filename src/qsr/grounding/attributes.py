"""How well colour, size and shape words fit objects, and the measures by which objects are put in order."""

import numpy as np

from qsr.geometry.arrays import Floats
from qsr.grounding.layout import sizes
from qsr.scene.colors import COLOR_NAMES, COLOR_WORDS, color_fits, color_lean, lightness

SIZE_WORDS = {
    "large": "largest",
    "small": "smallest",
    "tall": "tallest",
    "short": "shortest",
    "long": "longest",
    "narrow": "narrowest",
    "dark": "darkest",
    "light": "lightest",
}
"""Words that compare a thing with others of its kind, and the order that each leans towards."""
SHAPE_WORDS = ("round", "square", "rectangular")
ORDERS = {
    "largest": ("volume", 1),
    "smallest": ("volume", -1),
    "tallest": ("height", 1),
    "shortest": ("stature", -1),
    "longest": ("length", 1),
    "narrowest": ("length", -1),
    "highest": ("level", 1),
    "lowest": ("level", -1),
    "lightest": ("lightness", 1),
    "darkest": ("lightness", -1),
}


def measure(order: str, boxes: Floats, colors: Floats) -> Floats:
    """More is earlier in the order, and 1 more is a difference that anyone would notice."""
    quantity, sign = ORDERS[order]
    size = np.log(sizes(boxes) + 0.05)
    if quantity == "volume":  # Depth is often unseen, so the two longest sides count most.
        value = (size.sum(axis=1) - 0.7 * size.min(axis=1)) / 0.4
    elif quantity == "height":
        value = size[:, 2] / 0.2
    elif quantity == "stature":  # "Shorter" is said of height and of length.
        value = (size[:, 2] + 0.6 * size[:, :2].max(axis=1)) / 0.25
    elif quantity == "length":
        value = size[:, :2].max(axis=1) / 0.25
    elif quantity == "level":
        value = boxes[:, :, 2].mean(axis=1) / 0.15
    else:
        value = np.nan_to_num(lightness(colors), nan=0.5) / 0.08
    return np.asarray(sign * value)


def shape_fit(word: str, boxes: Floats) -> Floats:
    """A box cannot tell round from square, but it can tell both from oblong."""
    ordered = np.sort(sizes(boxes) + 0.03, axis=1)
    level = sizes(boxes)[:, :2] + 0.03
    is_sheet = ordered[:, 0] < 0.25 * ordered[:, 1]
    evenness = np.where(is_sheet, ordered[:, 1] / ordered[:, 2], level.min(axis=1) / level.max(axis=1))
    return 1 - 0.8 * evenness**4 if word == "rectangular" else evenness**3


def color_evidence(words: list[str], colors: Floats) -> tuple[Floats, Floats, Floats]:
    """For each colour: how well the words fit, how far it leans their way, and if it could be so called.

    An object has one colour, so any of the words will do.
    """
    known = np.nan_to_num(colors, nan=128)
    names = sorted({COLOR_WORDS[word] for word in words})
    columns = [COLOR_NAMES.index(name) for name in names]
    strict, loose = (color_fits(known, tolerance)[:, columns] for tolerance in (0.02, 0.065))
    lean = np.column_stack([color_lean(name, known) for name in names])
    # A vivid colour is what it is. A dull one may be a shaded or averaged one, if it leans the right way.
    # Nobody reaches for a word like aqua or maroon for a colour that is not plainly there.
    plain = [name in words or name in ("gray", "white", "beige") for name in names]
    dull = (np.ptp(known, axis=1) < 50)[:, None] & plain
    leans = (lean > 0.08) | np.isin(names, ["black", "gray", "white"])
    # Exposure is unknown, so a middling gray may be white in shade.
    shaded = (
        np.isin(names, ["white"]) * (lightness(known) > 0.5)[:, None] * (np.ptp(known, axis=1) < 30)[:, None]
    )
    return (
        loose.max(axis=1),
        lean.max(axis=1),
        np.maximum(strict, np.maximum(loose, 0.5 * shaded) * dull * leans).max(axis=1),
    )
