"""A thing's attributes: what its views show beyond doubt, and apart from that what is usual for its kind."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from qsr.geometry.arrays import Floats
from qsr.mapping.appearance import Color, colors_of, shape_of
from qsr.mapping.naming import SHARPNESS
from qsr.mapping.things import Thing
from qsr.models.embedder import Embedder
from qsr.models.vectors import unit
from qsr.scene.attributes import SEEN, kind_nature, materials_in, usual_attribute
from qsr.scene.colors import color_name
from qsr.scene.vocabulary import Vocabulary

_LEAST_CONFIDENCE = 0.4
"""A thing that is hard to name is seldom cut out well enough to say more about it."""
_LEAST_CHANCE = {1.0: 0.5, 0.5: 0.7, 0.0: 0.85}
"""For a material that is usual for the kind, one that may be, and one that is not."""
_LEAST_PATTERN_CHANCE = 0.7

# Each word with its prompt. The others have not been shown to be reliable, and only take their share.
_MATERIALS = {
    "wooden": "wood", "fabric": "fabric", "plastic": "plastic", "ceramic": "ceramic",
    "paper": "paper or cardboard",
}  # fmt: skip
_OTHER_MATERIALS = ("metal", "leather", "glass", "stone", "wicker", "green leaves")
_OF_MATERIAL = ("a photo of an object made of {}.", "a photo of furniture made of {}.", "a close-up of {}.")
_PATTERNS = {"striped": "striped"}
_OTHER_PATTERNS = ("plain, solid colour", "floral", "checkered", "polka dot", "printed text", "wood grain")
_OF_PATTERN = ("a photo of an object with a {} pattern.", "a photo of a {} design.")


@dataclass(frozen=True)
class Description:
    color: Color | None
    adjectives: str
    """Such as "round red and white ceramic"."""
    attributes: dict[str, str]


class Describer:
    """Compares words with the embedding that naming fused from the views, so no picture is looked at."""

    def __init__(self, vocabulary: Vocabulary, embedder: Embedder) -> None:
        self._vocabulary = vocabulary
        self._materials = _Choice(embedder, _MATERIALS, _OTHER_MATERIALS, _OF_MATERIAL)
        self._patterns = _Choice(embedder, _PATTERNS, _OTHER_PATTERNS, _OF_PATTERN)

    def describe(self, thing: Thing) -> Description:
        colors, term = colors_of(thing.piece), thing.naming.term
        names = [color_name(color) for color in colors]
        if thing.naming.confidence < _LEAST_CONFIDENCE:
            names, shape, pattern, material = names[:1], "", "", ""
        else:
            shape, (pattern, material) = shape_of(thing.piece), self._surface(thing)
        palette = " and ".join(names)
        seen = ", ".join(filter(None, [shape, palette * (len(names) > 1), pattern, material]))
        return Description(
            colors[0] if colors else None,
            " ".join(filter(None, [shape, palette, pattern, material])),
            ({SEEN: seen} if seen else {})
            | usual_attribute(self._vocabulary, term, with_material=not material),
        )

    def _surface(self, thing: Thing) -> tuple[str, str]:
        """Its pattern and its material; either may be empty."""
        usual = kind_nature(self._vocabulary, thing.naming.term)
        material, chance = self._materials.best(thing.look.embedding)
        material *= chance >= _LEAST_CHANCE[usual.get(material, 0.5)]
        pattern, chance = self._patterns.best(thing.look.embedding)
        # On anything but cloth and crockery, slats and ribs pass for stripes.
        could_have = bool({"fabric", "ceramic"} & {material, *materials_in(usual)})
        return pattern * (could_have and chance >= _LEAST_PATTERN_CHANCE), material


class _Choice:
    def __init__(
        self, embedder: Embedder, words: dict[str, str], others: tuple[str, ...], forms: tuple[str, ...]
    ) -> None:
        self._words = list(words)
        prompts = [form.format(word) for word in (*words.values(), *others) for form in forms]
        vectors = embedder.embed_texts(prompts)
        self._texts = unit(vectors.reshape(-1, len(forms), vectors.shape[1]).sum(axis=1))

    def best(self, embedding: Floats) -> tuple[str, float]:
        chances = softmax(SHARPNESS * (self._texts @ embedding))[: len(self._words)]
        return self._words[int(np.argmax(chances))], float(chances.max())
