"""Words for a thing's physical nature, and whether they hold of a kind."""

from collections.abc import Mapping

from qsr.scene.words import spelling_key

# Each property, then the other words for it.
_WORDS = """
soft plush cushioned padded squishy fluffy cuddly comfy comfortable cozy cosy spongy fuzzy
hard rigid solid firm stiff
fragile breakable delicate brittle
sturdy durable unbreakable robust tough
heavy weighty hefty bulky
light lightweight
portable movable moveable handheld carryable
fixed immovable built-in stationary
sharp pointy pointed
blunt
hot heated
cold chilled frozen refrigerated
electric electrical electronic powered
unpowered non-electric non-electronic
living alive live organic
artificial man-made manufactured inanimate synthetic non-living
natural
edible eatable tasty
inedible
drinkable
flat
round circular spherical cylindrical rounded
rectangular boxy oblong
tall
smooth sleek
textured rough coarse
transparent see-through translucent
opaque
reflective shiny glossy
absorbent
flammable combustible
dangerous hazardous unsafe
valuable expensive precious
wheeled
decorative ornamental artistic
wooden wood timber oak pine walnut
metal metallic steel stainless iron aluminium aluminum chrome brass
fabric cloth textile upholstered cotton woollen woolen linen velvet silky
leather
plastic
rubber
ceramic porcelain clay china
glass
paper cardboard
stone marble granite concrete
plain unpatterned
striped stripy stripey
floral flowery flowered
checkered chequered plaid tartan
dotted spotted spotty
printed
"""
_MEANS = {word: line.split()[0] for line in _WORDS.strip().splitlines() for word in line.split()}
_BY_KEY = {spelling_key(word): meant for word, meant in _MEANS.items()}
PROPERTY_WORDS = frozenset(_MEANS)

_OPPOSITES = (
    ("soft", "hard"), ("fragile", "sturdy"), ("heavy", "light"), ("portable", "fixed"), ("sharp", "blunt"),
    ("hot", "cold"), ("round", "rectangular"), ("smooth", "textured"), ("soft", "sharp"), ("soft", "fragile"),
    ("heavy", "portable"), ("light", "fixed"),
)  # fmt: skip
MATERIALS = (
    "wooden", "metal", "fabric", "leather", "plastic", "rubber", "ceramic", "glass", "paper", "stone"
)  # fmt: skip
PATTERNS = ("plain", "striped", "floral", "checkered", "dotted", "printed")
SHAPES = ("round", "rectangular")
# These are listed wherever they hold, so that silence denies them. Some have a word for the denial.
_EXHAUSTIVE = {
    "living": "artificial", "natural": "artificial", "edible": "inedible", "electric": "unpowered",
    "sharp": "blunt", "drinkable": "", "hot": "", "cold": "",
}  # fmt: skip
_IMPLIED = {
    "living": ("natural",), "light": ("portable",), "sharp": ("dangerous",), "hot": ("dangerous",),
    "paper": ("flammable",), "glass": ("smooth",), "ceramic": ("smooth",),
}  # fmt: skip


def property_named(word: str) -> str:
    """The property that a word means: "soft" for "plush". A user's own property stands for itself."""
    key = spelling_key(word)
    return _BY_KEY.get(key, key)


def contraries(name: str) -> set[str]:
    """The properties that a thing with this one lacks, unless it is said to have them too."""
    groups = (*_OPPOSITES, MATERIALS, PATTERNS)
    return {other for group in groups if name in group for other in group} - {name}


def nature(listed: Mapping[str, int]) -> dict[str, float]:
    """1 for what is usual and 0 for what is contrary, from a kind's `Vocabulary.inherited` properties."""
    known: dict[str, float] = {}
    for level in sorted(set(listed.values())):
        # What a narrower term has settled stands: a bean bag is soft whatever furniture is.
        stated = {property_named(word) for word, steps in listed.items() if steps == level}
        stated = {name for name in stated if known.get(name, 1)}
        stated |= {implied for name in stated for implied in _IMPLIED.get(name, ())}
        denied = {other for name in stated for other in contraries(name)}
        if stated & {"natural", "edible"}:
            denied.update(MATERIALS)
        known = dict.fromkeys(denied, 0.0) | dict.fromkeys(stated, 1.0) | known
    if not known:
        return known
    for name, denial in _EXHAUSTIVE.items():
        holds = known.setdefault(name, 0.0)
        if denial:
            known[denial] = min(known.get(denial, 1.0), 1 - holds)
    known.setdefault("transparent", 0.5 if known.get("glass", 1) or known.get("plastic", 1) else 0.0)
    known.setdefault("opaque", 1 - known["transparent"])
    return known
