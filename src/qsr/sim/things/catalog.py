"""Every kind of thing: its label, its builder and the colours that it comes in."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from qsr.errors import InputError
from qsr.sim.materials import Material, shade_of
from qsr.sim.things import appliances, belongings, furniture
from qsr.sim.things.model import Model

_BRIGHT = ("red", "orange", "yellow", "green", "blue", "purple")
_CLOTH = ("red", "green", "blue", "grey", "beige")
_TIMBER = ("brown", "brown", "beige", "white")
_ENAMEL = ("white", "grey")
_SHADES = ("white", "beige", "yellow")


@dataclass(frozen=True)
class Kind:
    label: str
    build: Callable[[Generator, Material], Model]
    colors: tuple[str, ...]
    texture: str = "plain"


KINDS = {
    "armchair": Kind("armchair", furniture.armchair, _CLOTH, "fabric"),
    "ball": Kind("ball", belongings.ball, _BRIGHT),
    "bathtub": Kind("bathtub", appliances.bathtub, ("white",)),
    "bed": Kind("bed", furniture.bed, _CLOTH, "fabric"),
    "book": Kind("book", belongings.book, _BRIGHT),
    "bookshelf": Kind("bookshelf", furniture.bookshelf, _TIMBER, "wood"),
    "bottle": Kind("bottle", belongings.bottle, ("green", "blue", "brown", "red")),
    "bowl": Kind("bowl", belongings.bowl, (*_BRIGHT, "white")),
    "chair": Kind("chair", furniture.chair, ("brown", "brown", "black", "white", "red", "blue"), "wood"),
    "clock": Kind("clock", belongings.clock, ("black", "red", "blue", "brown")),
    "coffee table": Kind("coffee table", furniture.coffee_table, _TIMBER, "wood"),
    "counter": Kind("kitchen counter", appliances.counter, ("white", "beige", "brown", "blue")),
    "cushion": Kind("cushion", belongings.cushion, _BRIGHT, "stripes"),
    "desk": Kind("desk", furniture.desk, _TIMBER, "wood"),
    "dresser": Kind("dresser", furniture.dresser, _TIMBER, "wood"),
    "floor lamp": Kind("lamp", furniture.floor_lamp, _SHADES, "fabric"),
    "laptop": Kind("laptop", appliances.laptop, ("grey", "black")),
    "microwave": Kind("microwave", appliances.microwave, (*_ENAMEL, "red")),
    "mug": Kind("mug", belongings.mug, (*_BRIGHT, "white", "black")),
    "nightstand": Kind("nightstand", furniture.nightstand, _TIMBER, "wood"),
    "picture": Kind("picture", belongings.picture, ("brown", "black"), "wood"),
    "plant": Kind("plant", belongings.plant, ("green",)),
    "refrigerator": Kind("refrigerator", appliances.refrigerator, _ENAMEL),
    "sink": Kind("sink", appliances.sink, ("white",)),
    "sofa": Kind("sofa", furniture.sofa, _CLOTH, "fabric"),
    "stove": Kind("stove", appliances.stove, _ENAMEL),
    "table": Kind("table", furniture.table, _TIMBER, "wood"),
    "table lamp": Kind("lamp", furniture.table_lamp, _SHADES, "fabric"),
    "toilet": Kind("toilet", appliances.toilet, ("white",)),
    "trash can": Kind("trash can", appliances.trash_can, ("grey", "grey", "blue", "green", "red")),
    "tv": Kind("tv", appliances.tv, ("black",)),
    "tv stand": Kind("tv stand", furniture.tv_stand, _TIMBER, "wood"),
    "vase": Kind("vase", belongings.vase, (*_BRIGHT, "white")),
}


def make_thing(kind: str, rng: Generator) -> tuple[str, str, Model]:
    """The label, the colour's name and the model of a new thing of `kind`."""
    if kind not in KINDS:
        raise InputError(f"the simulator has no {kind!r}; it has: {', '.join(KINDS)}")
    entry = KINDS[kind]
    color = str(rng.choice(entry.colors))
    painted = entry.texture == "wood" and color not in ("brown", "beige")
    texture = "plain" if painted else entry.texture
    main = Material(shade_of(color, rng), texture, gloss=0.45 if entry.texture == "plain" else 0)
    return entry.label, color, entry.build(rng, main)
