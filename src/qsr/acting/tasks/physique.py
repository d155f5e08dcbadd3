"""What handling an object involves, from its own attributes, its kind and its box."""

import math
import re

from qsr.grounding.traits import trait
from qsr.scene.attributes import kind_nature
from qsr.scene.records import SceneObject
from qsr.scene.vocabulary import Vocabulary

_BEARERS = (
    "furniture",
    "stand",
    "major appliance",
    "tray",
    "plate",
    "box",
    "book",
    "windowsill",
    "rug",
    "mat",
)
_SHUT = ("cabinet", "appliance", "drawer", "wardrobe", "safe")
_OPEN = ("bin", "box", "basket", "bowl", "sink", "bucket", "crate", "bathtub", "pot", "tray", "bag")
_RIMMED = ("dish", "vase", "cookware", "basket", "bucket", "bag", "bin", "lamp", "kettle")
_RIM = 0.03
_KILOGRAMS = {"kg": 1.0, "g": 0.001, "lb": 0.4536, "lbs": 0.4536}


class Physique:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._kinds: dict[str, tuple[set[str], dict[str, float], str, tuple[str, ...]]] = {}

    def _kind(self, item: SceneObject) -> tuple[set[str], dict[str, float], str, tuple[str, ...]]:
        """Its lineage, nature, role and usual places."""
        if item.label not in self._kinds:
            words, term = self.vocabulary, self.vocabulary.find_head(item.label)
            self._kinds[item.label] = (
                (set(words.lineage(term)), kind_nature(words, term), term.role, term.places)
                if term
                else (set(), {}, "object", ())
            )
        return self._kinds[item.label]

    def is_a(self, item: SceneObject, *names: str) -> bool:
        return not self._kind(item)[0].isdisjoint(names)

    def has(self, item: SceneObject, word: str) -> bool:
        own = trait(item, word)
        return self._kind(item)[1].get(word) == 1 if own is None else own

    def stands_on_floor(self, item: SceneObject) -> bool:
        return self._kind(item)[3] == ("floor",)

    def is_passable(self, item: SceneObject) -> bool:
        return self.is_a(item, "floor", "ceiling", "doorway", "door frame", "shadow", "patch of light", "rug")

    def is_fixed(self, item: SceneObject) -> bool:
        built_in = self._kind(item)[2] in ("structure", "fixture") and not self.is_a(item, "rug", "mat")
        return trait(item, "fixed") is not False and (built_in or self.has(item, "fixed"))

    def is_creature(self, item: SceneObject) -> bool:
        return self.is_a(item, "person", "child", "animal", "pet", "body part")

    def bears(self, item: SceneObject) -> bool:
        """Whether things can stand on it."""
        return self.is_a(item, *_BEARERS) and not self.has(item, "hot")

    def is_poor_support(self, item: SceneObject) -> bool:
        return self.has(item, "soft") or self.is_a(item, "seat", "bed", "book", "box")

    def is_shut(self, item: SceneObject) -> bool:
        return self.is_a(item, *_SHUT) and not self.is_a(item, "stand")

    def is_open(self, item: SceneObject) -> bool:
        return self.is_a(item, *_OPEN)

    def stated_mass(self, item: SceneObject) -> float | None:
        for name in ("mass", "weight"):
            said = item.attributes.get(name, "").strip().casefold()
            if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(kg|g|lbs?)?", said):
                return float(match[1]) * _KILOGRAMS[match[2] or "kg"]
        return None

    def mass(self, item: SceneObject) -> float:
        """Kilograms. Unless it is stated, small things count as solid and large ones as mostly air."""
        if (stated := self.stated_mass(item)) is not None:
            return stated
        volume = math.prod(item.size or (0.0,))
        usual = min(300 * volume, 0.8 + 30 * volume)
        if self.has(item, "heavy"):
            return max(2 * usual, 40.0 if volume > 0.1 else 10.0)
        return min(usual, 0.8) if self.has(item, "light") else usual

    def grip(self, item: SceneObject) -> float:
        """How far a gripper must open: the thinnest side, or a rim, a handle, a stem or a fold."""
        thinnest = min(item.size or (0.0,))
        return min(thinnest, _RIM) if self.has_rim(item) else thinnest

    def has_rim(self, item: SceneObject) -> bool:
        return self.is_a(item, *_RIMMED) or self.has(item, "soft")
