"""The attributes that the mapper writes, and what any object's attributes say of it.

The mapper has three names of its own and leaves every other alone, so it never overwrites anyone.
"""

from collections.abc import Mapping

from qsr.scene.properties import MATERIALS, nature
from qsr.scene.vocabulary import Term, Vocabulary

SEEN = "seen"
USUAL = "usual for "
"""Followed by the kind, so that it stays true when someone renames the object."""
BELONGS = "belongs to"
_WORTH_SAYING = ("soft", "fragile", "heavy", "portable", "fixed", "sharp", "hot")


def is_of_its_own(name: str) -> bool:
    """Whether this attribute is about the object itself, and not its kind or its neighbours."""
    return name != BELONGS and not name.startswith(USUAL)


def kind_nature(vocabulary: Vocabulary, term: Term) -> dict[str, float]:
    return nature(vocabulary.inherited(term, "properties"))


def materials_in(known: Mapping[str, float]) -> list[str]:
    return [material for material in MATERIALS if known.get(material) == 1]


def usual_attribute(vocabulary: Vocabulary, term: Term, *, with_material: bool) -> dict[str, str]:
    """Such as `usual for vase: ceramic or glass, fragile, portable, used to hold flowers`."""
    known = kind_nature(vocabulary, term)
    materials = materials_in(known)
    words = [" or ".join(materials)] * (with_material and len(materials) in (1, 2))
    words += [word for word in _WORTH_SAYING if known.get(word) == 1]
    words += [f"used to {use}" for use in vocabulary.inherited(term, "uses")][:1]
    return {USUAL + term.name: ", ".join(words)} if words else {}
